"""Each model call is counted once, under its own day, model and preset."""

from datetime import UTC, date, datetime, timedelta

import pytest

from squad import Usage
from squad.core.queries import SpendingQuery
from squad.store.migration import migrate


@pytest.fixture
def lease(play):
    lease = {"session": "s", "token": "t"}
    play.run(play.starting("s", "c"))
    play.run(play.store.turns.claim(lease, worker="w", lease_seconds=60, lane="default", sent=0))
    return lease


def spend(play, lease, cost):
    position, usage = play.client.llen("squad:transcript:s"), Usage(requests=1, input_tokens=10, cost=cost)
    play.twice(lambda: play.store.turns.record(lease, position, [{"role": "assistant", "content": "."}], usage=usage))


def totals(play, **query):
    rows = play.run(play.store.ledger.totals(SpendingQuery(**query)))
    return [(row.group, row.usage.requests, row.usage.cost, row.known_cost, row.unpriced_calls) for row in rows]


def test_calls_stay_with_the_model_that_made_them_and_outlive_their_session(play, lease):
    spend(play, lease, 0.25)
    for model, cost in (('fallback "é"', 2), ("unpriced", None)):
        play.run(play.store.turns.change_model(lease, model, "{}", []))
        spend(play, lease, cost)
    play.run(play.store.turns.release(lease, {"reason": "error", "error": "It broke."}))

    play.run(play.store.conversations.delete("c"))

    by_model = [('fallback "é"', 1, 2, 2, 0), ("model", 1, 0.25, 0.25, 0), ("unpriced", 1, None, 0, 1)]
    assert totals(play, by="model") == by_model
    assert totals(play, by="preset") == [("preset", 3, None, 2.25, 1)]


def test_a_call_counts_on_the_day_that_it_is_made_and_a_range_is_of_whole_days(play, lease):
    play.client.hset("squad:session:s", mapping={"created": 0, "started": 0})
    began = datetime.now(UTC).date()
    spend(play, lease, 1)
    (today,) = play.client.keys("squad:ledger:*")
    for day in range(450):
        play.client.copy(today, f"squad:ledger:{day}")
        play.client.zadd("squad:days", {day: day})

    *earlier, latest = [row[0] for row in totals(play)]

    assert began <= date.fromisoformat(latest) <= datetime.now(UTC).date()
    assert earlier == [str(date(1970, 1, 1) + timedelta(day)) for day in range(450)]
    assert totals(play, by="model", since=date(1970, 1, 2), until=date(1970, 1, 5)) == [("model", 3, 3, 3, 0)]


def test_calls_before_and_after_the_migration_count_once(play, lease):
    play.client.delete(*play.client.keys("squad:index:*"))
    play.client.hdel("squad:session:s", "indexed")
    spend(play, lease, 1)

    play.twice(lambda: migrate(play.store.connection))
    play.changes_nothing(play.store.connection.run("migrate", indexed={"s": "", "deleted": ""}))
    spend(play, lease, 2)

    assert totals(play, by="model") == [("model", 2, 3, 3, 0)]
