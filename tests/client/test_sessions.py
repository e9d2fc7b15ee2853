"""One session's life, through the Python client."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from squad import InvalidInputError, NoRouteError, NotFoundError, SettingsError, Squad, StoreUnavailableError
from squad.core.limits import MIB
from squad.testing import Call, Gate, Hang, Reply, call
from tests.harness import free_port


def test_an_agent_reads_and_changes_real_files(hub, squad, model):
    (hub.workspace / "app.py").write_text("port = 80\n")
    model.script = [
        call("read_file", path="app.py"),
        call("edit_file", path="app.py", old_text="80", new_text="8080"),
        call("run_command", command="cat app.py"),
        "Changed the port.",
    ]

    report = squad.start("Change the port", preset="anvil", label="porter").wait(30)

    assert (report.status, report.finish_reason, report.text) == ("completed", "completed", "Changed the port.")
    assert (report.label, report.preset, report.model) == ("porter", "anvil", "openai/scripted")
    assert (report.task, report.conversation, report.parent) == ("Change the port", squad.conversation, None)
    assert report.created_at <= report.started_at <= report.finished_at
    assert (hub.workspace / "app.py").read_text() == "port = 8080\n"
    assert "port = 8080" in model.requests[-1].last


def test_usage_adds_up_and_an_unknown_cost_is_none(squad, model):
    step = Reply(calls=[call("list_skills")], input_tokens=1000, output_tokens=100)
    model.script = [step, Reply("Done.", input_tokens=2000, output_tokens=200)]

    priced = squad.start("Go", model="openai/gpt-4o-mini").wait(30).usage
    unpriced = squad.start("Go").wait(30).usage

    assert (priced.requests, priced.input_tokens, priced.output_tokens, priced.tokens) == (2, 3000, 300, 3300)
    assert priced.cost == pytest.approx(3000 * 0.15e-6 + 300 * 0.6e-6)
    assert unpriced.cost is None


def test_the_prompt_holds_the_preset_instructions_directory_and_agents_md(hub, squad, model):
    (hub.workspace / "AGENTS.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\nAlways.\r\n")
    model.script = ["Done."]

    squad.start("Go", instructions="Answer in French.").wait(30)
    hub.squad(project_files=False).start("Go").wait(30)

    trusting, wary = (request.system for request in model.requests)
    assert trusting.index("You are phantom") < trusting.index("Answer in French.") < trusting.index(str(hub.workspace))
    assert "\n\nUse tabs.\nAlways.\n\n" in trusting
    assert "Use tabs" not in wary


def test_editing_a_preset_changes_new_sessions_only(hub, squad, model):
    preset = hub.workspace / ".squad/agents/poet.md"
    preset.parent.mkdir(parents=True)
    preset.write_text("---\ntools: []\n---\nRhyme.")
    model.script = lambda request: request.system.split()[0]
    old = squad.start("Go", preset="poet")
    old.wait(30)

    preset.write_text("---\ntools: []\n---\nAlliterate.")
    old.message("Again")

    assert old.wait(30).text == "Rhyme."
    assert squad.start("Go", preset="poet").wait(30).text == "Alliterate."


@pytest.mark.parametrize(
    ("bad_call", "hint"),
    [
        (call("write_file", path="a", content="b"), "you have no tool 'write_file'"),
        (call("start_subagent", task="x"), "you have no tool 'start_subagent'"),
        (call("read_file", file="a"), "It takes: path"),
        (Call("read_file", '{"path": '), "not valid JSON"),
        (call("read_file", path="../secret"), "outside"),
        (call("read_handoff", path="missing.md"), "no handoff"),
        (call("get_skill", name="juggling"), "code-review"),
    ],
)
def test_a_bad_call_goes_back_to_the_model(hub, squad, model, bad_call, hint):
    model.script = [bad_call, "I see."]

    assert squad.start("Go").wait(30).status == "completed"
    assert model.requests[-1].last.startswith("Error: ")
    assert hint in model.requests[-1].last
    assert not list(hub.workspace.iterdir())


def test_messages_reach_a_running_session_once_and_in_order(squad, model):
    gate = Gate()
    model.script = [gate.then("First answer."), "Second answer."]
    agent = squad.start("Task")
    model.wait_for(lambda request: True)

    agent.message("one")
    agent.message("two")
    gate.open()

    assert agent.wait(30).text == "Second answer."
    assert [message["content"] for message in agent.transcript()] == [
        "Task",
        "First answer.",
        "one",
        "two",
        "Second answer.",
    ]
    assert len(list(squad.steers())) == 1


def test_a_message_to_a_settled_session_starts_a_turn_with_its_history(hub, squad, model):
    model.script = ["First.", "Second."]
    agent = squad.start("Task")
    agent.wait(30)

    hub.squad().subagent(agent.id).message("More")

    assert agent.wait(30).text == "Second."
    assert [message["content"] for message in model.requests[-1].messages[1:]] == ["Task", "First.", "More"]
    assert [steer.report.text for steer in squad.steers()] == ["First.", "Second."]


def test_max_iterations_fails_the_turn_and_a_message_grants_as_many_again(squad, model):
    model.script = lambda request: Reply(f"Step {request.step}.", [call("list_skills")])
    agent = squad.start("Loop", max_iterations=3)

    report = agent.wait(30)
    assert (report.status, report.finish_reason, report.text) == ("failed", "max_iterations", "Step 2.")
    assert len(model.requests) == 3

    agent.message("Go on")
    assert agent.wait(30).usage.requests == 6


def test_a_wait_that_times_out_leaves_the_session_running_and_cancel_ends_its_model_call(squad, model):
    model.script = [Hang()]
    agent = squad.start("Think")
    model.wait_for(lambda request: True)

    with pytest.raises(TimeoutError):
        agent.wait(0.05)
    assert agent.get().status == "running"
    agent.cancel()

    report = agent.wait(30)
    assert (report.status, report.finish_reason) == ("cancelled", "cancelled")
    model.wait_for(lambda request: request.aborted)


def test_events_tell_the_story_and_resume_from_an_id(squad, model):
    model.script = [call("get_skill", name="debugging"), "Done."]
    agent = squad.start("Go")

    events = list(agent.events())

    kinds = [getattr(event, "status", event.type) for event in events]
    assert kinds == ["created", "queued", "running", "reply", "tool_call", "tool_result", "reply", "completed"]
    assert (events[4].name, events[4].summary, events[5].ok) == ("get_skill", "debugging", True)
    assert list(agent.events(after=events[4].id)) == events[5:]


def test_any_text_survives_the_store(squad, model):
    text = '\x00 \x1b[31m %s \\u0041 "é" 😀 / [bold]'
    model.script = lambda request: request.task + " \ud83d"

    squad.start(text, label='100% "é" \\').wait(30)

    (steer,) = squad.steers()
    assert (steer.report.task, steer.report.text) == (text, text + " ?")
    assert steer.text.startswith('Sub-agent "100% "é" \\" completed (')
    assert text in steer.text


def test_handoffs_belong_to_their_conversation(hub, squad):
    squad.save_handoff("auth/recon.md", "é\r\n")
    squad.save_handoff("./auth//plan.md", "plan")

    assert hub.squad(conversation=squad.conversation).read_handoff("auth/recon.md") == "é\r\n"
    assert squad.handoffs() == ["auth/plan.md", "auth/recon.md"]
    with pytest.raises(NotFoundError):
        hub.squad().read_handoff("auth/recon.md")


@pytest.mark.parametrize(
    ("act", "hint"),
    [
        (lambda squad: squad.start("Go", preset="nobody"), "anvil, inquisitor, lead, oracle, phantom"),
        (lambda squad: squad.start(" \n"), "empty"),
        (lambda squad: squad.start(None), "must be a string"),
        (lambda squad: squad.start("é" * MIB), "1 MiB"),
        (lambda squad: squad.start("Go", instructions="x" * (MIB + 1)), "1 MiB"),
        (lambda squad: squad.start("Go", cwd="missing"), "no directory"),
        (lambda squad: squad.start("Go", cwd="a\x00"), "not a usable path"),
        (lambda squad: squad.start("Go", label="two\nlines"), "one line"),
        (lambda squad: squad.start("Go", model="gpt"), "provider/model-id"),
        (lambda squad: squad.start("Go", max_iterations=0), "max_iterations"),
        (lambda squad: squad.start("Go", timeout=float("nan")), "timeout"),
        (lambda squad: squad.start("Go", queue="a:1"), "queue name"),
        (lambda squad: squad.start("Go", presett="anvil"), "no option 'presett'"),
        (lambda squad: squad.subagent("*"), "no session"),
        (lambda squad: squad.subagent(None), "must be a string"),
        (lambda squad: squad.save_handoff("x", None), "must be a string"),
        (lambda squad: next(squad.steers("1")), "timeout"),
        (lambda squad: Squad(cwd=5), "cwd"),
        (lambda squad: squad.save_handoff("../x", ""), "handoff path"),
        (lambda squad: squad.save_handoff("/x", ""), "handoff path"),
        (lambda squad: squad.save_handoff("x\n", ""), "handoff path"),
        (lambda squad: squad.save_handoff("x" * 241, ""), "240"),
        (lambda squad: squad.save_handoff("x", "x" * (8 * MIB + 1)), "8 MiB"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(hub, squad, act, hint):
    with pytest.raises(InvalidInputError) as raised:
        act(squad)

    assert hint in str(raised.value)
    assert "\n" not in str(raised.value)
    assert not [key for key in hub.redis.all_keys() if squad.conversation in key]


def test_a_model_that_no_worker_can_reach_is_refused_but_a_bundled_one_is_replaced(hub, model):
    model.script = ["Done."]
    squad = hub.squad(model=None)

    with pytest.raises(NoRouteError, match="ANTHROPIC_API_KEY"):
        squad.start("Go", model="anthropic/claude-opus-4.6")
    agent = squad.start("Go", preset="oracle")

    assert agent.wait(30).model == "openai/gpt-5.5"
    assert [event.kind for event in agent.events() if event.type == "notice"] == ["model_replaced"]


def test_an_unreachable_hub_is_an_error_that_hides_the_password():
    with pytest.raises(StoreUnavailableError, match="Cannot reach Redis") as raised:
        Squad(f"redis://:hunter2@127.0.0.1:{free_port()}").start("Go")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SQUAD_MODE", "cloud"),
        ("SQUAD_MODE", "hub"),
        ("SQUAD_LEASE_SECONDS", "soon"),
        ("SQUAD_MODEL_ALIASES", "{"),
        ("CLINE_SUBAGENTS_BACKEND_MODE", "cloud"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=name):
        Squad()


def test_one_client_serves_many_threads(squad, model):
    model.script = lambda request: request.task

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda number: squad.start(f"{number}").wait(30).text, range(16)))

    assert answers == [str(number) for number in range(16)]


def test_a_client_works_on_both_sides_of_a_fork_and_never_imports_litellm(hub, model):
    model.script = lambda request: request.task
    program = """
import json, os, sys
from squad import Squad
squad = Squad()
before = squad.start("before").wait(30).text
if not (child := os.fork()):
    sys.exit(squad.start("child").wait(30).text != "child")
status = os.waitpid(child, 0)[1]
print(json.dumps([before, status, squad.start("after").wait(30).text, "litellm" in sys.modules]))
"""
    run = subprocess.run(
        [sys.executable, "-c", program], env=hub.environment, cwd=hub.workspace, capture_output=True, text=True
    )

    assert (json.loads(run.stdout), run.stderr) == (["before", 0, "after", False], "")


def test_large_sessions_are_listed_in_several_pages(fleet):
    squad = fleet.squad()
    ids = [squad.start("x" * 900_000).id for _ in range(7)]
    squad.subagents()  # Redis learns the script, which takes one call more.
    fleet.redis.client.config_resetstat()

    assert [report.id for report in squad.subagents()] == ids
    assert fleet.redis.client.info("commandstats")["cmdstat_evalsha"]["calls"] == len(ids)
