import asyncio
import gc
import weakref

from squad_workers.leases import Leases
from squad_workers.runtime import memory


class Turn:
    def __init__(self):
        self.itself, self.transcript = self, b"x" * 50_000_000


def test_what_an_ended_turn_left_in_a_cycle_is_freed(monkeypatch):
    monkeypatch.setattr(memory, "_PAUSE_SECONDS", 0.01)

    async def run():
        leases = Leases()
        giving = asyncio.create_task(memory.give_back_forever(leases))
        await asyncio.sleep(0)
        with leases.hold("session", "task"):
            turn = weakref.ref(Turn())
        assert turn()
        async with asyncio.timeout(20):
            while turn():
                await asyncio.sleep(0.01)
        giving.cancel()

    memory._give_back()  # Or the turn may fit in what earlier tests have freed.
    gc.disable()
    try:
        asyncio.run(run())
    finally:
        gc.enable()
