"""What a user sees, and what Ctrl-C does."""

import io
import signal
from datetime import UTC, datetime

import pytest
from rich.cells import cell_len
from rich.console import Console

from squad.cli.tree import Tree
from squad.cli.tree_view import TreeView
from squad.events import SessionCreated, StatusChanged, ToolCalled
from squad.testing import Gate, Hang, Reply, call
from tests.cli.terminal import Terminal
from tests.harness import by_task, is_alive, pid_in

LABEL = "[/x][red]:smile:"
ANSWER = "[bold]a[/oops] \x1b]0;title\x07 \x1b[5m \x9b2J \u202e end"


def test_the_live_tree_shows_each_agent_and_ctrl_c_cancels_them_all(hub, model):
    delegate = call("start_subagent", task="child", preset="anvil", label="smith")
    model.script = by_task(
        parent=[Reply(calls=[delegate], input_tokens=9000, output_tokens=1000), "Waiting."],
        child=[Reply(calls=[call("run_command", command="echo $$ > pid; sleep 99")], input_tokens=1, output_tokens=1)],
    )
    with Terminal(hub, "run", "parent", "--model", "openai/gpt-4o-mini") as terminal:
        terminal.wait_for(r"lead +waiting +\d+s +1\d\.\dk +\$0\.00\d\d")
        terminal.wait_for(r"└ smith +running +\d+s +2 +\$0\.0000 +run_command echo")
        pid = pid_in(hub.workspace / "pid")

        terminal.press_ctrl_c()

        assert terminal.status() == 1
    assert not is_alive(pid)
    assert terminal.wait_for(r"lead +cancelled.*\n+└ smith +cancelled")
    assert terminal.raw.rindex(b"\x1b[?25h") > terminal.raw.rindex(b"\x1b[?25l")


def test_a_second_ctrl_c_leaves_at_once(fleet):
    worker = fleet.worker(SQUAD_LEASE_SECONDS="600")
    fleet.model.script = [Hang()]
    with Terminal(fleet, "run", "Go") as terminal:
        id = terminal.wait_for(r"Session (\w+) in")[1]
        terminal.wait_for("lead +running")
        worker.signal(signal.SIGSTOP)

        terminal.press_ctrl_c()
        terminal.wait_for("Cancelling")
        terminal.press_ctrl_c()

        assert terminal.status() == 1
    assert not fleet.squad().subagent(id).get().settled
    assert "Traceback" not in terminal.text


def test_ctrl_c_ends_a_wait_and_not_its_session(hub, squad, model):
    gate = Gate()
    model.script = [gate.then("Done.")]
    agent = squad.start("Go")
    with Terminal(hub, "wait", agent.id) as terminal:
        terminal.wait_for("phantom +running")
        terminal.press_ctrl_c()
        assert terminal.status() == 1

    gate.open()
    assert agent.wait(30).status == "completed"


def test_hostile_text_stays_text_on_a_terminal_and_exact_in_a_pipe(hub, model):
    model.script = [call("read_file", path=ANSWER), ANSWER]
    with Terminal(hub, "run", ANSWER, "--label", LABEL) as run:
        assert run.status() == 0
    id = run.wait_for(r"Session (\w+) in")[1]
    screens = [run]
    for arguments in (["get", id], ["ls", id], ["logs", id], ["logs", id, "--transcript"], ["wait", id, "--json"]):
        with Terminal(hub, *arguments) as terminal:
            assert terminal.status() == 0
        screens.append(terminal)

    assert f"{LABEL}  completed" in run.text
    assert r"[bold]a[/oops] \x1b]0;title\x07 \x1b[5m \x9b2J \u202e end" in run.text
    for code in ("\x1b]", "\x07", "\x1b[5m", "\x9b", "\u202e"):
        assert not any(code.encode() in screen.raw for screen in screens)
    assert hub.command("wait", id).stdout == ANSWER + "\n"


@pytest.mark.parametrize("width", [20, 34, 46, 66, 74, 80, 120])
def test_a_big_tree_fits_the_screen_and_keeps_what_is_running(width):
    tree, stamp = Tree(), {"id": "1", "at": datetime.now(UTC)}
    for number in range(100):
        id, parent = str(number), str(number // 10) if number else None
        tree.apply(SessionCreated(**stamp, session_id=id, label=f"a{number} " + "界" * 50, preset="p", parent=parent))
        tree.apply(StatusChanged(**stamp, session_id=id, status="running" if number == 42 else "completed"))
        tree.apply(ToolCalled(**stamp, session_id=id, name="search", summary="x" * 120))
    console = Console(file=io.StringIO(), width=width, height=12)

    console.print(TreeView(tree))

    lines = console.file.getvalue().splitlines()
    assert len(lines) < 12
    assert max(map(cell_len, lines)) <= width
    assert any("a42" in line and "running" in line for line in lines)
    assert "… and 92 completed" in lines
