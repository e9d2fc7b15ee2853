"""Commands that run on while the agent works, and the session's own temp folder."""

import asyncio
import re
import socket
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

from squad.core import tool_names
from squad.core.messages import result_message
from squad.core.tool import ToolError, ToolResult
from squad.testing import call
from squad_workers.processes import background
from squad_workers.tools.commands import check_command, run_command
from squad_workers.tools.read import read_file
from tests.harness import is_alive, pid_in, until

SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print("port", server.getsockname()[1], "ready")
while True:
    client, _ = server.accept()
    print("served")
    client.sendall(b"hello")
    client.close()
"""
SLEEPER = {"command": "echo $$ > pid; echo up; exec sleep 300", "background": True, "wait_for": "up"}


def play(bench, steps):
    async def run():
        async with aclosing(bench):
            return await steps(lambda **a: run_command.call(bench, a), lambda **a: check_command.call(bench, a))

    return asyncio.run(run())


@pytest.mark.usefixtures("needs_bubblewrap")
@pytest.mark.parametrize(
    ("tools", "sandbox"), [(tool_names.CODING, "auto"), (tool_names.RUN, "auto"), (tool_names.CODING, "off")]
)
def test_later_commands_reach_a_server_and_nothing_else(machine, tools, sandbox):
    machine.environ["PATH"] = f"{Path(sys.executable).parent}:{machine.environ['PATH']}"
    machine.write("workspace/server.py", SERVER)
    bench, other = machine.bench(spec=machine.spec(tools), sandbox=sandbox), machine.bench(session="two")

    async def steps(run, check):
        started = await run(command="python server.py", background=True, wait_for="ready\n")
        visit = f"cat < /dev/tcp/127.0.0.1/{re.search(r'port (.*) ready', started)[1]}"
        assert await run(command=visit) == "hello"
        assert (await check(id=1, wait_for="served\n")).endswith(" s ago.\nserved\n")
        assert (await check(id=1)).endswith("(no new output)")
        with pytest.raises(ToolError, match="refused"):
            await run_command.call(other, {"command": visit})
        if sandbox != "off":
            with socket.create_server(("127.0.0.2", 0)) as outside, pytest.raises(ToolError, match="refused"):
                await run(command=f"echo > /dev/tcp/127.0.0.2/{outside.getsockname()[1]}")
        assert "was stopped" in await check(id=1, stop=True)
        if sandbox != "off":  # Elsewhere the port may have a new owner by now.
            with pytest.raises(ToolError, match="refused"):
                await run(command=visit)

    play(bench, steps)


@pytest.mark.parametrize("ending", ["turn", "lease"])
def test_it_dies_with_the_turn_and_the_lease(machine, ending):
    bench = machine.bench()

    async def steps(run, check):
        await run(**SLEEPER)
        pid = pid_in(machine.workspace / "pid")
        assert is_alive(pid)
        if ending == "lease":
            bench.runner.extend(0)
            assert "is gone" in await check(id=1, timeout=30)
            assert not is_alive(pid)
        else:
            await bench.aclose()
            assert not is_alive(pid)

    play(bench, steps)


def test_endings_are_told_once_and_mistakes_are_explained(machine, monkeypatch):
    monkeypatch.setattr(background, "MOST_RUNNING", 1)
    bench = machine.bench()

    async def steps(run, check):
        await run(command="echo up; until test -e go; do sleep 0.01; done; exit 3", background=True, wait_for="up")
        with pytest.raises(ToolError, match="the limit"):
            await run(**SLEEPER)
        await run(command="touch go")
        await bench.background.jobs[1].task
        assert bench.background.news() == "\n[Background command 1 has ended with exit status 3.]"
        assert bench.background.news() == ""
        with pytest.raises(ToolError, match=r"(?s)status 127.*lacks the text.*not found"):
            await run(command="no-such-program", background=True, wait_for="up and running")
        with pytest.raises(ToolError, match="You have: 1, 2"):
            await check(id=7)

    play(bench, steps)


def test_the_transcript_says_which_were_lost_and_why():
    def told(text):
        return result_message("id", ToolResult.success(f"Background command {text}"))

    messages = [told("1 is running"), told("2 is running"), told("2 was stopped"), {"role": "assistant"}]
    messages.append(told("3 is running"))
    first, second = background.Background(), background.Background()
    first.recall(messages)
    news = first.news()
    assert re.fullmatch(r"\n.* 1 is gone.*answer.*\n.* 3 is gone.*crashed.*", news)
    second.recall([*messages, result_message("id", ToolResult.success(f"Something else{news}"))])
    assert second.news() == ""


def test_a_session_has_it_with_run_command_and_its_answer_ends_it(hub, squad, model):
    pause = call("run_command", command="cd /; until test -e $OLDPWD/go; do sleep 0.01; done")
    model.script = [call("run_command", **SLEEPER), call("check_command", id=1), pause, "Done."]
    model.script += [call("list_files"), "Again."]
    agent = squad.start("Go", preset="anvil")
    pid = pid_in(hub.workspace / "pid")
    (hub.workspace / "go").touch()
    assert agent.wait(30).text == "Done."
    assert not is_alive(pid)
    agent.message("More")
    agent.wait(30)
    results = [message["content"] for message in agent.transcript() if message["role"] == "tool"]
    assert "1 is running" in results[1] and "1 is gone: it was stopped when you gave your answer" in results[3]


def test_the_model_is_told_when_a_crash_took_it(fleet):
    worker = fleet.worker()
    hang = call("run_command", command="touch second; cd /; sleep 300")
    fleet.model.script = [call("run_command", **SLEEPER), hang, "Done."]
    agent = fleet.squad().start("Go", preset="anvil")
    until((fleet.workspace / "second").exists)
    pid = pid_in(fleet.workspace / "pid")
    worker.kill()
    until(lambda: not is_alive(pid))
    fleet.worker()
    assert agent.wait(60).text == "Done."
    assert "1 is gone: the worker that ran it crashed" in str(fleet.model.requests[-1].body["messages"][-1])


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_what_is_cut_is_saved_whole(machine, sandbox):
    bench = machine.bench(sandbox=sandbox)
    shown = asyncio.run(run_command.call(bench, {"command": "seq 100000"}))
    first, last, path = re.search(r"lines (\d+) to (\d+)\. .* in (\S+)\]", shown).groups()
    assert f"\n{int(first) - 1}\n" in shown and f"\n{int(last) + 1}\n" in shown and "\n50000\n" not in shown
    assert bench.in_temp(path).read_text().split() == [str(number) for number in range(1, 100001)]
    page = asyncio.run(read_file.call(bench, {"path": path, "offset": 50000, "limit": 1}))
    assert page.startswith("50000\t50000\n")
    assert asyncio.run(run_command.call(bench, {"command": f"sed -n 50000p {path}"})) == "50000\n"


@pytest.mark.usefixtures("needs_bubblewrap")
def test_only_the_sessions_own_temp_files_are_found(machine):
    shell = machine.shell()
    shell(f"echo mine > /tmp/log; ln -s {machine.write('home/notes')} /tmp/link")
    assert shell.bench.in_temp("/tmp/log").read_text() == "mine\n"
    for path in ("/tmp/link", "/tmp/../home", "/tmp/missing", "log", "/tmp/a\0b", str(machine.workspace)):
        assert shell.bench.in_temp(path) is None
    assert machine.bench(session="two").in_temp("/tmp/log") is None
