"""Filters and pages find exactly the sessions that they should, without reading the others."""

import json
from datetime import timedelta

import pytest

from squad import InvalidInputError, NotFoundError
from squad.core.queries import SessionQuery
from squad.store.conversations import Terms
from squad.store.migration import migrate
from squad.store.sessions import NewSession
from tests.store import sums
from tests.store.players import PROMPT, SPEC
from tests.store.sums import every_page


def start(play, id, conversation="c", label="plain", preset="preset", metadata=None):
    stored = metadata and json.dumps(metadata)
    new = NewSession(id, "Go", label, preset, "model", SPEC, [PROMPT], queue="default", metadata=stored)
    return play.run(play.store.sessions.start(new, Terms(conversation)))


def find(play, **query):
    return play.run(play.store.sessions.find(SessionQuery.checked(**query)))


def as_in_format_1(play):
    play.client.delete(*play.client.keys("squad:index:*"))
    for key in play.client.keys("squad:session:*"):
        play.client.hdel(key, "indexed")


@pytest.mark.parametrize("is_indexed", [True, False])
def test_filters_combine_and_pages_give_each_match_once(play, is_indexed):
    numbers = range(60)
    for n in numbers:
        start(play, f"s{n:02}", f"c{n % 2}", f"label {n % 3}", f"preset{n % 5}", {"n": n, "big": n > 40})
        if n % 4 == 0:
            play.run(play.store.sessions.cancel(f"s{n:02}"))
    if not is_indexed:
        as_in_format_1(play)

    for filters, passes in [
        ({}, lambda n: True),
        ({"status": "cancelled", "label": "label 1"}, lambda n: n % 12 == 4),
        ({"status": ["queued", "failed"], "conversation": "c0"}, lambda n: n % 4 == 2),
        ({"settled": False, "preset": "preset0", "metadata": {"big": True}}, lambda n: n in (45, 50, 55)),
        ({"metadata": {"n": 7, "big": False}}, lambda n: n == 7),
        ({"status": "cancelled", "conversation": "c1"}, lambda n: False),
        ({"status": "queued", "settled": True}, lambda n: False),
    ]:
        assert every_page(play, limit=3, **filters) == [f"s{n:02}" for n in reversed(numbers) if passes(n)], filters


def test_since_includes_its_moment_and_until_does_not(play):
    reports = [start(play, f"s{n:02}") for n in range(30)][::-1]
    for moment in (reports[15].created_at, reports[15].created_at + timedelta(microseconds=1)):
        assert every_page(play, limit=4, since=moment) == [each.id for each in reports if each.created_at >= moment]
        assert every_page(play, limit=4, until=moment) == [each.id for each in reports if each.created_at < moment]


def test_a_cursor_outlives_its_session_and_ignores_new_ones(play):
    for n in range(4):
        start(play, f"s{n}", f"c{n}")
    page = find(play, limit=2)
    play.run(play.store.sessions.cancel("s2"))
    play.run(play.store.conversations.delete("c2"))
    start(play, "s4")

    rest = find(play, limit=2, cursor=page.next_cursor)

    assert ([report.id for report in page.reports + rest.reports], rest.next_cursor) == (["s3", "s2", "s1", "s0"], None)


def test_labels_and_metadata_are_matched_as_values(play):
    labels = ["*", "a", "a:b", "roots", "é [x] %s"]
    values = [1, "1", True, None, 2**63, 2**63 + 1, "a b\n\0", {"x": 1, "y": [2]}]
    for n, value in enumerate(values):
        start(play, f"s{n}", label=[*labels, "b", "b", "b"][n], metadata={"k: *": value})
    start(play, "wide", label="b", metadata={f"k{n}": n for n in range(3000)})

    assert [every_page(play, label=label) for label in labels] == [[f"s{n}"] for n in range(len(labels))]
    assert [every_page(play, metadata={"k: *": value}) for value in values] == [[f"s{n}"] for n in range(len(values))]
    assert every_page(play, metadata={"k: *": {"y": [2.0], "x": 1}}) == ["s7"]
    assert (every_page(play, metadata={"k2999": 2999}), every_page(play, metadata={"k2999": 0})) == (["wide"], [])
    assert len(play.client.keys("squad:index:metadata:*")) == len(values) + 1


def test_a_rare_value_takes_the_same_commands_in_a_larger_store(play):
    def commands():
        play.client.config_resetstat()
        assert every_page(play, label="rare", preset="preset", roots=True) == ["a"]
        return {name: each["calls"] for name, each in play.client.info("commandstats").items() if "_z" in name}

    start(play, "a", label="rare")
    start(play, "b")
    few = commands()
    for n in range(100):
        start(play, f"s{n}")

    assert commands() == few != {}


def test_a_long_search_is_split_over_scripts_and_a_migration_over_batches(play):
    for n in range(1100):
        start(play, f"s{n:04}", label=f"l{n % 2}", preset=f"p{n % 2 if n else 1}", metadata={"even": n % 2 == 0})
    indexed = play.dump()
    as_in_format_1(play)
    play.run(migrate(play.store.connection))
    assert play.dump() == indexed
    sums.check_indexes(indexed)
    play.client.config_resetstat()

    assert every_page(play, label="l0", preset="p1", roots=True) == ["s0000"]
    assert play.client.info("commandstats")["cmdstat_evalsha"]["calls"] > 1
    assert len(find(play, limit=1000).reports) == 1000


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ({"status": "done"}, "`status`.*'queued'"),
        ({"cursor": "+inf"}, "came with the page before"),
        ({"limit": 0}, "`limit`"),
        ({"metadata": [1]}, "`metadata`"),
        ({"since": "soon"}, "`since`"),
        ({"label": "\ud800"}, "`label`"),
        ({"colour": "red"}, "no filter 'colour'. Use status"),
    ],
)
def test_a_bad_query_says_what_is_wrong(query, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        SessionQuery.checked(**query)


def test_an_unknown_tree_is_an_error(play):
    with pytest.raises(NotFoundError):
        find(play, tree="nobody")
