"""Where Redis is, in the forms that redis-py and Celery each need."""

import os
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from redis.asyncio import ConnectionPool, Redis, SSLConnection, UnixDomainSocketConnection
from redis.asyncio.sentinel import Sentinel

from squad.core.errors import SettingsError
from squad.store.silence import SILENCE_SECONDS, ReportingParser

CONNECT_SECONDS = 3

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = {*_TLS_FILES, "ssl_cert_reqs"}
_OPTIONS = {"redis": set(), "rediss": _TLS_OPTIONS, "unix": {"db"}, "sentinel": {"master", "sentinel_password"}}


@dataclass(frozen=True)
class Address:
    scheme: str
    hosts: tuple[tuple[str, int], ...]
    path: str
    db: int
    username: str | None
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)
    silence_seconds: float = SILENCE_SECONDS
    """How long a connection to it may be silent, or lie unused, before it is replaced."""

    @classmethod
    def parse(cls, url: str) -> "Address":
        try:
            address = cls._parse(url.strip())
        except ValueError:
            # The cause is left out because it may quote the password.
            raise SettingsError(
                "The Redis URL is not valid. Write redis://[:PASSWORD@]HOST[:PORT][/DB], the same with rediss:// "
                "and ?ssl_ca_certs=FILE, unix:///PATH, or sentinel://[:PASSWORD@]HOST:PORT,HOST:PORT[/DB]?master=NAME; "
                "percent-encode special characters in a password."
            ) from None
        address._check_files()
        return address

    @classmethod
    def _parse(cls, url: str) -> "Address":
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if parts.scheme not in _OPTIONS or options.keys() - _OPTIONS[parts.scheme] or parts.fragment:
            raise ValueError
        if not all(options.values()) or options.get("ssl_cert_reqs") not in (None, "required", "none"):
            raise ValueError
        username, password = (unquote(part) if part else None for part in (parts.username, parts.password))
        if parts.scheme == "unix":
            if not parts.path:
                raise ValueError
            return cls("unix", (), unquote(parts.path), _database(options.get("db", "")), username, password, options)
        is_sentinel = parts.scheme == "sentinel"
        places = [urlsplit(f"//{place}") for place in parts.netloc.rpartition("@")[2].split(",")]
        hosts = tuple((place.hostname or "", place.port or (26379 if is_sentinel else 6379)) for place in places)
        if not all(host for host, _ in hosts) or ("master" not in options if is_sentinel else len(hosts) > 1):
            raise ValueError
        return cls(parts.scheme, hosts, "", _database(parts.path.strip("/")), username, password, options)

    def __str__(self) -> str:
        return self.path or f"{self.scheme}://{','.join(self._places())}/{self.db}"

    def client(self) -> Redis:
        # With a socket timeout redis-py can swallow a cancellation, so callers set their own deadlines.
        timeouts: dict[str, Any] = {"socket_timeout": None, "socket_connect_timeout": CONNECT_SECONDS}
        common = {"db": self.db, "username": self.username, "password": self.password, "protocol": 2, **timeouts}
        common["parser_class"] = ReportingParser
        if self.scheme == "sentinel":
            sentinel = Sentinel(self.hosts, sentinel_kwargs=self._sentinel_options(), **common)
            master: Redis = sentinel.master_for(self.options["master"])
            return master
        if self.scheme == "unix":
            common |= {"connection_class": UnixDomainSocketConnection, "path": self.path}
        else:
            common |= {"host": self.hosts[0][0], "port": self.hosts[0][1], "socket_keepalive": True}
        if self.scheme == "rediss":
            common |= {"connection_class": SSLConnection, **self._tls_options()}
        return Redis.from_pool(ConnectionPool(**common))

    def broker_url(self) -> str:
        login = f"{quote(self.username or '', safe='')}:{quote(self.password, safe='')}@" if self.password else ""
        if self.scheme == "unix":
            return f"redis+socket://{login}{quote(self.path)}?virtual_host={self.db}"
        return ";".join(f"{self.scheme}://{login}{place}/{self.db}" for place in self._places())

    def broker_tls(self) -> dict[str, Any] | None:
        return self._tls_options() if self.scheme == "rediss" else None

    def broker_options(self) -> dict[str, Any]:
        if self.scheme != "sentinel":
            return {}
        return {"master_name": self.options["master"], "sentinel_kwargs": self._sentinel_options()}

    def _check_files(self) -> None:
        for option in _TLS_FILES:
            if (file := self.options.get(option)) and not (os.path.isfile(file) and os.access(file, os.R_OK)):
                raise SettingsError(f"The Redis URL's {option}, {file!r}, is not a readable file. Correct its path.")

    def _places(self) -> list[str]:
        return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.hosts]

    def _tls_options(self) -> dict[str, Any]:
        # Celery checks no certificate unless it is told to.
        verify = self.options.get("ssl_cert_reqs") != "none"
        requirement = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
        return {**self.options, "ssl_cert_reqs": requirement, "ssl_check_hostname": verify}

    def _sentinel_options(self) -> dict[str, Any]:
        return {"password": self.options.get("sentinel_password"), "socket_timeout": 1, "socket_connect_timeout": 1}


def _database(text: str) -> int:
    if (number := int(text or 0)) < 0:
        raise ValueError
    return number
