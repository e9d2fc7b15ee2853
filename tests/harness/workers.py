import multiprocessing
import os
import signal
import sys
from contextlib import suppress

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.harness.preloaded"])


def _die_after_a_write():
    """SIGKILL this process as soon as one of a turn's scripts has changed the store, before it reads the reply."""
    from squad.store.connection import Connection

    evaluate = Connection._evaluate

    async def evaluate_and_die(self, name, *values, **options):
        reply = await evaluate(self, name, *values, **options)
        # A replayed tool call changes nothing, so dying after one would never get any further.
        is_replay = name in ("start", "save_handoff") and await self._redis.sadd("test:seen", name) == 0
        if name in ("prepare", "record", "begin_call", "start", "save_handoff") and not is_replay:
            os.kill(os.getpid(), signal.SIGKILL)
        return reply

    Connection._evaluate = evaluate_and_die


def _serve(environment, arguments, log, dies_after_a_write):
    from squad_workers.__main__ import main

    if dies_after_a_write:
        _die_after_a_write()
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

    def __init__(self, environment, arguments, log, dies_after_a_write=False):
        self.log = log
        self.process = _forks.Process(target=_serve, args=(environment, arguments, str(log), dies_after_a_write))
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
