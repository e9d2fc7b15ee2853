"""A worker whose link to Redis is long, or forgets its connections."""

from contextlib import contextmanager

import pytest

from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from squad.testing import Gate
from tests.harness import by_task, until
from tests.harness.link import Link


@pytest.fixture
def link(fleet):
    with Link(fleet.redis.port) as link:
        yield link


@contextmanager
def operator(fleet):
    with celery_app("operator", set_as_current=False) as app:
        app.conf.update(celery_settings(Address.parse(fleet.redis.url)))
        yield app


def test_every_connection_is_replaced_after_a_silent_drop(fleet, link):
    worker = fleet.worker(SQUAD_REDIS_URL=link.url)
    fleet.model.script = ["Done."]
    squad = fleet.squad()
    with operator(fleet) as app, fleet.redis.client.pubsub(ignore_subscribe_messages=True) as events:
        assert squad.start("Before").wait(30).text == "Done."
        assert app.control.ping(limit=1, timeout=20)

        link.forget_connections()

        # With its own settings, kombu would need over 25 s for the first of these, and over 50 s for the second.
        assert squad.start("After").wait(20).text == "Done."
        until(lambda: app.control.ping(limit=1, timeout=0.5), timeout=20)
        events.psubscribe("*celeryev/task.multi")
        assert squad.start("Seen").wait(20).text == "Done."
        until(events.get_message)
    assert worker.is_alive


def test_a_running_turn_keeps_its_lease_through_a_silent_drop(fleet, link):
    fleet.worker(concurrency=1, SQUAD_REDIS_URL=link.url, SQUAD_LEASE_SECONDS="4")
    gate = Gate()
    fleet.model.script = by_task(Long=[gate.then("Done.")], Next=["Done."])
    squad, redis = fleet.squad(), fleet.redis.client
    long = squad.start("Long")
    until(lambda: fleet.model.requests)

    link.forget_connections()
    first_end = redis.zscore("squad:leases", long.id)
    until(lambda: redis.zscore("squad:leases", long.id) > first_end + 4000)
    gate.open()

    assert squad.start("Next").wait(20).text == "Done."
    assert long.wait(20).text == "Done."
    assert len(fleet.model.requests) == 2


def test_a_far_worker_leaves_the_wake_ups_that_it_has_no_slot_for(fleet, link):
    link.delay, gate = 0.02, Gate()
    fleet.model.script = [gate.then("Done.")]
    squad = fleet.squad()
    agents = [squad.start("Go") for _ in range(40)]

    fleet.worker(concurrency=6, SQUAD_REDIS_URL=link.url)

    until(lambda: len(fleet.model.requests) == 6)
    assert fleet.redis.client.llen("squad:celery:default:1") == 34
    gate.open()
    assert [agent.wait(30).text for agent in agents] == ["Done."] * 40
    assert len(fleet.model.requests) == 40


def test_a_draining_worker_keeps_no_wake_up(fleet, link):
    # With a lease this long, the sweeper replaces none.
    worker = fleet.worker(64, SQUAD_REDIS_URL=link.url, SQUAD_LEASE_SECONDS="600", SQUAD_DRAIN_SECONDS="100")
    gate = Gate()
    fleet.model.script = [gate.then("Done.")]
    squad, redis = fleet.squad(), fleet.redis.client
    squad.start("Holds up the drain")
    until(lambda: fleet.model.requests)

    def each_queued_turn_has_its_wake_up():
        queued = sum(redis.zcard(f"squad:queued:{lane}") for lane in ("default", "default:1"))
        return queued and queued == sum(redis.llen(f"squad:celery:{lane}") for lane in ("default", "default:1"))

    with operator(fleet) as app:
        app.control.ping(limit=1, timeout=20)
        link.delay = 0.2
        for _ in range(50):
            squad.start("Go")
        app.control.shutdown()  # Unlike a signal, this always finds a round trip under way.
    until(lambda: fleet.advertised()[0]["draining"])
    link.delay = 0

    until(each_queued_turn_has_its_wake_up, timeout=10)
    assert worker.is_alive
    gate.open()
    assert worker.wait() == 0
    assert each_queued_turn_has_its_wake_up()
