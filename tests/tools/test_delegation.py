"""Agents that start agents, and outside parents that use the same tools."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from squad.testing import Fault, Gate, Hang, call
from tests.harness import by_task, until


def steers_in(messages):
    return [m["content"] for m in messages if m["role"] == "user" and m["content"].startswith("Sub-agent")]


def first_child(request):
    return json.loads(request.results[0])["sessionId"]


def test_a_tree_finishes_on_one_slot(fleet):
    fleet.worker(concurrency=1)
    fleet.model.script = by_task(
        root=[[call("start_subagent", task="branch", preset="lead")] * 2, "Root is done."],
        branch=[[call("start_subagent", task="leaf")] * 2, "Branch is done."],
        leaf=["Leaf is done."],
    )
    squad = fleet.squad()

    root = squad.start("root", preset="lead")

    assert root.wait(60).text == "Root is done."
    assert [report.status for report in squad.subagents()] == ["completed"] * 7
    assert len(steers_in(root.transcript())) == 2
    assert [steer.session_id for steer in squad.steers()] == [root.id]
    assert len({event.session_id for event in root.events(descendants=True)}) == 7
    assert len({event.session_id for event in squad.subagent(squad.subagents()[1].id).events(descendants=True)}) == 3


def test_a_parent_waits_without_calls_and_is_woken_by_the_steer(squad, model):
    gate = Gate()
    model.script = by_task(
        parent=[call("start_subagent", task="child", label="scout"), "Waiting.", "Heard."],
        child=[gate.then("Found it.")],
    )
    parent = squad.start("parent", preset="lead", max_iterations=2)
    until(lambda: parent.get().status == "waiting")
    assert parent.get().usage.requests == 2

    gate.open()

    assert parent.wait(30).text == "Heard."
    child = squad.subagents()[1]
    (steer,) = steers_in(parent.transcript())
    assert re.fullmatch(rf'Sub-agent "scout" completed \(\d+s\)\.\n\nFound it\.\n\nSession ID: {child.id}', steer)
    assert child.parent == parent.id


def test_a_silent_child_holds_its_parent_and_then_lets_it_complete_without_a_call(squad, model):
    gate = Gate()
    model.script = by_task(
        parent=[call("start_subagent", task="child", notifyParent=False), "My answer."], child=[gate.then("Unheard.")]
    )
    parent = squad.start("parent", preset="lead")
    until(lambda: parent.get().status == "waiting")

    gate.open()

    report = parent.wait(30)
    assert (report.status, report.text, report.usage.requests) == ("completed", "My answer.", 2)


def test_a_parent_follows_up_with_its_child(squad, model):
    def parent(request):
        heard = steers_in(request.messages)
        if not request.results:
            return call("start_subagent", task="child")
        if len(heard) == 1 and len(request.results) == 1:
            return call("message_subagent", sessionId=first_child(request), prompt="more")
        return f"Heard {len(heard)}."

    model.script = by_task(parent=[parent], child=["One.", "Two."])

    assert squad.start("parent", preset="lead").wait(30).text == "Heard 2."


def test_a_failed_child_is_reported_and_its_sibling_goes_on(squad, model):
    model.script = by_task(
        parent=[[call("start_subagent", task="bad", label="bad"), call("start_subagent", task="good")], "Noted."],
        bad=[Fault(402, "Out of credit")],
        good=["Fine."],
    )
    parent = squad.start("parent", preset="lead")

    assert parent.wait(30).status == "completed"
    assert [report.status for report in squad.subagents()[1:]] == ["failed", "completed"]
    assert any('"bad" failed' in steer and "Out of credit" in steer for steer in steers_in(parent.transcript()))


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_any_ending_but_completed_cancels_the_descendants_first(squad, model, ending):
    gate = Gate()
    model.script = by_task(
        root=[call("start_subagent", task="branch", preset="lead"), gate.then(Fault(400))],
        branch=[call("start_subagent", task="leaf"), "Waiting."],
        leaf=[Hang()],
    )
    root = squad.start("root", preset="lead")
    model.wait_for(lambda request: request.task == "leaf")

    root.cancel() if ending == "cancelled" else gate.open()

    root.wait(30)
    assert [report.status for report in squad.subagents()] == [ending, "cancelled", "cancelled"]


def test_delegation_stops_at_depth_three(squad, model):
    model.script = by_task(dig=[call("start_subagent", task="dig", preset="lead"), "Done."])

    squad.start("dig", preset="lead").wait(30)

    assert len(squad.subagents()) == 4
    assert "depth of 3" in squad.subagent(squad.subagents()[3].id).transcript()[2]["content"]


def test_a_tree_stops_at_a_hundred_subagents(fleet):
    fleet.worker()
    (fleet.workspace / ".squad/agents").mkdir(parents=True)
    (fleet.workspace / ".squad/agents/idle.md").write_text("---\nqueue: nobody\n---\nWait.")
    fleet.model.script = [[call("start_subagent", task="x", preset="idle")] * 101, "Done."]
    squad = fleet.squad()
    squad.start("Go", preset="lead")

    results = fleet.model.wait_for(lambda request: request.step == 1).results

    assert len(squad.subagents()) == 101
    assert "limit of 100 subagents" in results[100]


def test_a_model_cannot_leave_its_directory_or_its_own_children(hub, squad, model):
    (hub.workspace / "link").symlink_to(hub.workspace.parent)
    (hub.workspace / "sub").mkdir()
    model.script = by_task(other=["Done."])
    sibling, stranger = squad.start("other"), hub.squad().start("other")
    calls = [
        call("start_subagent", task="other", workingDirectory="link"),
        call("message_subagent", sessionId=sibling.id, prompt="x"),
        call("cancel_subagent", sessionId=stranger.id),
        call("get_subagent", sessionId=stranger.id),
        call("start_subagent", task="other inside", workingDirectory="sub"),
    ]
    model.script = by_task(other=["Done."], parent=[calls, "Done."])

    squad.start("parent", preset="lead").wait(30)

    outside, not_mine, unseen, unknown, _ = model.wait_for(lambda request: request.results).results
    assert ("is outside" in outside, "did not start" in not_mine, "no session" in unseen) == (True, True, True)
    assert json.loads(unknown)["status"] == "unknown"
    assert str(hub.workspace / "sub") in model.wait_for(lambda request: request.task == "other inside").system


@pytest.mark.parametrize(
    ("pin", "expected"),
    [(None, ["openai/mine", "openai/agents", "openai/presets"]), ("openai/pin", ["openai/mine", *["openai/pin"] * 2])],
)
def test_model_precedence(hub, model, pin, expected):
    (hub.workspace / ".squad/agents").mkdir(parents=True)
    (hub.workspace / ".squad/agents/own.md").write_text("---\nmodelId: openai/presets\n---\nWork.")
    starts = [
        call("start_subagent", task="child", preset="own", modelId="openai/agents"),
        call("start_subagent", task="child", preset="own"),
    ]
    model.script = by_task(parent=[starts, "Done."], child=["Done."])
    squad = hub.squad(model=pin)

    squad.start("parent", preset="lead", model="openai/mine").wait(30)

    assert [report.model for report in squad.subagents()] == expected


def test_a_steer_is_kept_until_the_loop_moves_past_it(hub, squad, model):
    model.script = lambda request: request.task
    squad.start("first").wait(30)
    squad.start("silent", notify_parent=False)
    squad.start("second")

    interrupted = next(iter(squad.steers()))
    again = list(hub.squad(conversation=squad.conversation).steers(timeout=30))

    assert [steer.report.text for steer in again] == ["first", "second"]
    assert again[0].id == interrupted.id
    assert list(squad.steers()) == []


def test_a_long_answer_is_cut_in_the_steer_and_paged_by_get_subagent(squad, model):
    answer = 'é"\n' * 20_000
    model.script = [answer]
    agent = squad.start("Go")

    (steer,) = squad.steers(timeout=30)

    assert steer.text.split("\n\n", 1)[1].startswith(answer[:16_000] + "\n[Cut at 16000 characters.")
    pages = [squad.tools().call("get_subagent", {"sessionId": agent.id})]
    while "nextOffset" in pages[-1]:
        pages.append(squad.tools().call("get_subagent", {"sessionId": agent.id, "offset": pages[-1]["nextOffset"]}))
    assert "".join(page["text"] for page in pages) == answer == steer.report.text
    assert max(len(json.dumps(page, ensure_ascii=False)) for page in pages) <= 48_000


def test_an_outside_parent_uses_every_tool(squad, model):
    model.script = by_task(answer=[call("read_handoff", path="a.md"), lambda r: r.last, "Again."], hang=[Hang()])
    tools, used = squad.tools(), set()

    def use(name, /, **arguments):
        used.add(name)
        return tools.call(name, json.dumps(arguments))

    assert "phantom" in [agent["name"] for agent in use("list_agent_presets")["agents"]]
    assert len(use("list_skills")["skills"]) == 7
    assert use("get_skill", name="debugging")["instructions"] == squad.skill("debugging").instructions
    assert use("save_handoff", path="a.md", content="the secret") == {"path": "a.md", "handoffPath": "a.md"}
    assert use("read_handoff", path="a.md")["content"] == "the secret"
    assert use("list_handoffs") == {"handoffs": ["a.md"]}
    started = use("start_subagent", task="answer", label="reader")
    assert (started["status"], started["preset"], "write_file" in started["tools"]) == ("started", "phantom", False)
    assert "the secret" in use("wait_subagents")["steers"][0]["text"]
    use("message_subagent", sessionId=started["sessionId"], prompt="more")
    assert [steer["text"].split("\n\n")[1] for steer in use("wait_subagents")["steers"]] == ["Again."]
    assert use("get_subagent", sessionId=started["sessionId"])["finishReason"] == "completed"
    hanging = use("start_subagent", task="hang")["sessionId"]
    assert use("wait_subagents", timeoutSeconds=0) == {"steers": [], "running": 1}
    use("cancel_subagent", sessionId=hanging)
    assert use("wait_subagents")["steers"][0]["status"] == "cancelled"
    assert [row["status"] for row in use("list_subagents")["subagents"]] == ["completed", "cancelled"]
    assert "colour" in use("start_subagent", task="x", colour="red")["error"]
    assert "git init" in use("apply_changes", sessionId=hanging)["error"]
    assert used == {schema["function"]["name"] for schema in tools.schemas}
    assert len(used) == 13


def test_waits_at_once_share_the_steers_out(squad, model):
    gate = Gate()
    model.script = [gate.then("Done.")]
    tools, agent = squad.tools(), squad.start("Go")
    with ThreadPoolExecutor(3) as pool:
        waits = [pool.submit(tools.call, "wait_subagents") for _ in range(3)]
        until(lambda: model.requests and all(wait.running() for wait in waits))
        gate.open()
        results = [wait.result() for wait in waits]

    assert [steer["sessionId"] for result in results for steer in result["steers"]] == [agent.id]
    assert [result["running"] for result in results] == [0, 0, 0]
