"""What a local worker inherits from the command that starts it. It gets nothing that does not also name it."""

import hmac
import json
import os
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from squad.config.routes import is_provider_variable
from squad.config.toolchain import is_toolchain_variable
from squad.config.traces import trace_variables
from squad.config.worker_settings import WorkerSettings
from squad.core.version import __version__
from squad.local.own_tools import own_tools_environment
from squad.store.codec import LOCAL_QUEUE_PREFIX

_NETWORK = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSH_AUTH_SOCK", "GIT_SSH_COMMAND"}
_SETTINGS = {
    *("SQUAD_LEASE_SECONDS", "SQUAD_ARCHIVE_URL", "SQUAD_ARCHIVE_OPTIONS"),
    *(f"SQUAD_{field.upper()}" for field in WorkerSettings.model_fields),
}
# What obstore reads for each kind of bucket. Without them, a worker would write elsewhere than its client reads.
_BUCKET_PREFIXES = {"s3": "AWS_", "gs": "GOOGLE_", "az": "AZURE_"}
# `squad down` should not keep anyone waiting for a long model call.
_DEFAULTS = {"SQUAD_DRAIN_SECONDS": "3"}


def worker_environment(environ: Mapping[str, str], settings: WorkerSettings) -> dict[str, str]:
    of_the_bucket = _BUCKET_PREFIXES.get(environ.get("SQUAD_ARCHIVE_URL", "").partition(":")[0], ())

    def is_inherited(name: str) -> bool:
        is_named = name in _SETTINGS or name in (*settings.command_env, *settings.tool_env) or name.upper() in _NETWORK
        return is_named or name.startswith(of_the_bucket) or is_provider_variable(name) or is_toolchain_variable(name)

    inherited = {name: value for name, value in environ.items() if value and is_inherited(name)}
    return _DEFAULTS | inherited | trace_variables(environ) | own_tools_environment(settings)


def queue_name(home: Path, environment: Mapping[str, str]) -> str:
    """Keyed with a secret on this disk, so that the name in Redis says nothing about the keys."""
    identity = json.dumps([sys.executable, __file__, __version__, sorted(environment.items())])
    return (
        LOCAL_QUEUE_PREFIX
        + hmac.new(kept_secret(home / "run" / "secret").encode(), identity.encode(), "sha256").hexdigest()[:12]
    )


def kept_secret(path: Path) -> str:
    # A symlink is created together with its content, so racing commands agree on one.
    with suppress(FileExistsError):
        path.symlink_to(secrets.token_hex(16))
    return os.readlink(path)
