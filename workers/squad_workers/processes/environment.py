"""The environment that commands get."""

from collections.abc import Mapping, Sequence

from squad.config.routes import is_provider_variable
from squad.config.toolchain import is_toolchain_variable
from squad.config.traces import is_trace_secret

NON_INTERACTIVE = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}
_SQUADS_SECRETS = {"SQUAD_REDIS_URL", "SQUAD_API_TOKEN", "SQUAD_API_READ_TOKEN", "SQUAD_ARCHIVE_OPTIONS"}


def command_environment(environ: Mapping[str, str], extra_names: Sequence[str]) -> dict[str, str]:
    """The toolchain's variables and the operator's extra ones. The worker's own secrets never pass, even if named."""
    names = [name for name in environ if is_toolchain_variable(name) or name in extra_names]
    return NON_INTERACTIVE | {name: environ[name] for name in names if not is_worker_secret(name)}


def is_worker_secret(name: str) -> bool:
    return is_provider_variable(name) or is_trace_secret(name) or name.upper() in _SQUADS_SECRETS
