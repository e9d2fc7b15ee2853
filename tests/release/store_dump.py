"""`python -m tests.release.store_dump` writes the fixture of the present format. Never rewrite a released one."""

import base64
import json
import socket
import tempfile
from pathlib import Path

from squad import Budget
from squad.store.scripts import FORMAT
from squad.testing import Fault, Hang, call
from tests.harness import Fleet, by_task, until
from tests.harness.repos import make_repo

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Sessions name their directory, so it has to exist on every machine.
DIRECTORY = "/"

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


def restore(client, path, edited=None):
    """Returns what the release that wrote it reported. `edited` stands in for the directory that sessions changed."""
    text = path.read_text()
    if edited:
        text = text.replace(_as_lua_spells("/workspace"), _as_lua_spells(edited))
    dump = json.loads(text, object_hook=lambda o: base64.b64decode(o["base64"]) if "base64" in o else o)
    for key, (kind, value) in dump["keys"].items():
        _WRITERS[kind](client, key, value)
    return dump["expected"]


def _fill(fleet):
    """Sessions in every state, left behind by a killed worker."""
    worker = fleet.worker()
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
    repo = make_repo(fleet.workspace, {"a.txt": "before\n"})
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
    worker.kill()
    squad.subagent(child).message("An unread message")
    squad.start("queued")
    return squad


def _add_checked_work(squad, repo):
    """A session of attempts, a fork of its winner, and a session with an attachment and edits to undo."""
    shared = {"preset": "anvil", "cwd": repo, "check": "grep fixed b.txt", "protect": ["a.txt"], "notify_parent": False}
    race = squad.start("checked", label="race", attempts=2, at_once=1, **shared)
    race.wait(30)
    race.fork(step=1, label="fork", notify_parent=False).wait(30)
    squad.start("checked", label="in place", files=[repo / "a.txt"], **shared).wait(30)


def main():
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder), SQUAD_SANDBOX="off") as fleet:
        squad, client = _fill(fleet), fleet.redis.client
        agents = [squad.subagent(report.id) for report in squad.subagents()]
        expected = {
            "reports": [agent.get().model_dump(mode="json", exclude={"note"}) for agent in agents],
            "transcripts": [agent.transcript() for agent in agents],
            "events": [[event.model_dump(mode="json") for event in agent.events(follow=False)] for agent in agents],
        }
        # Without Celery's keys, which are not the store's: the sweeper must do without them.
        kinds = {key: client.type(key).decode() for key in fleet.redis.all_keys() if ":celery:" not in key}
        keys = {key: [kind, _READERS[kind](client, key)] for key, kind in kinds.items()}
        text = json.dumps({"keys": keys, "expected": expected}, default=_as_json, indent=1, ensure_ascii=False)
    FIXTURES.mkdir(exist_ok=True)
    text = text.replace(f"{socket.gethostname()}-", "host-").replace(folder, "").replace(_as_lua_spells(folder), "")
    (FIXTURES / f"store-format-{FORMAT}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
