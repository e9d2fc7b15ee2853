import os
import signal

from tests.harness.forks import Fork

_WRITES = ("prepare", "record", "begin_call", "start", "save_handoff")


def _die_after_a_write(scripts):
    """SIGKILL this process as soon as one of a turn's scripts has changed the store, before it reads the reply."""
    from squad.store.connection import Connection

    evaluate = Connection._evaluate

    async def evaluate_and_die(self, name, *values, **options):
        reply = await evaluate(self, name, *values, **options)
        # A replayed tool call changes nothing, so dying after one would never get any further.
        is_replay = name in ("start", "save_handoff") and await self._redis.sadd("test:seen", name) == 0
        if name in scripts and not is_replay:
            os.kill(os.getpid(), signal.SIGKILL)
        return reply

    Connection._evaluate = evaluate_and_die


def _serve(arguments, dies_after_a_write):
    from squad_workers.__main__ import main
    from squad_workers.llm.wires.via_litellm.preload import _ENVIRONMENT

    if dies_after_a_write:
        _die_after_a_write(_WRITES if dies_after_a_write is True else [dies_after_a_write])
    os.setsid()
    # A worker sets these when it loads LiteLLM, which this one was born with.
    os.environ.update(_ENVIRONMENT | os.environ)
    main(arguments)


class Worker(Fork):
    """A process that runs what `squad worker` runs. `dies_after_a_write` may name the one script to die after."""

    def __init__(self, environment, arguments, log, dies_after_a_write=False):
        self.log = log
        with open(os.devnull) as nothing, open(log, "a") as output:
            streams = (nothing.fileno(), output.fileno(), output.fileno())
            super().__init__(_serve, arguments, dies_after_a_write, environment=environment, streams=streams)

    def wait(self, timeout=30):
        try:
            return super().wait(timeout)
        except AssertionError as error:
            error.add_note(self.log.read_text())
            raise
