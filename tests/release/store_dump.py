"""`python -m tests.release.store_dump` writes the fixture of the present format. Never rewrite a released one."""

import base64
import json
import random
import socket
import tempfile
from pathlib import Path
from unittest.mock import patch

from squad import Budget
from squad.store.scripts import FORMAT
from squad.testing import Fault, Hang, call
from tests.harness import Fleet, by_task, until
from tests.harness.repos import make_repo

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Sessions name their directory, so it has to exist on every machine.
DIRECTORY = "/"
LINES = "".join(f"line {number}: é\n" for number in range(200))
NOISE = random.Random(0).randbytes(3000).hex()

_READERS = {
    "string": lambda client, key: client.get(key),
    "list": lambda client, key: client.lrange(key, 0, -1),
    "set": lambda client, key: sorted(client.smembers(key)),
    "zset": lambda client, key: client.zrange(key, 0, -1, withscores=True),
    "hash": lambda client, key: sorted(client.hgetall(key).items()),
}
_WRITERS = {
    "string": lambda client, key, value: client.set(key, value),
    "list": lambda client, key, value: client.rpush(key, *value),
    "set": lambda client, key, value: client.sadd(key, *value),
    "zset": lambda client, key, value: client.zadd(key, dict(value)),
    "hash": lambda client, key, value: client.hset(key, mapping=dict(value)),
}


def _as_json(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _as_lua_spells(path):
    """Redis's JSON escapes slashes, and the fixture's escapes that again."""
    return str(path).replace("/", r"\\/")


def restore(client, path, edited=None, archive=None):
    """Returns what the release that wrote it reported. `edited` stands in for the directory that sessions changed."""
    text = path.read_text()
    if edited:
        text = text.replace(_as_lua_spells("/workspace"), _as_lua_spells(edited))
    dump = json.loads(text, object_hook=lambda o: base64.b64decode(o["base64"]) if "base64" in o else o)
    for key, (kind, value) in dump["keys"].items():
        _WRITERS[kind](client, key, value)
    for name, content in dump["archive"].items() if archive else ():
        (archive / name).parent.mkdir(parents=True, exist_ok=True)
        (archive / name).write_bytes(base64.b64decode(content))
    return dump["expected"]


def _add_packed_work(fleet, repo, conversation):
    """Compressed messages, a handoff in pieces, and a lead whose child's patch is a chain. The steer is unread."""
    fleet.model.script = by_task(
        lead=[call("start_subagent", task="chained", preset="anvil"), "Waiting.", LINES],
        chained=[
            call("write_file", path="lines.txt", content=LINES),
            call("read_file", path="lines.txt"),
            call("write_file", path="a.txt", content="chained\n"),
            "Chained.",
        ],
    )
    squad = fleet.squad(cwd=repo, conversation=conversation, retention=1e10)
    # A reader does not know how large a piece is, so small ones can stand for them.
    with patch.multiple("squad.store.values", PIECE_BYTES=1024, _INLINE_BYTES=1024):
        squad.save_handoff("noise.txt", NOISE)
    metadata = {"conversation": conversation, "row": 1, "notes": LINES, "tags": ["é"]}
    squad.start("lead", preset="lead", isolation="worktree", metadata=metadata).wait(30)
    return _describe(squad)


def _add_unfinished_patch(fleet, repo):
    """It runs until its worker is killed."""
    fleet.model.script = [*(call("write_file", path=name, content=LINES) for name in ("one.txt", "two.txt")), Hang()]
    squad = fleet.squad(cwd=repo, conversation="midway", retention=1e10)
    squad.start("midway", preset="anvil", isolation="worktree")
    fleet.model.wait_for(lambda request: request.step == 2)
    return _describe(squad)


def _add_archived_work(fleet, repo, archive):
    expected = _add_packed_work(fleet, repo, "archived")
    archiver = fleet.worker(queues="none", SQUAD_ARCHIVE_URL=archive.as_uri(), SQUAD_ARCHIVE_AFTER_SECONDS="0.1")
    client = fleet.redis.client
    # The one chore that is left is for the session that still runs.
    until(lambda: not client.exists("squad:blobs:archived") and client.zcard("squad:chores") == 1)
    archiver.kill()
    return expected


def _fill(fleet, repo):
    """Sessions in every state, left behind by a killed worker."""
    fleet.model.script = by_task(
        done=[call("save_handoff", path="notes/a.md", content="Noted: é"), "Finished."],
        failed=[Fault(402, "No credit")],
        parent=[call("start_subagent", task="running", preset="anvil"), "Waiting."],
        running=[call("run_command", command="sleep 300")],
        cancelled=[Hang()],
        asking=[call("list_handoffs"), call("ask_user", question="Which?", options=["é"])],
        isolated=[call("write_file", path="a.txt", content="after\n"), '{"files": 1}'],
        checked=[call("write_file", path="b.txt", content="fixed\n"), "Fixed."],
    )
    squad = fleet.squad(cwd=DIRECTORY, conversation="fixture", retention=1e10)
    squad.start("done", key="first").wait(30)
    extras = {"inbox": "reviews", "metadata": {"row": 1}, "output": dict[str, int], "budget": Budget(requests=2)}
    squad.start("isolated", preset="anvil", cwd=repo, isolation="worktree", **extras).wait(30)
    list(squad.map(["done too"], key="batch"))
    squad.start("failed").wait(30)
    cancelled = squad.start("cancelled")
    cancelled.cancel()
    cancelled.wait(30)
    asking = squad.start("asking", asks=True, approve=["list_handoffs"], notify_parent=False)
    until(squad.asks)[0].approve(always=True)
    until(squad.asks)
    fleet.redis.client.zadd("squad:asks", {asking.id: 1e13})  # It must not expire as the fixture ages.
    _add_checked_work(squad, repo)
    parent = squad.start("parent", preset="lead")
    until(lambda: parent.get().status == "waiting")
    child = squad.subagents()[-1].id
    until(lambda: fleet.redis.client.hexists(f"squad:session:{child}", "begun"))
    fleet.workers[0].kill()
    squad.subagent(child).message("An unread message")
    squad.start("queued")
    ranked = fleet.squad(cwd=DIRECTORY, conversation="ranked", retention=1e10)
    for priority in ("low", "normal", "high"):
        ranked.start(priority, priority=priority, queue="ranked")
    return _describe(squad)


def _describe(squad):
    agents = [squad.subagent(report.id) for report in squad.subagents()]
    return {
        "reports": [agent.get().model_dump(mode="json", exclude={"note"}) for agent in agents],
        "transcripts": [agent.transcript() for agent in agents],
        "events": [[event.model_dump(mode="json") for event in agent.events(follow=False)] for agent in agents],
    }


def _add_checked_work(squad, repo):
    """A session of attempts, a fork of its winner, and a session with an attachment and edits to undo."""
    shared = {"preset": "anvil", "cwd": repo, "check": "grep fixed b.txt", "protect": ["a.txt"], "notify_parent": False}
    race = squad.start("checked", label="race", attempts=2, at_once=1, **shared)
    race.wait(30)
    race.fork(step=1, label="fork", notify_parent=False).wait(30)
    squad.start("checked", label="in place", files=[repo / "a.txt"], **shared).wait(30)


def main():
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder), SQUAD_SANDBOX="off") as fleet:
        client, archive = fleet.redis.client, Path(folder, "archive")
        repo = make_repo(fleet.workspace, {"a.txt": "before\n"})
        fleet.worker()
        expected = {"midway": _add_unfinished_patch(fleet, repo), "archived": _add_archived_work(fleet, repo, archive)}
        expected |= {"packed": _add_packed_work(fleet, repo, "packed")} | _fill(fleet, repo)
        files = sorted(path for path in archive.rglob("*") if path.is_file())
        objects = {str(path.relative_to(archive)): base64.b64encode(path.read_bytes()).decode() for path in files}
        # Without Celery's keys, which are not the store's: the sweeper must do without them.
        kinds = {key: client.type(key).decode() for key in fleet.redis.all_keys() if ":celery:" not in key}
        keys = {key: [kind, _READERS[kind](client, key)] for key, kind in kinds.items()}
        dump = {"keys": keys, "archive": objects, "expected": expected}
        text = json.dumps(dump, default=_as_json, indent=1, ensure_ascii=False)
    FIXTURES.mkdir(exist_ok=True)
    text = text.replace(f"{socket.gethostname()}-", "host-").replace(folder, "").replace(_as_lua_spells(folder), "")
    (FIXTURES / f"store-format-{FORMAT}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
