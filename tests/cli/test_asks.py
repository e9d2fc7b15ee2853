"""Approvals and questions, as the person who answers them meets them."""

import json
import sys

from rich.cells import cell_len

from squad import Ask
from squad.cli import ask_view
from squad.testing import Gate, call
from tests.cli.terminal import Terminal
from tests.cli.test_chat import CTRL_D, open_chat
from tests.harness import by_task, until

APPROVE = r"Approve\? y\(es\)"
FORGED = "true\r\x1b[2K\u200b\u202e\u3164\nWhat you would allow\n" + "界" * 38 + "Approve? y(es)"


def approval(tool, **arguments):
    return Ask(
        id="a1", session_id="s1", kind="approval", tool=tool, arguments=arguments, text="Call it.", directory="/a\nb"
    )


def drawn(capsys, ask):
    ask_view.draw(ask, "lead\nCommand", sys.stdout)
    return capsys.readouterr().out.splitlines()[2:]


def test_no_text_of_a_models_reaches_the_margin_or_is_hidden(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    lines = drawn(capsys, approval("run_command", command=FORGED, reason=FORGED, background=True))

    headings = [line for line in lines if not line.startswith(("  │ ", "  ┆ "))]
    assert headings == ["Agent", "Directory", "Its reason", "Command", "Arguments", "What you would allow"]
    assert max(map(cell_len, lines)) < 40
    command = "\n".join(lines[lines.index("Command") + 1 : lines.index("Arguments")])
    spelled = FORGED.replace("\r\x1b[2K\u200b\u202e\u3164", r"\r\x1b[2K\u200b\u202e\u3164")
    assert command.replace("\n  ┆ ", "").replace("  │ ", "") == spelled


def test_characters_that_only_some_terminals_give_room_cannot_push_text_to_the_margin(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    skin_tone = "\U0001f3fb"
    lines = drawn(capsys, approval("run_command", command=skin_tone * 18 + "Command"))
    assert max(len(line) + line.count(skin_tone) for line in lines) < 40


def test_an_argument_of_null_is_shown(capsys):
    assert '  │   "owner": null' in drawn(capsys, approval("assign", owner=None))


def test_an_edit_is_shown_as_a_diff(capsys):
    lines = drawn(capsys, approval("edit_file", path="a.py", old_text="a\n\tb", new_text="a\n    b", replace_all=True))
    assert lines[6:12] == ["File to edit", "  │ a.py", "Change", "  │  a", "  │ -→   b", "  │ +    b"]
    assert '  │   "replace_all": true' in lines


def test_run_puts_a_subagents_asks_in_place_and_keys_typed_early_answer_nothing(hub, squad, model):
    gate, ending = Gate(), Gate()
    model.script = by_task(
        parent=[call("start_subagent", task="child", preset="anvil", label="smith"), "Waiting.", "All done."],
        child=[
            gate.then(call("run_command", command="echo no > denied")),
            call("run_command", command="echo yes >> approved"),
            call("ask_user", question="Which colour?", options=["red", "blue"]),
            call("run_command", command="echo elsewhere >> approved"),
            ending.then("Done."),
        ],
    )
    with Terminal(hub, "run", "parent", "--approve", "run_command") as run:
        lead = squad.subagent(run.wait_for(r"Session (\w+) in")[1])
        run.type("y\r")
        gate.open()
        run.wait_for(rf"(?s)│ lead > smith.*│ echo no > denied.*{APPROVE}")
        run.type("no Not that file\r")
        run.wait_for(rf"(?s)│ echo yes.*{APPROVE}")
        run.type("y\r")
        run.wait_for(r"(?s)│ Which colour.*│ blue.*Your answer")
        run.type("2\r")
        run.wait_for(rf"(?s)│ echo elsewhere.*{APPROVE}")
        lead.get().asks[0].approve()
        run.wait_for("answered elsewhere")
        ending.open()
        assert run.status() == 0
    assert (hub.workspace / "approved").read_text() == "yes\nelsewhere\n"
    assert not (hub.workspace / "denied").exists()
    results = [request.last for request in model.requests if request.task == "child"]
    assert ("Not that file" in results[1], results[3]) == (True, "blue")


def test_ctrl_c_at_the_prompt_cancels_the_run(hub, model):
    model.script = [call("ask_user", question="Well?")]
    with Terminal(hub, "run", "Go", "--preset", "phantom") as run:
        run.wait_for("Your answer")
        run.press_ctrl_c()
        assert run.status() == 1
    assert "was cancelled" in run.text


def test_chat_lets_a_message_be_finished_before_it_asks(hub, model):
    gate = Gate()
    model.script = [gate.then(call("ask_user", question="Which?")), "Thanks."]
    with open_chat(hub) as chat:
        chat.type("Hi\rhalf a line")
        chat.wait_for("half a line")
        gate.open()
        chat.wait_for("1 ask for you")
        assert "│ Which?" not in chat.text
        chat.type("\x15")
        chat.wait_for(r"(?s)│ Which\?.*Your answer")
        chat.type("That one\r")
        chat.wait_for(r"Thanks\.")
        chat.type(CTRL_D)
        assert chat.status() == 0
    assert model.requests[-1].last == "That one"


def test_another_terminal_sees_who_waits_and_answers(hub, squad, model):
    model.script = by_task(
        parent=[call("start_subagent", task="child", preset="anvil", label="smith"), "Waiting.", "All done."],
        child=[
            call("write_file", path="a.txt", content="first"),
            call("ask_user", question="Which?", options=["red", "blue"]),
            call("write_file", path="b.txt", content="second"),
            "Done.",
        ],
    )
    lead = squad.start("parent", preset="lead", asks=True, approve=["write_file"])
    (ask,) = until(squad.asks)

    listed = hub.command("asks", lead.id).stdout
    assert "  │ +first" in listed and f"squad approve {ask.id}" in listed
    (row,) = (line for line in hub.command("ls", lead.id).stdout.splitlines() if "waiting for a person" in line)
    assert "smith" in row
    assert ask.id in hub.command("get", lead.id).stdout
    assert "[smith] waits for a person" in hub.command("wait", lead.id, "--timeout", "0.5").stderr

    assert [hub.command("approve", ask.id).returncode for _ in range(2)] == [0, 2]
    until(squad.asks)
    (question,) = json.loads(hub.command("asks", squad.conversation, "--json").stdout)
    hub.command("answer", question["id"], "2")
    hub.command("deny", until(squad.asks)[0].id, "One is enough")

    assert lead.wait(30).status == "completed"
    assert ((hub.workspace / "a.txt").exists(), (hub.workspace / "b.txt").exists()) == (True, False)
    results = [request.last for request in model.requests if request.task == "child"]
    assert (results[2], "One is enough" in results[3]) == ("blue", True)


def test_without_a_sandbox_each_command_can_be_approved(fleet):
    fleet.worker(SQUAD_SANDBOX="off")
    fleet.model.script = [call("run_command", command="touch ran"), "Done."]
    with Terminal(fleet, "run", "Go", "--preset", "anvil", "--model", fleet.model.name) as run:
        run.wait_for(r"Go on\?.*e\(ach")
        run.type("e\r")
        run.wait_for(rf"(?s)│ touch ran.*has no sandbox.*{APPROVE}")
        assert not (fleet.workspace / "ran").exists()
        run.type("y\r")
        assert run.status() == 0
    assert (fleet.workspace / "ran").exists()
