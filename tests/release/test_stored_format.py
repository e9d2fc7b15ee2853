"""What one release stored, every later one opens."""

import pytest
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from squad import StoreError
from squad.store.scripts import FORMAT
from squad.testing import call
from tests.harness import until
from tests.harness.repos import make_repo
from tests.release.store_dump import DIRECTORY, FIXTURES, LINES, NOISE, restore


def as_then(now, then):
    """Later releases may add fields to a record, and to the records in it."""
    if isinstance(now, list) and len(now) == len(then):
        return [as_then(new, old) for new, old in zip(now, then, strict=True)]
    if isinstance(now, BaseModel):
        return {name: as_then(getattr(now, name), old) for name, old in then.items()}
    return to_jsonable_python(now)


def opened(squad, expected):
    """The conversation's sessions, once they are seen to be as the release described them."""
    agents = [squad.subagent(report.id) for report in squad.subagents()]
    assert [as_then(a.get(), old) for a, old in zip(agents, expected["reports"], strict=True)] == expected["reports"]
    assert [agent.transcript() for agent in agents] == expected["transcripts"]
    for agent, events in zip(agents, expected["events"], strict=True):
        assert [as_then(new, old) for new, old in zip(agent.events(follow=False), events, strict=True)] == events
    return agents


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_store_opens_whole_and_its_work_goes_on(fleet, version):
    expected = restore(fleet.redis.client, FIXTURES / f"store-format-{version}.json")
    squad = fleet.squad(cwd=DIRECTORY, conversation="fixture")
    agents = opened(squad, expected)

    assert squad.read_handoff("notes/a.md") == "Noted: é"
    assert squad.start("done", key="first").id == agents[0].id
    assert [report.id for report in squad.map(["done too"], key="batch")] == [agents[2].id]
    assert [steer.report.output for steer in squad.steers(inbox="reviews")] == [{"files": 1}]
    repo = make_repo(fleet.workspace, {"a.txt": "before\n"})
    assert (fleet.squad().subagent(agents[1].id).apply(), (repo / "a.txt").read_text()) == (["a.txt"], "after\n")

    fleet.model.script = lambda request: "Resumed."
    fleet.worker()
    agents[1].message("More")
    assert agents[1].wait(30).finish_reason == "budget"
    agents[0].message("More")
    endings = [(steer.report.task, steer.report.status) for steer in squad.steers(timeout=60)]
    assert endings[:3] == [("done", "completed"), ("failed", "failed"), ("cancelled", "cancelled")]
    assert sorted(endings[3:]) == [("done", "completed"), ("parent", "completed"), ("queued", "completed")]
    interrupted = fleet.model.wait_for(lambda request: request.task == "running")
    assert ("outcome is unknown" in interrupted.results[0], interrupted.last) == (True, "An unread message")
    assert [ask.text for ask in squad.asks()] == ["Which?"] * (version >= 2)
    for ask in squad.asks():
        ask.answer("That one.")
        assert squad.subagent(ask.session_id).wait(30).status == "completed"
        assert fleet.model.wait_for(lambda request: request.task == "asking").last == "That one."


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_released_attempts_forks_and_edits_go_on(fleet, version):
    repo = make_repo(fleet.workspace, {"a.txt": "before\n"})
    (repo / "b.txt").write_text("fixed\n")
    restore(fleet.redis.client, FIXTURES / f"store-format-{version}.json", edited=repo)
    squad = fleet.squad(cwd=DIRECTORY, conversation="fixture")
    race, fork, in_place = (
        squad.subagent(squad.sessions(label=label, roots=True).reports[0].id) for label in ("race", "fork", "in place")
    )

    assert ["+fixed" in agent.diff() for agent in (race, fork, in_place)] == [True] * 3
    assert (in_place.undo(), (repo / "b.txt").exists()) == (["b.txt"], False)

    fleet.model.script = lambda request: "Resumed."
    fleet.worker()
    race.message("More")
    for agent in (race, fork.fork("More", step=1)):
        report = agent.wait(60)
        assert (report.status, report.text, report.check.output.strip()) == ("completed", "Resumed.", "fixed")


@pytest.mark.parametrize("version", range(3, FORMAT + 1))
def test_released_packed_values_archives_and_priorities_go_on(fleet, version, tmp_path, monkeypatch):
    client, archive, repo = fleet.redis.client, tmp_path / "archive", make_repo(fleet.workspace, {"a.txt": "before\n"})
    expected = restore(client, FIXTURES / f"store-format-{version}.json", edited=repo, archive=archive)
    monkeypatch.setenv("SQUAD_ARCHIVE_URL", archive.as_uri())
    child = expected["packed"]["reports"][1]["id"]
    shapes = {
        "compressed": {item[:1] for item in client.lrange(f"squad:transcript:{child}", 0, -1)} == {b"{", b"a", b"t"},
        "in pieces": max(map(client.hlen, client.keys("squad:pieces:*"))) > 1,
        "chained": b" " in client.hget(f"squad:session:{child}", "patch_chain"),
        "archived": not client.exists("squad:blobs:archived"),
        "fingerprinted": client.zcard("squad:fingerprints") == 1,
    }
    assert all(shapes.values()), shapes

    add = call("write_file", path="more.txt", content="more\n")
    fleet.model.script = lambda request: add if (request.task, request.step) == ("chained", 4) else "Resumed."
    (midway,) = opened(fleet.squad(conversation="midway"), expected["midway"])
    fleet.worker(1, "ranked")
    assert len(list(fleet.squad(conversation="ranked").steers(timeout=30))) == 3
    assert [request.task for request in fleet.model.requests] == ["high", "normal", "low"]

    fleet.worker(SQUAD_ARCHIVE_URL=archive.as_uri())
    assert midway.wait(30).patch.count("+line 199: é") == 2
    for conversation in ("packed", "archived"):
        squad = fleet.squad(conversation=conversation)
        (found,) = squad.sessions(metadata={"conversation": conversation, "notes": LINES}).reports
        lead, child = opened(squad, expected[conversation])
        assert (found.id, squad.handoffs()) == (lead.id, ["noise.txt"])
        assert [steer.report.text for steer in squad.steers()] == [lead.get().text] == [LINES]
        assert squad.read_handoff("noise.txt") == NOISE
        child.message("More")
        patch = child.wait(30).patch
        assert [line in patch for line in ("+line 199: é", "+chained", "+more")] == [True] * 3


def test_format_1_is_searched_as_it_is_and_a_worker_indexes_it(fleet, caplog):
    client, squad = fleet.redis.client, fleet.squad()
    old = restore(client, FIXTURES / "store-format-1.json")["reports"]

    def found(**filters):
        page = squad.sessions(limit=2, **filters)
        rest = squad.sessions(cursor=page.next_cursor, **filters).reports if page.next_cursor else []
        return [report.id for report in reversed(page.reports + rest)]

    def check_searches():
        assert found() == [report["id"] for report in old]
        assert found(metadata={"row": 1}) == found(preset="anvil", roots=True) == [old[1]["id"]]
        assert found(settled=True) == [report["id"] for report in old if report["finish_reason"]]
        assert found(tree=old[5]["id"]) == [old[5]["id"], old[6]["id"]]

    check_searches()
    lead = squad.subagent(old[5]["id"]).get()
    assert lead.total_usage.tokens == old[5]["usage"]["tokens"] + old[6]["usage"]["tokens"] > lead.usage.tokens
    assert (squad.usage(), client.get("squad:format")) == ([], b"1")
    assert "left out until a worker" in caplog.text

    fleet.worker(queues="elsewhere")

    until(lambda: client.zcard("squad:index:conversation:fixture") == len(old))
    check_searches()
    (day,) = squad.usage()
    assert (day.group, day.usage.tokens) == (old[0]["created_at"][:10], sum(each["usage"]["tokens"] for each in old))


def test_a_newer_store_is_refused_by_clients_and_workers(fleet):
    fleet.redis.client.set("squad:format", FORMAT + 1)

    with pytest.raises(StoreError, match=f"format {FORMAT + 1}.*Upgrade squad"):
        fleet.squad().start("Go")
    worker = fleet.worker(wait=False)

    assert worker.wait(60) == 2
    assert "Upgrade squad" in worker.log.read_text()
    assert fleet.redis.all_keys() == ["squad:format"]
