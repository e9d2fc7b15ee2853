"""An archived session answers as before, and leaves little in Redis."""

import asyncio
import random
import shutil
from itertools import pairwise

import pytest

from squad import StoreError
from squad.store.scripts import FORMAT
from squad.testing import Gate, call
from tests.harness import until
from tests.harness.repos import make_repo
from tests.harness.s3_server import SECRET, S3Server
from tests.release.store_dump import DIRECTORY, FIXTURES, restore

# A new kind of key belongs here, or else in ARCHIVED_KEYS.
KINDS_THAT_STAY = {
    *("format", "workers", "alive", "served", "counters", "ledger", "days", "celery", "archive", "lanes", "shares"),
    *("recent", "index", "fingerprints", "expiry", "retries", "conversation", "members", "retry-keys", "steers"),
    *("session", "summary", "copy", "children", "outbox"),
}


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex()


def script(request):
    kind = request.task.split()[0]
    if request.last == "More":
        return "More done."
    if kind == "lead" and request.step == 0:
        return call("start_subagent", task="child " + noise(2000), label="child")
    if kind == "edit" and request.step == 0:
        return call("write_file", path="b.txt", content=noise(30_000) + "\n")
    return "é🙂\x01" * 300 + noise(5000) if kind != "short" else "Done."


def everything(squad):
    agents = [squad.subagent(report.id) for report in squad.subagents()]
    return {
        "listed": [squad.subagents(), squad.sessions(patches=True, limit=99).reports],
        "reports": [(agent.get(), agent.wait(5), agent.cancel()) for agent in agents],
        "histories": [(agent.transcript(), list(agent.events(follow=False)), agent.diff()) for agent in agents],
    }


def stored_bytes(client):
    of_the_fleet = b"workers alive served counters ledger days celery archive format".split()
    keys = [key for key in client.scan_iter("squad:*") if key.split(b":")[1] not in of_the_fleet]
    return sum(client.memory_usage(key, samples=0) or 0 for key in keys)


def run_one_of_each(fleet):
    make_repo(fleet.workspace, {"a.txt": "a\n", "large.txt": noise(1_500_000)})
    (notes := fleet.workspace / "notes.txt").write_text("Attached " + noise(3000))
    fleet.model.script = script
    fleet.worker()
    squad = fleet.squad()
    agents = {
        "lead": squad.start("lead " + noise(20_000), preset="lead", label="lead", key="lead", metadata={"row": 1}),
        "edit": squad.start("edit", preset="anvil", isolation="worktree", check="cat b.txt", files=[notes]),
        "race": squad.start("edit too", preset="anvil", attempts=2, at_once=1, check="test -f b.txt"),
        "in place": squad.start("edit here", preset="anvil", inbox="reviews"),
        "short": squad.start("short"),
    }
    for agent in agents.values():
        assert agent.wait(60).status == "completed"
    agents["fork"] = agents["edit"].fork("Again", step=1)
    assert agents["fork"].wait(60).status == "completed"
    return squad, agents


@pytest.fixture(params=["folder", "s3"])
def any_archivist(request, archivist_of, tmp_path):
    if request.param == "folder":
        yield request.getfixturevalue("archivist")
        return
    server = S3Server(tmp_path / "s3")
    try:
        server.wait(asyncio.run)
        archivist = archivist_of(**server.settings("a fleet"))
        archivist.server = server
        yield archivist
    finally:
        server.kill()


def test_every_call_works_as_before_and_deleting_leaves_nothing(fleet, any_archivist):
    archivist, client = any_archivist, fleet.redis.client
    squad, agents = run_one_of_each(fleet)
    before, usage = everything(squad), squad.usage()
    steers = archivist.steers(squad)

    archivist.archive_all()
    objects = archivist.objects()

    assert stored_bytes(client) < 4000 * len(before["reports"])
    assert {key.split(":")[1] for key in fleet.redis.all_keys()} <= KINDS_THAT_STAY
    assert (squad.subagents(), squad.usage()) == (before["listed"][0], usage)
    assert all(archivist.has(agent.id) for agent in agents.values()), "reports are read without bringing trees back"
    assert everything(squad) == before

    archivist.archive_all()
    assert archivist.objects() == objects, "what came back unchanged is not copied again"
    assert [(steer.text, steer.report) for steer in squad.steers()] == steers
    assert [steer.report.id for steer in squad.steers(inbox="reviews")] == [agents["in place"].id]

    archivist.archive_all()
    assert (list(squad.steers()), agents["in place"].undo()) == ([], ["b.txt"])
    assert agents["race"].apply() == ["b.txt"]
    archivist.archive_all()
    assert agents["in place"].diff() == ""

    # The worker has no archive, so all that these turns need must have come back with them.
    child = squad.subagent(squad.sessions(label="child").reports[0].id)
    for agent in (agents["fork"], agents["race"], child):
        agent.message("More")
        assert agent.wait(60).text == "More done."
        archivist.archive_all()
    for new in (agents["edit"].fork("More"), squad.start("short", preset="anvil", base=agents["race"].id)):
        assert new.wait(60).status == "completed"
    archivist.archive_all()
    assert squad.start("short", isolation="worktree").wait(60).status == "completed"
    assert child.transcript()[-1]["content"] == "More done."

    squad.delete()
    assert archivist.objects() == []
    assert not [key for key in fleet.redis.all_keys() if key.split(":")[1] in ("summary", "copy", "forks", "outbox")]

    if server := getattr(archivist, "server", None):
        server.options["secret_access_key"] = "wrong-" + SECRET
        with pytest.raises(StoreError, match=r"cannot be used .*403") as refused:
            archivist.run(type(archivist.archive)("s3://squad", server.options).get("ready"))
        assert SECRET not in str(refused.value)


def test_the_largest_stubs_alone_in_their_conversations_are_under_4_kb(fleet, archivist):
    def archive_one(label, keys, key_bytes, value_bytes):
        seed, squad = f"{label} {keys}", fleet.squad()
        metadata = {noise(key_bytes, f"{seed} {n}"): noise(value_bytes, n) for n in range(keys)}
        own = {"label": noise(label, seed), "metadata": metadata, "key": seed}
        report = squad.start("edit " + "\x01🙂" * 9000, **own, **options).wait(60)
        assert report.finish_reason == "check"
        archivist.archive_all()
        listed = squad.sessions(label=report.label, search=report.label[-9:], metadata=metadata).reports
        assert ([found.id for found in listed], squad.subagents()) == ([report.id], [report])
        return stored_bytes(fleet.redis.client)

    make_repo(fleet.workspace, {"a.txt": "a\n"})
    fleet.model.script = script
    fleet.worker()
    check = f"python3 -c 'print(\"é\" * 50000); exit(1)' # {noise(2000)}"
    options = {"preset": "anvil", "isolation": "worktree", "check": check, "check_tries": 1}
    shapes = [(8, 20, 8, 16), (200, 3, 20_000, 10), (8, 3, 10, 300), (8, 32, 10, 90), (200, 50, 300, 300)]

    assert archive_one(200, 0, 0, 0) < 4000
    # The fleet's one set of fingerprints takes about 900 bytes to begin, which are no session's own.
    begun = archive_one(8, 19, 8, 16)
    totals = [begun, *(archive_one(*shape) for shape in shapes)]

    assert max(after - before for before, after in pairwise(totals)) < 4000


def test_long_metadata_leaves_too_and_filters_still_know_it(fleet, archivist):
    fleet.model.script = script
    fleet.worker()
    squad = fleet.squad(conversation="c" * 60)
    given = [{"row": n, "batch": "b", "body": noise(30_000, n), "all": [noise(30_000, n)]} for n in range(5)]
    reports = [squad.start("long " + noise(9000), metadata=metadata).wait(30) for metadata in given]

    archivist.archive_all()

    assert stored_bytes(fleet.redis.client) < 4000 * len(given)
    (listed,) = squad.sessions(metadata=given[2]).reports
    assert (listed.id, listed.metadata) == (reports[2].id, {"row": 2, "batch": "b", "body": "…", "all": "…"})
    assert not squad.sessions(metadata={"row": 2, "body": "…"}).reports
    assert squad.subagents() == reports
    assert squad.subagent(listed.id).transcript() and squad.sessions(metadata=given[2]).reports == [reports[2]]
    squad.delete()
    assert not {key.split(":")[1] for key in fleet.redis.all_keys()} & {"index", "fingerprints", "steers"}


def test_filters_on_many_entries_find_the_same_sessions_without_the_archive(fleet, archivist, folder):
    def metadata(n):
        return {"row": n, "third": n % 3, "all": True} | {f"column {c}": n % 5 for c in range((0, 7, 7, 60)[n % 4])}

    def found(**filters):
        pages = [squad.sessions(limit=7, **filters)]
        while pages[-1].next_cursor:
            pages.append(squad.sessions(limit=7, cursor=pages[-1].next_cursor, **filters))
        return [report.id for page in pages for report in page.reports]

    squad = fleet.squad()
    agents = [
        squad.start("Review the billing module, and look for races", metadata=metadata(n), label=f"half {n % 2}")
        for n in range(140)
    ]
    squad.cancel()
    wanted = [*map(metadata, (0, 1, 3, 139)), *({"row": n} for n in range(140)), {"all": True}, {"all": 1}]
    wanted += [{"third": 1, "column 6": 2}, {"column 59": 3.0}, {"…": "…"}, metadata(3) | {"column 59": 0}]
    queries = [{"metadata": each} for each in wanted] + [
        {"metadata": {"column 0": 4}, "label": "half 1", "search": "races"}
    ]
    before = [found(**query) for query in queries]
    assert list(map(len, before[-8:])) == [1, 140, 0, 7, 7, 0, 0, 14]

    archivist.archive_all()
    assert agents[1].transcript() and agents[3].transcript()
    shutil.move(folder, away := folder.with_name("away"))

    assert [found(**query) for query in queries] == before
    (narrow,), (wide,) = (squad.sessions(metadata={"row": n}).reports for n in (5, 7))
    assert narrow.metadata == metadata(5)
    assert {"row": 7, "…": "…"}.items() <= wide.metadata.items() <= (metadata(7) | {"…": "…"}).items()
    shutil.move(away, folder)
    assert agents[7].get().metadata == metadata(7)
    archivist.archive_all()
    squad.delete()
    assert not {key.split(":")[1] for key in fleet.redis.all_keys()} & {"index", "fingerprints"}


def test_without_the_archive_work_and_listings_go_on_and_reading_says_why(fleet, archivist, folder):
    squad, agents = run_one_of_each(fleet)
    lead, usage = agents["lead"].get(), squad.usage()
    archivist.archive_all()
    away = shutil.move(folder, folder.with_name("away"))

    (listed,) = squad.sessions(metadata={"row": 1}, search="lead", status="completed").reports
    assert (listed.total_usage, listed.finished_at, squad.usage()) == (lead.total_usage, lead.finished_at, usage)
    assert (listed.task[-1], listed.text[-1]) == ("…", "…")
    assert lead.task.startswith(listed.task[:-1]) and lead.text.startswith(listed.text[:-1])
    (attempt,) = squad.sessions(tree=agents["race"].id, roots=True).reports[0].attempts
    assert (attempt.won, attempt.check.passed) == (True, True)
    assert {agent.id for agent in agents.values()} < {report.id for report in squad.subagents(patches=False)}
    assert agents["short"].get().text == "Done."
    for read in (
        agents["lead"].get,
        agents["lead"].wait,
        agents["lead"].transcript,
        lambda: agents["lead"].message("x"),
    ):
        with pytest.raises(StoreError, match=r"The archive at .*SQUAD_ARCHIVE_URL"):
            read()
    with pytest.raises(StoreError, match="The archive at"):
        next(squad.steers(inbox="reviews"))
    fleet.model.script = [call("list_subagents"), "Listed."]
    assert squad.start("new", preset="lead", isolation="worktree").wait(60).text == "Listed."
    assert lead.id in fleet.model.requests[-1].last
    squad.cancel()

    shutil.move(away, folder)
    assert agents["lead"].get() == lead
    assert next(squad.steers(inbox="reviews", timeout=30)).report.id == agents["in place"].id


def test_a_damaged_object_is_named_and_never_put_back(fleet, archivist, folder):
    fleet.model.script = script
    fleet.worker()
    agent = fleet.squad().start("long")
    agent.wait(30)
    transcript = agent.transcript()
    archivist.archive_all()
    (part,) = folder.rglob("*-part-0")
    sound = part.read_bytes()
    part.write_bytes(sound[:-1])

    with pytest.raises(StoreError, match=f"{part.name} is damaged"):
        agent.transcript()

    part.write_bytes(sound)
    assert agent.transcript() == transcript


def test_a_tree_stays_while_any_of_it_or_a_fork_of_it_runs(fleet, archivist):
    gate = Gate()
    fleet.model.script = lambda request: gate.then("Late.") if request.last == "More" else script(request)
    fleet.worker()
    squad = fleet.squad()
    lead, original, other = squad.start("lead", preset="lead"), squad.start("long"), squad.start("long")
    assert [agent.wait(30).status for agent in (lead, original, other)] == ["completed"] * 3
    child, fork = squad.subagent(squad.sessions(label="child").reports[0].id), original.fork("More")
    child.message("More")

    until(lambda: archivist.do_chores() or archivist.has(other.id))
    archivist.do_chores()

    assert not any(archivist.has(agent.id) for agent in (lead, child, original, fork))
    assert fleet.redis.client.exists(f"squad:blobs:{squad.conversation}")
    gate.open()
    assert (child.wait(30).text, fork.wait(30).text) == ("Late.", "Late.")
    archivist.archive_all()


@pytest.mark.parametrize("version", range(1, min(FORMAT, 2) + 1))
def test_what_earlier_formats_stored_is_archived_and_comes_back_whole(fleet, archivist, version):
    restore(fleet.redis.client, FIXTURES / f"store-format-{version}.json")
    squad = fleet.squad(cwd=DIRECTORY, conversation="fixture")
    fleet.model.script = lambda request: "Resumed."
    fleet.worker()
    for report in squad.cancel():
        squad.subagent(report.id).wait(30)
    until(lambda: not fleet.redis.client.exists("squad:unsettled"))
    agents = [squad.subagent(report.id) for report in squad.subagents()]

    def read():
        return squad.subagents(), [(agent.transcript(), list(agent.events(follow=False))) for agent in agents]

    before, steers = read(), archivist.steers(squad)
    archivist.archive_all()

    assert read() == before
    archivist.archive_all()
    assert [(steer.text, steer.report) for steer in squad.steers()] == steers
    assert [report.id for report in squad.map(["done too"], key="batch")] == [agents[2].id]
    agents[0].message("More")
    assert agents[0].wait(30).text == "Resumed."
