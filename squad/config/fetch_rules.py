"""Which hosts sandboxed commands may name, and which addresses they and fetch_url may connect to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

IPAddress = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Older Pythons count the first as global. The second is Azure's address for its host's own services.
_SPECIAL = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


class Exemption(NamedTuple):
    """One item of SQUAD_FETCH_ALLOW."""

    place: str | IPv4Network | IPv6Network
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Exemption":
        with suppress(ValueError):
            return cls(ip_network(text))
        with suppress(ValueError):
            parts = urlsplit(f"//{text}")
            if parts.hostname and re.fullmatch(r"([\w.-]+|\[[\w:.]+\])(:\d+)?", text, re.ASCII):
                with suppress(ValueError):
                    return cls(ip_network(parts.hostname), parts.port)
                return cls(parts.hostname.rstrip("."), parts.port)
        raise ValueError(f"{text[:80]!r} is not a host, a host:port or a network such as 10.0.0.0/8")

    def covers(self, host: str, address: IPAddress, port: int) -> bool:
        is_here = self.place == host.lower().rstrip(".") if isinstance(self.place, str) else address in self.place
        return is_here and self.port in (None, port)


class Host(NamedTuple):
    """One item of SQUAD_SANDBOX_HOSTS, or one that a person approved."""

    name: str
    """`*.example.com` stands for every name under example.com."""
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Host":
        with suppress(ValueError):
            if re.fullmatch(r"((\*\.)?[\w.-]+|\[[\w:.]+\])(:[1-9]\d*)?", text, re.ASCII):
                parts = urlsplit(f"//{text.removeprefix('*.')}")
                name = cls.checked_name(parts.hostname or "")
                return cls(f"*.{name}" if text.startswith("*.") else name, parts.port)
        raise ValueError(f"{text[:80]!r} is not a host such as pypi.org, *.example.com or example.com:8443")

    @staticmethod
    def checked_name(text: str) -> str:
        """The one spelling of a name or an address."""
        if re.fullmatch(r"[\da-f.]*:[\da-f:.]+", name := text.lower().removesuffix("."), re.ASCII):
            return str(IPv6Address(name))
        if len(name) > 253 or not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name, re.ASCII):
            raise ValueError(f"{text[:80]!r} is not a host's name")
        return name

    def __str__(self) -> str:
        return (f"[{self.name}]" if ":" in self.name else self.name) + (f":{self.port}" if self.port else "")

    def covers(self, name: str, port: int | None) -> bool:
        """`name` is a checked one."""
        is_here = name.endswith(self.name[1:]) if self.name.startswith("*.") else name == self.name
        return is_here and self.port in (None, port)


def may_connect(host: str, address: str, port: int, exemptions: Sequence[Exemption]) -> bool:
    """`address` is the one that `host` resolved to."""
    target = ip_address(address)
    if isinstance(target, IPv6Address):
        target = target.ipv4_mapped or target
    return _is_public(target) or any(exemption.covers(host, target, port) for exemption in exemptions)


def _is_public(address: IPAddress) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in block for block in _SPECIAL)
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    return address.is_global and address in _GLOBAL_UNICAST and not address.sixtofour
