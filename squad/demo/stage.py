"""A local stack and a scripted model that know nothing of the user's keys, hub, presets or settings."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from squad.config.routes import is_provider_variable
from squad.config.settings import Settings
from squad.local.stack import LocalStack
from squad.testing import ScriptedModel


@contextmanager
def private_stack(model: ScriptedModel, **settings: str) -> Iterator[Path]:
    """Within the block, every client in this process uses it. Yields a temporary folder."""
    with ExitStack() as cleanup:
        cleanup.enter_context(_on_signals(signal.default_int_handler))
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="squad-demo-")))
        cleanup.enter_context(model)
        homes = {"SQUAD_HOME": str(folder / "home"), "CLINE_DATA_DIR": str(folder / "cline")}
        neutral = {name: value for name, value in os.environ.items() if not _is_the_users(name)}
        # The agents run the sample's tests with this Python, which the sandbox shows only if it is on PATH.
        neutral["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        cleanup.callback(_replace_environment, dict(os.environ))
        _replace_environment(neutral | model.environment | homes | settings)
        cleanup.callback(_stop, LocalStack(Settings.load()))
        yield folder


def _is_the_users(name: str) -> bool:
    # Settings are read whatever their case. A proxy could not reach the model on loopback.
    name = name.upper()
    return name.startswith(("SQUAD_", "CLINE_", "CELERY_")) or name.endswith("_PROXY") or is_provider_variable(name)


def _replace_environment(variables: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)


def _stop(stack: LocalStack) -> None:
    with _on_signals(signal.SIG_IGN):
        stack.stop_workers()
        stack.stop_redis()


@contextmanager
def _on_signals(handler: Callable[..., Any] | signal.Handlers) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)
