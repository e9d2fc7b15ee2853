import asyncio

import pytest

from squad.store.address import Address
from squad.store.connection import Connection
from squad.store.store import Store
from tests.harness import RedisServer
from tests.store.players import Players


@pytest.fixture
def play(tmp_path):
    redis = RedisServer(tmp_path, "--appendonly", "no")
    with asyncio.Runner() as runner:
        store = Store(Address.parse(redis.url), patience=5)
        yield Players(runner.get_loop().run_until_complete, store, redis.client)
        redis.kill()
        runner.run(store.close())


class Wire:
    """Notes each script's name and size, and runs `before[name]` once ahead of that script."""

    def __init__(self):
        self.scripts, self.before = [], {}

    def count(self, name):
        return sum(each == name for each, _, _ in self.scripts)

    def sent(self):
        return sum(sent for _, sent, _ in self.scripts)

    def largest(self):
        return max(max(sent, received) for _, sent, received in self.scripts)


@pytest.fixture
def wire(monkeypatch):
    wire, evaluate = Wire(), Connection._evaluate

    async def noting(self, name, *values, **options):
        if name in wire.before:
            await wire.before.pop(name)()
        result, raw = await evaluate(self, name, *values, **options)
        wire.scripts.append((name, sum(map(len, values)), len(result) + sum(map(len, raw))))
        return result, raw

    monkeypatch.setattr(Connection, "_evaluate", noting)
    return wire
