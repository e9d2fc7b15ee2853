"""Flower's own settings, with safe defaults, and the rule on who may connect."""

import ipaddress
import logging
import os
import secrets
from collections.abc import Sequence

from flower import command
from flower.options import options
from flower.utils import strtobool
from pydantic import AnyHttpUrl
from tornado.options import Error as OptionError

from squad.config.settings import Environment
from squad.core.errors import SettingsError

_LOOPBACK = "127.0.0.1"
_DEFAULTS = {
    # Flower would run the flowerconfig.py of the current directory, which may be anyone's project.
    "conf": os.devnull,
    "tasks_columns": "label,lead,session,name,state,result,received,runtime,worker",
    # Flower's end at ten seconds, and turns take minutes.
    "task_runtime_metric_buckets": [1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0],
    # A worker's name holds its process id, so one that has gone never returns.
    "purge_offline_workers": 600,
    # Workers always send events.
    "enable_events": False,
    "logging": "warning",
}


class Links(Environment):
    page_url: AnyHttpUrl = AnyHttpUrl("http://127.0.0.1:8765")
    """Where the operator's browser finds `squad serve`."""

    @property
    def sessions(self) -> str:
        """A session's id completes it."""
        return f"{str(self.page_url).rstrip('/')}/sessions/"


def load(arguments: Sequence[str]) -> None:
    """Into Flower's `options`. Flags beat the file that FLOWER_CONF names, which beats the other variables."""
    for name, value in _DEFAULTS.items():
        setattr(options, name, value)
    for variable in [name for name, value in os.environ.items() if name.startswith("FLOWER_") and not value.strip()]:
        del os.environ[variable]
    try:
        command.apply_env_options()
        command.apply_options("squad flower", arguments)
        _is_open_on_purpose()
    except (ValueError, OSError, OptionError) as error:
        raise SettingsError(f"A FLOWER_* setting is not valid ({error}). Correct or unset it.") from None
    # To Flower, no address means every interface.
    options.address = options.address or _LOOPBACK
    command.extract_settings()
    command.setup_logging()
    # It warns four times that a fleet has no workers, which is how local mode usually begins.
    logging.getLogger("flower.inspector").setLevel(logging.DEBUG if options.debug else logging.ERROR)


def guard() -> str | None:
    """Refuse to be open to others. Returns what the user must be told, if they have set no auth."""
    if not all(all(part.strip() for part in login.partition(":")) for login in options.basic_auth or ()):
        raise SettingsError("FLOWER_BASIC_AUTH has an empty user or password. Write it as USER:PASSWORD.")
    if options.basic_auth or options.auth:
        return None
    if not _is_loopback(options.address):
        raise SettingsError(
            f"Flower will not listen on {options.address[:80]!r} without auth, as anyone there could stop the fleet. "
            "Set FLOWER_BASIC_AUTH=USER:PASSWORD."
        )
    if _is_open_on_purpose():
        return "FLOWER_UNAUTHENTICATED_API is set: any user of this machine, and any web page, can stop the fleet."
    password = secrets.token_urlsafe(12)
    options.basic_auth = [f"squad:{password}"]
    return f"Log in as squad with the password {password} (FLOWER_BASIC_AUTH=USER:PASSWORD sets your own)."


def _is_open_on_purpose() -> bool:
    return bool(strtobool(os.environ.get("FLOWER_UNAUTHENTICATED_API", "false")))


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
