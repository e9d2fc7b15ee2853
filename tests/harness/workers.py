import multiprocessing
import os
import signal
import sys
from contextlib import suppress

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.harness.preloaded"])


def _serve(environment, arguments, log):
    from squad_workers.__main__ import main

    os.setsid()
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, sys.__stdout__.fileno())
    os.dup2(output, sys.__stderr__.fileno())
    litellms_own = {name: value for name, value in os.environ.items() if name.startswith(("LITELLM_", "AIOHTTP_"))}
    os.environ.clear()
    os.environ.update(litellms_own | environment)
    main(arguments)


class Worker:
    """A process that runs what `squad worker` runs."""

    def __init__(self, environment, arguments, log):
        self.log = log
        self.process = _forks.Process(target=_serve, args=(environment, arguments, str(log)))
        self.process.start()
        self.pid = self.process.pid

    @property
    def is_alive(self):
        return self.process.is_alive()

    def signal(self, number):
        if self.is_alive:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()

    def wait(self, timeout=30):
        self.process.join(timeout)
        assert not self.is_alive, f"the worker is still running:\n{self.log.read_text()}"
        return self.process.exitcode
