"""`squad chat` and `squad ls --watch`, as a user drives them."""

import re

import pytest

from squad.cli import session_list
from squad.cli.chat.slash import understand
from squad.testing import Fault, Gate, Hang, Reply, call
from tests.cli.terminal import Terminal
from tests.harness import by_task, until

LONG = "\n".join(f"Line {number} of an answer that no preview could hold." for number in range(12))
HOSTILE = "<b>[red]a[/oops]</i> \x1b]0;title\x07 \x1b[5m \x9b2J \u202e end"
CTRL_D = "\x04"


def open_chat(fleet, *arguments):
    terminal = Terminal(fleet, "chat", *arguments)
    terminal.wait_for(r"──|Go on\?")
    if "Go on?" in terminal.text:  # This machine has no sandbox.
        terminal.type("y\r")
        terminal.wait_for("──")
    return terminal


def test_the_user_types_on_while_progress_steers_and_replies_arrive(hub, model):
    gate = Gate()

    def answer(request):
        return LONG if request.last.startswith("Sub-agent") else f"Heard: {request.last[:9]}"

    model.script = by_task(
        parent=[Reply("Delegating.", [call("start_subagent", task="child", label="scout")]), "Waiting.", answer],
        child=[call("list_files", pattern="*.py"), gate.then("Found it.")],
    )
    with open_chat(hub) as chat:
        chat.type("parent\r")
        chat.wait_for(r"\[scout\] list_files \*\.py")
        chat.wait_for("Waiting\\.")
        chat.type("Any news?\r")
        chat.wait_for(r"Heard: Any news\?")

        chat.type("half a ")
        gate.open()
        chat.wait_for(r"\[scout\] completed \(\d+s\): Found it\.")
        chat.wait_for("Line 11")
        chat.type("line\r")
        chat.wait_for("Heard: half a li")
        chat.type("/exit\r")

        assert chat.status() == 0
    for line in ("Delegating.", "Waiting.", "Heard: Any news?", "Heard: half a li", *LONG.splitlines()):
        assert chat.text.count(line) == 1
    assert model.requests[-1].last == "half a line"


def test_ctrl_c_cancels_the_turn_and_keeps_the_chat(hub, squad, model):
    model.script = lambda request: Hang() if request.last == "Think" else HOSTILE
    with open_chat(hub, "--label", "<b>[/x]") as chat:
        chat.type("Think\r")
        until(lambda: model.requests)
        chat.press_ctrl_c()
        chat.wait_for("The turn was cancelled")
        until(lambda: model.requests[0].aborted)

        chat.type("\x1b[200~Two\nlines\x1b[201~\r")
        chat.wait_for(re.escape(r"<b>[red]a[/oops]</i> \x1b]0;title\x07 \x1b[5m \x9b2J \u202e end"))
        chat.type(CTRL_D)

        assert chat.status() == 0
    assert model.requests[-1].last.endswith("Two\nlines")
    assert "<b>[/x]" in chat.text
    assert not any(code.encode() in chat.raw for code in ("\x1b]0;t", "\x1b[5m", "\x9b", "\u202e"))


def test_leaving_keeps_the_work_and_resuming_shows_what_arrived(hub, squad, model):
    gate = Gate()
    model.script = ["Hello.", gate.then(LONG), "Welcome back."]
    with open_chat(hub, "--conversation", squad.conversation) as chat:
        chat.type("Hi\r")
        chat.wait_for(r"Hello\.")
        chat.type("Take your time\r" + CTRL_D)
        assert chat.status() == 0
    lead = squad.subagent(chat.wait_for(r"The work goes on\. Resume with: squad chat (\w+)")[1])
    gate.open()
    assert lead.wait(30).text == LONG
    squad.start("Not the lead", notify_parent=False)

    with open_chat(hub, squad.conversation) as resumed:
        resumed.wait_for(r"(?s)> Hi.*Hello\..*> Take your time.*Line 0.*Line 11")
        lead.message("From elsewhere")
        resumed.wait_for(r"(?s)> From elsewhere.*Welcome back\.")
        resumed.type(CTRL_D)
        assert resumed.status() == 0
    assert resumed.text.count("Line 11") == 1
    assert list(squad.steers()) == []


def test_a_message_that_is_refused_keeps_the_chat(hub):
    with open_chat(hub, "--label", " ") as chat:
        chat.type("/hlep\r/help\r")
        chat.wait_for(r"(?s)/hlep is not a command.*Did you mean /help\?.*Alt-Enter adds")
        assert "label must" not in chat.text
        chat.type("Hi\r")
        chat.wait_for("label must be one line.*Up key")
        chat.type(CTRL_D)
        assert chat.status() == 0


def test_piped_lines_each_wait_for_their_answer(hub, model):
    model.script = lambda request: Fault(402, "Out of credit") if request.last == "Fail" else f"{request.last}!"

    first = hub.command("chat", stdin="\ufeffone\r\n/help\r\ntwo é\r\n/exit\r\nnever\r\n")
    id = re.search(r"squad chat (\w+)", first.stderr)[1]
    second = hub.command("chat", id, stdin="three\nfour\nFail\nnever")
    third = hub.command("chat", id, stdin="/exti\nnever")
    refused = hub.command("chat", id, "--max-cost", "1")

    assert (first.returncode, first.stdout) == (0, "one!\ntwo é!\n")
    assert (second.returncode, second.stdout) == (1, "three!\nfour!\n")
    assert "> two é\ntwo é!\n" in second.stderr
    assert re.search("The turn failed: .*Out of credit", second.stderr)
    assert "2 earlier messages left out" in third.stderr
    assert (third.returncode, "Did you mean /exit?" in third.stderr) == (2, True)
    assert "two é" not in third.stderr
    assert (refused.returncode, "--max-cost cannot change" in refused.stderr) == (2, True)
    assert [request.last for request in model.requests] == ["one", "two é", "three", "four", "Fail"]


def test_ls_watch_follows_a_tree_until_ctrl_c(hub, squad, model):
    gate = Gate()
    model.script = by_task(
        parent=[call("start_subagent", task="child", label="[/x]"), "Waiting."], child=[gate.then("Done.")]
    )
    lead = squad.start(f"parent {HOSTILE}", preset="lead")
    with Terminal(hub, "ls", lead.id, "--watch") as watch:
        watch.wait_for(r"lead +waiting.*\n+\w+ +└ \[/x\] +running")
        gate.open()
        watch.wait_for(r"lead +completed.*\n+\w+ +└ \[/x\] +completed")
        watch.press_ctrl_c()
        assert watch.status() == 0
    assert b"\x1b[5m" not in watch.raw

    done = lead.get()
    crowd = [done.model_copy(update={"id": f"s{number}", "conversation": f"c{number}"}) for number in range(20)]
    crowd[0] = crowd[0].model_copy(update={"status": "running"})
    lines = session_list.lines_that_fit(crowd, 12)
    assert len(lines) <= 12
    assert any(re.match("s0 +lead +running", line) for line in lines)
    assert lines[-1] == "… and 17 more"


@pytest.mark.parametrize("typed", ["/quit", " /model opus", "/", "/exit now", "/exit.", "\\exit", "/clear\nmore"])
def test_what_looks_like_a_command_is_no_message(typed):
    assert understand(typed).kind == "mistake"


def test_paths_and_escaped_slashes_are_messages():
    for text in ("/etc/hosts is wrong", "/app.py fails", "// a comment", "a /help"):
        assert understand(text) == ("message", text)
    assert understand("//tmp is full") == ("message", "/tmp is full")
