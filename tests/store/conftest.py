import asyncio

import pytest

from squad.store.address import Address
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
