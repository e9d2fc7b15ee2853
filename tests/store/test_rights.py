"""A Redis user who lacks a right changes nothing, and is told which."""

import json
import re
from importlib.resources import files

import pytest

from squad import SettingsError, Squad
from squad.monitoring import redis_checks
from squad.store.rights import EVERYONES, READING_SCRIPTS
from tests.harness import Fleet

ALL = "~* &* +@all"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("rights")) as fleet:
        yield fleet


def user(fleet, rules):
    fleet.redis.client.execute_command("ACL", "SETUSER", "limited", "reset", "on", ">secret", *rules.split())
    return fleet.redis.url.replace("//", "//limited:secret@")


@pytest.mark.parametrize(
    ("rules", "missing"),
    [
        ("~* resetchannels +@all", "&*"),
        ("~* &squad:on-events:* +@all", "&*"),
        ("~squad:session:* ~squad:format &* +@all", "~squad:*"),
        (f"{ALL} -publish", "+publish"),
        (f"{ALL} -zadd -sadd", "+sadd +zadd"),
        (f"{ALL} -multi", "+@transaction"),
    ],
)
def test_a_missing_right_is_named_before_anything_is_written(fleet, rules, missing):
    before = fleet.redis.all_keys()
    with Squad(user(fleet, rules), cwd=fleet.workspace) as squad:
        with pytest.raises(SettingsError, match=re.escape(f"`{missing}`")):
            squad.save_handoff("a.md", "A")
        with pytest.raises(SettingsError):
            squad.start("Go")
        assert fleet.redis.all_keys() == before
        assert squad.diagnostics().missing_rights == missing.split()

        fleet.redis.client.execute_command("ACL", "SETUSER", "limited", *missing.split())
        squad.start("Go", queue="unserved")


def test_the_doctor_and_a_worker_name_it_too(fleet):
    url = user(fleet, "~* resetchannels +@all")
    findings = json.loads(fleet.command("doctor", "--json", SQUAD_REDIS_URL=url).stdout)["findings"]
    [rights] = [finding for finding in findings if finding["check"] == "rights"]
    assert (rights["status"], "ACL SETUSER NAME &*" in rights["remedy"]) == ("problem", True)

    worker = fleet.worker(wait=False, SQUAD_REDIS_URL=url)
    assert (worker.wait(), "`&*`" in worker.log.read_text()) == (2, True)


def test_the_rights_that_are_checked_are_enough_to_run_a_session(fleet):
    commands = " ".join(f"+{command[0]}" for command in EVERYONES)
    url = user(fleet, f"~squad:* &* +@transaction {commands} +brpop +psubscribe")
    fleet.model.script = ["Done."]
    worker = fleet.worker(SQUAD_REDIS_URL=url)
    with Squad(url, cwd=fleet.workspace, model=fleet.model.name) as squad:
        assert squad.start("Go").wait(30).text == "Done."
    worker.kill()


def test_a_user_who_may_only_read_still_can(fleet):
    agent = fleet.squad().start("Go", queue="unserved")
    with Squad(user(fleet, "~* +@read +@scripting +@connection +time")) as squad:
        seen = squad.subagent(agent.id)
        assert (seen.get().task, squad.sessions().reports[0].id) == ("Go", agent.id)
        assert (seen.transcript(), next(seen.events(follow=False)).type) == (agent.transcript(), "created")
        assert (squad.asks(everywhere=True), seen.diff(), squad.usage()) == ([], "", fleet.squad().usage())


def test_every_command_of_every_script_is_checked():
    folder = files("squad.store") / "lua"
    called = {file.stem: set(re.findall(r"call[(,] ?'([A-Z]+)'", file.read_text())) for file in folder.rglob("*.lua")}
    called["archive_blobs"].remove("HRANDFIELD")  # Only an archive needs it, and it comes before any change.
    # The scripts do without these.
    called["turns"].remove("RENAMENX")
    called["values"].remove("MEMORY")
    assert set().union(*called.values()) <= {command[0] for command in EVERYONES}
    writes = re.compile("SET|ADD|REM$|DEL|PUSH|POP|INCR|MOVE|PUBLISH")
    assert [name for name in READING_SCRIPTS if any(map(writes.search, called[name]))] == []


def test_a_managed_redis_with_a_replica_is_not_told_to_change_what_it_cannot():
    replicated = redis_checks.persistence({"aof_enabled": 0, "connected_slaves": 1})
    assert (replicated.status, "appendonly" in replicated.remedy) == ("warning", False)
    assert "add a replica" in redis_checks.persistence({"aof_enabled": 0}).remedy
