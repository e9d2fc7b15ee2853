"""Approvals and questions, from a model's call to a person's answer and back."""

import asyncio
import pickle
import shutil

import pytest

from squad import AsyncSquad, ConflictError, InvalidInputError, NotFoundError
from squad.testing import call
from tests.harness import by_task, until
from tests.harness.repos import make_repo
from tests.workers.extensions import helpers as extensions
from tests.workers.sandbox.test_proxy import ADDRESS, CURL, serving

APPEND = call("run_command", command="echo ran >> log.txt")
GUARDED = {"preset": "anvil", "asks": True, "approve": ["run_command"]}


def echo(request):
    return "\n".join(request.results)


def next_ask(squad):
    (ask,) = until(squad.asks)
    return ask


def runs(fleet):
    log = fleet.workspace / "log.txt"
    return log.read_text().count("ran") if log.exists() else 0


def needs_a_sandbox(squad):
    if not squad.workers()[0].sandbox:
        pytest.skip("There is no sandbox here")


def test_an_approved_call_runs_and_the_first_answer_wins(hub, model, squad):
    model.script = by_task(go=[APPEND, "Done."])
    agent = squad.start("go", **GUARDED)
    ask, report = next_ask(squad), agent.get()

    assert (report.status, report.asks, runs(hub)) == ("waiting", [ask], 0)
    assert (ask.session_id, ask.kind, ask.tool) == (agent.id, "approval", "run_command")
    assert (ask.arguments, ask.directory) == ({"command": "echo ran >> log.txt"}, str(hub.workspace))
    assert pickle.loads(pickle.dumps(report.asks)) == [ask]
    with pytest.raises(InvalidInputError, match="Approve it or deny it"):
        ask.answer("yes")
    for unknown in ("nonsense", f"{agent.id}-2", f"{agent.id}-0"):
        with pytest.raises(NotFoundError):
            squad.approve(unknown)
    report.asks[0].approve()
    with pytest.raises(ConflictError):
        ask.deny("No")

    assert (agent.wait(30).status, runs(hub), squad.asks()) == ("completed", 1, [])
    asked, answered = (event for event in agent.events() if event.type in ("ask", "answer"))
    assert (asked.ask_id, answered.ask_id, answered.outcome) == (ask.id, ask.id, "approved")


def test_an_approval_covers_one_call_and_always_covers_the_same_request(hub, model, squad):
    other = call("run_command", command="echo ran >> log.txt # Another")
    model.script = by_task(go=[[APPEND, APPEND], APPEND, other, echo])
    agent = squad.start("go", **GUARDED)

    next_ask(squad).approve()
    second = next_ask(squad)
    assert runs(hub) == 1
    second.approve(always=True)
    third = next_ask(squad)
    assert (runs(hub), "Another" in third.arguments["command"]) == (3, True)
    third.deny("Enough of that.")

    assert "The person denied it" in agent.wait(30).text
    assert ("Enough of that." in agent.get().text, runs(hub)) == (True, 3)


def test_always_in_an_isolated_checkout_does_not_cover_the_real_directory(hub, model, squad):
    make_repo(hub.workspace, {"a.txt": "a"})
    (folder := hub.workspace / ".squad/agents").mkdir(parents=True)
    (folder / "boss.md").write_text("---\ntools: run, delegate\n---\nWork.")
    start = call("start_subagent", task="child", preset="anvil", isolation="worktree")
    model.script = by_task(go=[start, "Waiting.", APPEND, "Done."], child=[APPEND, "Done."])
    agent = squad.start("go", **GUARDED | {"preset": "boss"})

    isolated = next_ask(squad)
    isolated.approve(always=True)

    assert (isolated.directory, next_ask(squad).session_id, runs(hub)) == (None, agent.id, 0)


def test_a_guarded_read_does_not_start_beside_a_free_one(hub, model, squad):
    (hub.workspace / "a.txt").write_text("private words")
    model.script = by_task(go=[[call("list_files"), call("read_file", path="a.txt")], echo])
    agent = squad.start("go", asks=True, approve=["Read"])

    next_ask(squad).deny()

    assert "a.txt" in agent.wait(30).text
    assert "private words" not in agent.get().text


def test_a_question_is_answered_through_the_async_client(hub, model, squad):
    model.script = by_task(go=[call("ask_user", question="Which one?", options=["é", "b"]), echo])
    agent = squad.start("go", asks=True)
    ask = next_ask(squad)
    assert (ask.kind, ask.text, ask.options) == ("question", "Which one?", ["é", "b"])
    with pytest.raises(InvalidInputError, match="Answer it or deny it"):
        ask.approve()
    with pytest.raises(InvalidInputError, match="over the limit"):
        ask.answer("x" * 40_001)

    async def answer():
        async with AsyncSquad(hub.redis.url) as stranger:
            assert (await stranger.asks(), await stranger.asks(everywhere=True)) == ([], [ask])
            await (await (await stranger.subagent(agent.id)).get()).asks[0].answer("Neither: ç")

    asyncio.run(answer())
    assert agent.wait(30).text == "Neither: ç"
    assert "Nobody can answer" not in model.requests[0].system


def test_without_asks_nothing_waits_for_a_person(hub, model, squad):
    model.script = by_task(go=[APPEND, echo])

    agent = squad.start("go", preset="anvil", approve=["run_command", "run_comand"])

    assert ("nobody can give it" in agent.wait(30).text, runs(hub)) == (True, 0)
    assert ("ask_user" in model.requests[0].tools, "Nobody can answer" in model.requests[0].system) == (False, True)
    assert ["run_comand" in event.text for event in agent.events() if getattr(event, "kind", "") == "approve"] == [True]
    with pytest.raises(InvalidInputError, match="not a tool's name"):
        squad.start("go", approve=["Bash(git push:*)"])


def test_a_message_waits_for_the_answer_and_cancel_closes_the_ask(hub, model, squad):
    model.script = by_task(go=[APPEND, "Done."])
    agent = squad.start("go", **GUARDED)
    ask = next_ask(squad)

    agent.message("Yes, I approve.")
    assert (agent.get().status, squad.asks()) == ("waiting", [ask])
    agent.cancel()

    assert (agent.wait(30).status, squad.asks(), runs(hub)) == ("cancelled", [], 0)
    with pytest.raises(ConflictError):
        ask.approve()


def test_only_the_approved_command_leaves_the_sandbox(hub, model, squad, tmp_path):
    needs_a_sandbox(squad)
    outside = tmp_path / "outside.txt"
    wider = call("run_command", command=f"echo one >> {outside}", unsandboxed=True, reason="It is outside.")
    model.script = by_task(go=[wider, call("run_command", command=f"echo two >> {outside}"), "Done."])
    agent = squad.start("go", preset="anvil", asks=True)
    ask = next_ask(squad)
    assert ("outside the sandbox" in ask.text, outside.exists()) == (True, False)

    ask.approve()

    assert (agent.wait(30).status, outside.read_text()) == ("completed", "one\n")


def test_hosts_are_checked_before_a_person_is_asked(hub, model, squad):
    needs_a_sandbox(squad)
    hosts = ["a..test", "a.test:99999", "*.test", "A.test:8443"]
    model.script = by_task(go=[[call("run_command", command="echo ran", hosts=[host]) for host in hosts], echo])
    agent = squad.start("go", preset="anvil", asks=True)
    ask = next_ask(squad)
    assert ask.text.endswith("let it reach a.test:8443.")

    ask.approve()

    assert (agent.wait(30).text.count("Bad arguments"), agent.get().text.split()[-1]) == (3, "ran")


def test_a_preset_without_the_network_cannot_ask_for_it(hub, model, squad):
    needs_a_sandbox(squad)
    (folder := hub.workspace / ".cline/agents").mkdir(parents=True)
    (folder / "offline.md").write_text("---\nname: offline\nnetwork: false\napprove: write_file\n---\nWork.")
    wishes = [call("run_command", command="true", **wish) for wish in ({"unsandboxed": True}, {"hosts": ["a.test"]})]
    model.script = by_task(go=[wishes, call("write_file", path="a", content="b"), echo])
    agent = squad.start("go", preset="offline", asks=True)

    ask = next_ask(squad)
    assert ask.tool == "write_file"
    ask.approve()

    assert agent.wait(30).text.count("even with approval") == 2


def test_a_grandchilds_ask_outlasts_its_worker_and_redis_and_stops_every_clock(fleet):
    def start(task, preset):
        return [call("start_subagent", task=task, preset=preset), "Waiting."]

    fleet.model.script = by_task(top=start("middle", "lead"), middle=start("leaf", "anvil"), leaf=[APPEND, "Done."])
    worker, squad = fleet.worker(concurrency=1), fleet.squad()
    top = squad.start("top", **GUARDED | {"preset": "lead", "timeout": 600})
    ask = next_ask(squad)
    until(lambda: [report.status for report in squad.subagents()] == ["waiting"] * 3)
    assert (top.get().asks, fleet.redis.client.exists("squad:deadlines", "squad:leases")) == ([ask], 0)

    worker.kill()
    fleet.redis.kill()
    fleet.redis.start()
    ask.approve()
    assert fleet.redis.client.zrange("squad:deadlines", 0, -1) == [top.id.encode()]
    fleet.worker()

    assert (top.wait(60).status, runs(fleet)) == ("completed", 1)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_host_that_a_grandchild_asked_for_is_reached_once_by_another_worker(fleet):
    def start(task, preset):
        return [call("start_subagent", task=task, preset=preset), "Waiting."]

    (fleet.folder / "page").write_text("hello")
    worker, squad = fleet.worker(SQUAD_FETCH_ALLOW=ADDRESS), fleet.squad()
    needs_a_sandbox(squad)
    with serving(fleet.folder) as site:
        fetch = {"command": f"{CURL} -f {site.url}/page"}
        leaf = [call("run_command", **fetch, hosts=hosts) for hosts in ([], [site.place], [])]
        fleet.model.script = by_task(top=start("middle", "lead"), middle=start("leaf", "anvil"), leaf=[*leaf, "Done."])
        top = squad.start("top", preset="lead", asks=True)
        ask = next_ask(squad)
        assert (ask.text, site.requests) == (f"Run a command in the sandbox, and let it reach {site.place}.", [])

        worker.kill()
        ask.approve()
        fleet.worker(SQUAD_FETCH_ALLOW=ADDRESS)

        assert (top.wait(60).status, len(site.requests)) == ("completed", 1)
    last = fleet.model.wait_for(lambda request: request.task == "leaf" and request.step == 3)
    before, approved, after = last.results
    assert approved == "hello"
    assert all(f"refused a connection to {site.place}" in result for result in (before, after))
    assert "name the hosts in run_command's `hosts`" in last.system


def test_a_worker_without_a_sandbox_asks_again_but_keeps_a_denial_and_guards_its_own_tools(fleet):
    extensions.write_servers(fleet.folder, s=extensions.SERVER)
    extensions.write_preset(fleet.workspace, "run, variable, mcp__s")
    own = [call("variable", name="X"), call("mcp__s__variable", name="X")]
    fleet.model.script = by_task(yes=[APPEND, "Done."], no=[APPEND, echo], own=[own, echo])
    worker, squad = fleet.worker(), fleet.squad()
    needs_a_sandbox(squad)
    yes, no = (squad.start(task, **GUARDED) for task in ("yes", "no"))
    until(lambda: len(squad.asks()) == 2)

    worker.kill()
    yes.get().asks[0].approve()
    no.get().asks[0].deny()
    extensions.worker(fleet, SQUAD_SANDBOX="off", SQUAD_TOOLS=extensions.TOOLS, SQUAD_MCP_CONFIG="mcp.json")

    assert "The person denied it" in no.wait(30).text
    assert ("has no sandbox" in next_ask(squad).text, runs(fleet)) == (True, 0)
    yes.cancel()

    agent = squad.start("own", preset="own", asks=True, approve=["variable", "mcp__s"])
    next_ask(squad).deny()
    ask = next_ask(squad)
    assert (ask.tool, ask.arguments) == ("mcp__s__variable", {"name": "X"})
    ask.approve()
    denied, approved = agent.wait(30).text.split("\n")
    assert ("The person denied it" in denied, approved) == (True, "unset")


def test_an_approved_call_is_not_repeated_after_a_crash(fleet):
    fleet.model.script = by_task(go=[call("run_command", command="echo ran >> log.txt; sleep 300"), echo])
    worker, squad = fleet.worker(), fleet.squad()
    agent = squad.start("go", **GUARDED)
    next_ask(squad).approve(always=True)
    until(lambda: runs(fleet))

    worker.kill()
    fleet.worker()

    assert ("outcome is unknown" in agent.wait(60).text, runs(fleet)) == (True, 1)


def test_the_operators_settings_and_an_answer_on_a_worker_without_them(fleet):
    settings = {"SQUAD_APPROVE": "run", "SQUAD_SANDBOX_FORBID": "unsandboxed,hosts", "SQUAD_ASK_EXPIRY_SECONDS": "500"}
    wishes = [call("run_command", command="true", **wish) for wish in ({"unsandboxed": True}, {"hosts": ["a.test"]})]
    fleet.model.script = by_task(go=[wishes, APPEND, echo])
    worker, squad, client = fleet.worker(**settings), fleet.squad(), fleet.redis.client
    needs_a_sandbox(squad)
    agent = squad.start("go", preset="anvil", asks=True)
    ask = next_ask(squad)
    assert 400 < client.zscore("squad:asks", agent.id) / 1000 - client.time()[0] <= 501

    worker.kill()
    client.zadd("squad:asks", {agent.id: 0})
    with pytest.raises(ConflictError):
        ask.approve()
    fleet.worker()

    text = agent.wait(60).text
    assert (text.count("operator lets no command"), "Nobody approved it in time" in text, runs(fleet)) == (2, True, 0)
