"""Whatever happens in the middle of a copy or a return, nothing is lost and nothing is left behind."""

import itertools
import random
import shutil
from contextlib import suppress
from functools import partial

import pytest

from squad import NotFoundError, StoreError
from squad.archive import Archive, Folder
from squad.store.connection import Connection
from squad.testing import call
from tests.harness import until
from tests.harness.repos import make_repo

LONG = random.Random(0).randbytes(3000).hex()


class Died(BaseException):
    pass


class Interruptions:
    """Runs an action just after the `n`th script or write that a chore or a return makes."""

    def __init__(self, monkeypatch, ours):
        self._left, self._action = None, None
        for owner, name in ((Connection, "run"), (Archive, "put"), (Archive, "delete")):
            self._count(monkeypatch, owner, name, ours)

    def _count(self, monkeypatch, owner, name, ours):
        original = getattr(owner, name)

        async def counted(instance, *arguments, **options):
            result = await original(instance, *arguments, **options)
            if instance in ours and self._left is not None:
                self._left -= 1
                if self._left == 0:
                    self._action()
            return result

        monkeypatch.setattr(owner, name, counted)

    def during(self, work, n, action):
        """Whether the work got that far."""
        self._left, self._action = n, action
        try:
            work()
        except* Died:
            pass
        left, self._left = self._left, None
        return left <= 0


def die():
    raise Died


@pytest.fixture
def rig(fleet, archivist_of, folder, monkeypatch):
    """The archivist, and its interruptions."""
    # They bind `run` as they are made, so the counting is put in place first.
    ours = []
    interruptions = Interruptions(monkeypatch, ours)
    archivist = archivist_of(SQUAD_ARCHIVE_URL=folder.as_uri())
    ours += [archivist.store.connection, archivist.archive]
    archivist.run(archivist.chores.check())
    fleet.model.script = lambda request: f"{request.step} {LONG}"
    fleet.worker()
    return archivist, interruptions


def settled(fleet):
    squad = fleet.squad()
    agent = squad.start(LONG)
    agent.wait(30)
    return squad, agent, seen(agent)


def seen(agent):
    return agent.get(), agent.transcript(), list(agent.events(follow=False))


def copies(archivist):
    """For each tree, the names of the tries that have objects."""
    return {(name.split("/")[1], name.split("/")[2][:16]) for name in archivist.objects() if "/blobs/" not in name}


def test_a_worker_may_die_after_any_step(fleet, rig, folder):
    archivist, interruptions = rig
    for step in itertools.count(1):
        squad, agent, before = settled(fleet)
        has_died = interruptions.during(archivist.archive_all, step, die)
        if not archivist.has(agent.id):
            assert seen(agent) == before
        for inner in [path for path in folder.glob("*/*") if path.is_dir() and archivist.client.exists("squad:chores")]:
            if inner.name == "blobs" or archivist.client.zscore("squad:chores", f"tree {agent.id}"):
                (inner / "cut-short#1").write_text("half")

        archivist.archive_all()

        assert len(copies(archivist)) == 1
        assert not list(folder.rglob("*#*"))
        assert seen(agent) == before
        squad.delete()
        archivist.archive_all()
        if not has_died:
            break
    assert step > 15


def test_the_disk_may_be_unmounted_after_any_step(fleet, rig, folder, tmp_path):
    archivist, interruptions = rig

    def archive_while_it_can():
        with suppress(StoreError):
            archivist.archive_all()

    for step in itertools.count(1):
        squad, agent, _ = settled(fleet)
        archivist.archive_all()
        agent.message(LONG[::-1])
        agent.wait(30)
        before = seen(agent)
        if has_gone := interruptions.during(archive_while_it_can, step, lambda: folder.rename(tmp_path / "away")):
            shutil.rmtree(folder, ignore_errors=True)
            (tmp_path / "away").rename(folder)

        archivist.archive_all()

        assert len(copies(archivist)) == 1
        assert seen(agent) == before
        squad.delete()
        archivist.archive_all()
        if not has_gone:
            break
    assert step > 10


def test_a_folder_that_cannot_be_listed_does_not_pass_for_empty(archivist, folder):
    folder.write_text("Not a folder.")

    with pytest.raises(StoreError, match="cannot be used"):
        archivist.objects()


def test_a_reader_may_die_after_any_step_of_a_return(fleet, rig):
    archivist, interruptions = rig
    _, agent, before = settled(fleet)
    archivist.archive_all()
    stubs = archivist.client.keys(f"squad:*:{agent.id}")
    for step in itertools.count(1):
        reading = lambda: archivist.run(archivist.store.sessions.transcript(agent.id))  # noqa: E731
        has_died = interruptions.during(reading, step, die)
        if step % 2:
            assert seen(agent) == before
        archivist.archive_all()
        assert sorted(archivist.client.keys(f"squad:*:{agent.id}")) == sorted(stubs)
        if not has_died:
            break
    assert (step > 5, seen(agent)) == (True, before)


def test_a_follow_up_after_any_step_is_kept(fleet, rig):
    archivist, interruptions = rig
    for step in itertools.count(1):
        squad, agent, _ = settled(fleet)

        def follow_up(agent=agent):
            agent.message("More")
            assert agent.wait(30).text.startswith("1 ")

        if not interruptions.during(archivist.archive_all, step, follow_up):
            break
        archivist.archive_all()
        assert len(copies(archivist)) == 1
        assert (agent.get().text, len(agent.transcript())) == (f"1 {LONG}", 4)
        squad.delete()
        archivist.archive_all()
    assert step > 15


def test_deleting_after_any_step_leaves_nothing(fleet, rig, folder):
    archivist, interruptions = rig
    for step in itertools.count(1):
        squad, agent, _ = settled(fleet)

        def two_rounds():
            archivist.do_chores()
            archivist.do_chores()

        until(lambda agent=agent: archivist.take() or archivist.client.zscore("squad:chores", f"tree {agent.id}"))
        if not interruptions.during(two_rounds, step, squad.delete):
            break
        archivist.do_chores()
        assert [path.name[:6] for path in folder.iterdir()] == ["squad-"]
        assert not [key for key in fleet.redis.all_keys() if agent.id in key or squad.conversation in key]
        with pytest.raises(NotFoundError):
            agent.get()
    assert step > 15


def test_a_worker_that_was_frozen_past_its_claim_changes_nothing(fleet, rig):
    archivist, _ = rig
    _, agent, before = settled(fleet)
    (frozen,) = until(archivist.take)
    archivist.archive_all()
    objects = archivist.objects()

    archivist.run(archivist.chores.do(frozen))
    archivist.archive_all()

    assert (archivist.objects(), seen(agent)) == (objects, before)


def test_nothing_leaves_redis_unless_it_reads_back_the_same(fleet, rig, monkeypatch):
    archivist, _ = rig
    _, agent, before = settled(fleet)
    write = Folder._write
    monkeypatch.setattr(Folder, "_write", lambda folder, name, data: write(folder, name, data[:-1]))

    with pytest.raises(StoreError, match="damaged"):
        archivist.archive_all()

    assert (archivist.has(agent.id), seen(agent)) == (False, before)


def test_a_long_history_goes_in_several_parts_even_when_redis_is_full(fleet, rig, monkeypatch):
    archivist, _ = rig
    monkeypatch.setattr("squad.store.archive_chores._PART_BYTES", 1)
    _, agent, _ = settled(fleet)
    events = f"squad:events:{agent.id}"
    archivist.client.rpush(events, *archivist.client.lrange(events, 0, -1) * 400)
    before = seen(agent)

    archivist.client.config_set("maxmemory", 1)
    archivist.archive_all()
    assert agent.get() == before[0]
    archivist.client.config_set("maxmemory", 0)

    assert sum("-part-" in name for name in archivist.objects()) > 2
    assert seen(agent) == before


def test_workers_archive_fetch_for_other_clients_and_outlast_an_outage(fleet, folder):
    make_repo(fleet.workspace, {"a.txt": "a\n"})
    settings = {"SQUAD_ARCHIVE_URL": folder.as_uri(), "SQUAD_ARCHIVE_AFTER_SECONDS": "0.1"}
    fleet.model.script = [call("write_file", path="b.txt", content=LONG), LONG]
    worker, client = fleet.worker(**settings), fleet.redis.client
    squad, doomed = fleet.squad(), fleet.squad()
    agent = squad.start("Go", preset="anvil", isolation="worktree")
    doomed.start("Go").wait(30)
    report = agent.wait(30)

    def all_has_left():
        return not client.keys("squad:blobs:*") and not client.exists("squad:chores")

    def served_until():
        return int(client.hget("squad:archive", "served_until"))

    def has_passed(moment):
        return moment < client.time()[0] * 1000

    until(all_has_left)
    assert squad.subagents() == [report], "this client has no archive of its own"
    until(all_has_left)

    away = shutil.move(folder, folder.with_name("away"))
    with pytest.raises(StoreError, match=r"A worker could not bring .* is not this Redis's archive"):
        agent.get()
    doomed.delete()
    # However long the outage, it is not taken for a lack of workers.
    until(partial(has_passed, served_until()))
    assert "is not this Redis's archive" in " ".join(fleet.command("doctor").stdout.split())
    with pytest.raises(StoreError, match="A worker could not bring"):
        agent.get()
    shutil.move(away, folder)
    until(lambda: len(list(folder.glob("*/blobs"))) == 1)
    until(all_has_left)

    worker.kill()
    until(lambda: has_passed(served_until()))
    with pytest.raises(StoreError, match="Set SQUAD_ARCHIVE_URL here"):
        agent.transcript()
