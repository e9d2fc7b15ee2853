"""The commands of docs/backups.md, run as they are written."""

import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from squad import NotFoundError, Squad, StoreError
from squad.config.settings import Settings
from squad.local.stack import LocalStack
from squad.testing import Gate, call
from tests.harness import Fleet, RedisServer, by_task, until
from tests.harness.repos import make_repo

PAGE = (Path(__file__).parents[2] / "docs/backups.md").read_text(encoding="utf-8")
BACK_UP_LOCAL, RESTORE_LOCAL, BACK_UP, RESTORE = (t.content for t in MarkdownIt().parse(PAGE) if t.type == "fence")

needs_programs = pytest.mark.skipif(
    not all(map(shutil.which, ("rclone", "redis-check-rdb"))), reason="needs rclone and Redis's own programs"
)


def shell(commands, environment, succeeds=True):
    """As when they are pasted in a terminal, where a line that fails does not stop the next."""
    path = {"PATH": f"{Path(sys.executable).parent}:{environment['PATH']}"}
    done = subprocess.run(["sh", "-c", commands], env=environment | path, capture_output=True, text=True, timeout=60)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def operator(fleet, tmp_path):
    """The environment for the page's commands, with the Redis user that it describes."""
    fleet.redis.client.config_set("repl-diskless-sync-delay", 0)
    fleet.redis.client.execute_command(*re.search("`(ACL SETUSER .*?)`", PAGE)[1].split())
    places = {name: str(tmp_path / name) for name in ("ARCHIVE", "BACKUP", "NEW_DATA", "NEW_ARCHIVE")}
    return fleet.environment | places | {"REDIS": f"redis://backup:PASSWORD@127.0.0.1:{fleet.redis.port}"}


def is_archived(client, agent):
    return client.hexists(f"squad:session:{agent.id}", "archived")


def contents(agent):
    return agent.get(), agent.transcript(), list(agent.events(follow=False))


@needs_programs
def test_a_live_fleet_goes_back_to_its_backup_and_unfinished_work_goes_on(fleet, operator, tmp_path, monkeypatch):
    client, gate, effects = fleet.redis.client, Gate(), fleet.workspace / "effects"
    monkeypatch.setenv("SQUAD_ARCHIVE_URL", archive := Path(operator["ARCHIVE"]).as_uri())
    fleet.model.script = by_task(
        done=["Done.", "Done again."],
        shared=[gate.then(call("run_command", command="echo sent >> effects")), "Sent."],
        isolated=[
            call("run_command", command="echo one >> a.txt"),
            gate.then(call("run_command", command="echo two >> a.txt")),
            "Edited.",
        ],
    )
    repo = make_repo(fleet.workspace, {"a.txt": "before\n"})
    worker = fleet.worker(SQUAD_ARCHIVE_URL=archive, SQUAD_ARCHIVE_AFTER_SECONDS="0.1")
    squad, doomed = fleet.squad(), fleet.squad()
    continued, deleted = squad.start("done"), doomed.start("done")
    continued.wait(30), deleted.wait(30)
    before = [contents(continued), contents(deleted)]
    shared = squad.start("shared", preset="anvil")
    isolated = squad.start("isolated", preset="anvil", isolation="worktree")
    queued = squad.start("done", queue="other")
    fleet.model.wait_for(lambda request: request.task == "isolated" and request.step == 1)
    until(lambda: is_archived(client, continued) and not client.exists(f"squad:blobs:{doomed.conversation}"))

    # Each copy of the archive is needed: a session arrives there before the snapshot, and others leave after it.
    lines = [line.removesuffix(" &&") for line in BACK_UP.splitlines()]
    shell(" && ".join(lines[:2]), operator)
    between = squad.start("done")
    until(lambda: is_archived(client, between))
    shell(lines[2], operator)
    doomed.delete()
    continued.message("More")
    assert continued.wait(30).text == "Done again."
    gate.open()
    later = squad.start("done")
    until(lambda: all(is_archived(client, agent) for agent in (continued, shared, isolated, later)))
    shell(" && ".join(lines[3:]), operator)
    worker.kill()
    fleet.redis.kill()

    shell(RESTORE, operator)
    with Fleet(tmp_path / "new", RedisServer(Path(operator["NEW_DATA"]))) as new:
        with pytest.raises(StoreError, match=r"lacks .* from a backup"):
            new.squad().subagent(deleted.id).transcript()
        monkeypatch.setenv("SQUAD_ARCHIVE_URL", archive := Path(operator["NEW_ARCHIVE"]).as_uri())
        squad = new.squad()
        assert [contents(squad.subagent(agent.id)) for agent in (continued, deleted)] == before
        assert squad.subagent(between.id).transcript()[-1]["content"] == "Done."
        with pytest.raises(NotFoundError):
            squad.subagent(later.id).get()
        unfinished = [squad.subagent(agent.id) for agent in (shared, isolated, queued)]
        assert [agent.get().status for agent in unfinished] == ["running", "running", "queued"]

        new.model.script = fleet.model.script
        new.worker(queues="default,other", SQUAD_ARCHIVE_URL=archive, SQUAD_ARCHIVE_AFTER_SECONDS="0.1")
        assert [agent.wait(30).text for agent in unfinished] == ["Sent.", "Edited.", "Done."]
        until(lambda: all(is_archived(new.redis.client, agent) for agent in unfinished))
        new.redis.kill()
        new.redis.start()
        assert unfinished[1].apply(cwd=repo) == ["a.txt"]
        assert ((repo / "a.txt").read_text(), effects.read_text()) == ("before\none\ntwo\n", "sent\nsent\n")


@needs_programs
def test_a_fleets_commands_stop_at_a_mistake_and_overwrite_nothing(fleet, operator, tmp_path):
    archive, backup, data = (Path(operator[name]) for name in ("ARCHIVE", "BACKUP", "NEW_DATA"))
    archive.mkdir()
    (archive / "object").write_text("Kept")
    for name, wrong in {"REDIS": operator["REDIS"].replace("PASSWORD", "wrong"), "ARCHIVE": f"{archive}-not"}.items():
        shell(BACK_UP, operator | {name: wrong, "BACKUP": str(tmp_path / f"wrong-{name}")}, succeeds=False)
    assert not list(tmp_path.glob("wrong-*/redis.rdb"))

    shell(BACK_UP, operator)
    made = files_in(backup)
    fleet.squad().start("Later")
    shell(BACK_UP, operator, succeeds=False)
    assert files_in(backup) == made

    shell(RESTORE, operator | {"NEW_DATA": str(fleet.redis.folder)}, succeeds=False)
    assert not Path(operator["NEW_ARCHIVE"]).exists()
    for content in (made[backup / "redis.rdb"][:-4], b"", b"Not a snapshot"):
        (backup / "redis.rdb").write_bytes(content)
        shell(RESTORE, operator, succeeds=False)
        assert not data.exists()


@pytest.fixture
def local(fleet, tmp_path, monkeypatch):
    """The environment of a user of local mode, which this process has too."""
    environment = fleet.environment | {"SQUAD_MODE": "local", "SQUAD_ARCHIVE_AFTER_SECONDS": "0.1"}
    environment["HOME"] = str(tmp_path)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    yield environment
    stack = LocalStack(Settings.load())
    stack.stop_workers()
    stack.stop_redis()


def test_local_mode_goes_back_to_its_backup(fleet, local, tmp_path):
    gate, home = Gate(), Path(local["SQUAD_HOME"])
    fleet.model.script = by_task(done=["Done."], slow=[gate.then("Late.")])
    with Squad(model=fleet.model.name, cwd=fleet.workspace) as squad:
        done, slow = squad.start("done"), squad.start("slow")
        until(lambda: squad.diagnostics().fleet.counters.get("archived_sessions"))
        shell(BACK_UP_LOCAL, local)
        gate.open()
        slow.wait(30)
        squad.delete()

    shell(RESTORE_LOCAL, local)

    with Squad() as squad:
        assert squad.subagent(done.id).transcript()[-1]["content"] == "Done."
        assert squad.subagent(slow.id).get().status == "running"
        assert squad.subagent(slow.id).wait(60).text == "Late."
    (backup,) = (tmp_path / "backups").iterdir()
    assert backup.stat().st_mode & 0o077 == 0
    assert not list(home.with_suffix(".old").rglob("dump.rdb"))


def refused(fleet, environment, *arguments, **settings):
    done = fleet.command(*arguments, **environment | settings)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    return done.stderr


def test_a_backup_that_cannot_be_made_says_why_and_leaves_nothing(fleet, local, tmp_path):
    refusal = partial(refused, fleet, local, "backup")
    home, folder = Path(local["SQUAD_HOME"]), tmp_path / "backups" / "new"
    assert "names a fleet" in refusal(folder, SQUAD_MODE="hub")
    assert "Nothing is stored" in refusal(folder)
    (home / "redis" / "dump.rdb").mkdir(parents=True)
    (tmp_path / "file").touch()
    assert "exists already" in refusal(tmp_path)
    assert "inside SQUAD_HOME" in refusal(home / "archive" / "copy")
    assert "Name a writable place" in refusal(tmp_path / "file" / "new")
    assert "could not write its snapshot" in refusal(folder)
    assert list(folder.parent.iterdir()) == []


def test_a_restore_refuses_a_home_in_use_and_a_backup_that_is_not_whole(fleet, local, tmp_path):
    home, backup, new = Path(local["SQUAD_HOME"]), tmp_path / "backup", tmp_path / "new"
    for name in ("redis", "archive"):
        (home / name).mkdir(parents=True)
    (home / "archive" / "object").write_text("Kept")
    made = fleet.command("backup", backup, **local | {"SQUAD_ARCHIVE_URL": (tmp_path / "elsewhere").as_uri()})
    assert "SQUAD_ARCHIVE_URL names is not in it" in made.stderr

    assert "is not empty" in refused(fleet, local, "restore", backup)
    refusal = partial(refused, fleet, local, "restore", SQUAD_HOME=str(new))
    assert "names a fleet" in refusal(backup, SQUAD_MODE="hub")
    for wrong in (home, backup / "redis.rdb"):
        assert "that `squad backup` made" in refusal(wrong)
    for path, content in files_in(backup).items():
        path.write_bytes(content[:-1])
        assert path.name in refusal(backup)
        path.write_bytes(content)
    (backup / "archive" / "object").unlink()
    assert "object is missing" in refusal(backup)
    assert not new.exists()
