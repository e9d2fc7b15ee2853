import asyncio
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from squad.core import limits
from squad.core.tool import ToolError
from squad_workers.processes import watchdog
from squad_workers.processes.environment import command_environment
from squad_workers.tools import CODING_TOOLS
from tests.harness import until

pytestmark = pytest.mark.usefixtures("runner")

# Leaves processes that are hard to kill, and lists them in the file `pids`.
FAMILY = f"""{shlex.quote(sys.executable)} -S -c '
import os, signal, subprocess
signal.signal(signal.SIGTERM, signal.SIG_IGN)
options = [{{}}, dict(start_new_session=True), dict(process_group=0, env={{}})]
print(*[subprocess.Popen(["/bin/sleep", "60"], **each).pid for each in options], os.getppid())
' > draft; mv draft pids; echo begun"""

WORKER = """
import asyncio, os, signal, sys, threading, time
from squad_workers.processes import CommandRunner
runner = CommandRunner()
runner.start()
signal.signal(signal.SIGTERM, lambda *_: None)
def heartbeat():
    while True:
        runner.extend(time.monotonic() + 3)
        time.sleep(0.05)
threading.Thread(target=heartbeat, daemon=True).start()
guard = lambda: sys.argv[2:] and os.kill(os.getpid(), signal.SIGSTOP)
run = runner.run(["/bin/sh", "-c", sys.argv[1]], cwd=".", environment=os.environ, timeout=60, guard=guard)
print(asyncio.run(run).interrupted)
"""


def survivors(root):
    pids = [int(pid) for pid in (root / "pids").read_text().split()]
    assert pids
    return [each for each in psutil.process_iter() if each.pid in pids and watchdog.is_alive(each)]


def watchdogs(pid):
    children = filter(watchdog.is_alive, psutil.Process(pid).children())
    return [child for child in children if watchdog.__file__ in child.cmdline()]


async def begin_family(bench):
    task = asyncio.create_task(CODING_TOOLS["run_command"].call(bench, {"command": f"{FAMILY}; sleep 60"}))
    await asyncio.to_thread(until, (bench.root / "pids").exists)
    assert len(survivors(bench.root)) == 4
    return task


@pytest.fixture
def start_worker(root):
    workers = []

    def start(*arguments):
        argv = [sys.executable, "-c", WORKER, *arguments]
        workers.append(subprocess.Popen(argv, cwd=root, stdout=subprocess.PIPE, text=True, start_new_session=True))
        return workers[-1]

    yield start
    for worker in workers:
        with worker:
            worker.kill()


def test_output_is_merged_and_input_is_empty(root, call):
    assert call("run_command", command="cat; pwd -P; echo err >&2; printf '\\377'") == f"{root}\nerr\n\ufffd"


@pytest.mark.parametrize(
    ("command", "message"),
    [("echo no; exit 3", "exit status 3.\nno"), ("kill -9 $$", "signal 9"), ("a\0b", "did not start"), (" ", "empty")],
)
def test_failures(call, command, message):
    with pytest.raises(ToolError, match=message):
        call("run_command", command=command)


def test_long_output_keeps_its_head_and_tail(call):
    output = call("run_command", command="echo first; yes | head -c 20000000; echo last")
    assert output.startswith("first\n") and output.endswith("last\n") and "characters left out" in output
    assert len(output) <= limits.TOOL_OUTPUT_CHARACTERS


def test_confine_wraps_the_command(bench):
    confined = replace(bench, confine=lambda argv: ["env", "INSIDE=yes", *argv])
    assert asyncio.run(CODING_TOOLS["run_command"].call(confined, {"command": "echo $INSIDE"})) == "yes\n"


def test_secrets_never_reach_a_command():
    secrets = ["OPENAI_API_KEY", "SQUAD_REDIS_URL", "REPLICATE_API_TOKEN"]
    environ = dict.fromkeys([*secrets, "PATH", "CARGO_HOME", "CARGO_REGISTRY_TOKEN", "MINE", "OTHER"], "set")
    environment = command_environment(environ, ["MINE", "ABSENT", *secrets])
    assert {name for name in environment if name in environ} == {"PATH", "CARGO_HOME", "MINE"}


def test_an_exit_leaves_nothing(root, call):
    assert call("run_command", command=FAMILY) == "begun\n"
    assert survivors(root) == []


def test_a_timeout_leaves_nothing_and_returns_the_output(root, call):
    with pytest.raises(ToolError, match=r"timed out after 4 s.*\nbegun"):
        call("run_command", command=f"{FAMILY}; sleep 60", timeout=4)
    assert survivors(root) == []


def test_a_child_with_neither_session_nor_marker_is_traced_by_its_parent(root, call):
    code = "import subprocess as s; p = s.Popen(['/bin/sleep', '60'], env={}, start_new_session=True)"
    code += "; print(p.pid, flush=True); p.wait()"
    call("run_command", command=f'"{sys.executable}" -c "{code}" > pids & until [ -s pids ]; do sleep 0.01; done')
    assert survivors(root) == []


def test_a_cancel_leaves_nothing_and_spares_other_commands(root, bench):
    async def cancel():
        command = "until [ -e go ]; do sleep 0.01; done; echo spared"
        other = asyncio.create_task(CODING_TOOLS["run_command"].call(bench, {"command": command}))
        task = await begin_family(bench)
        while task.cancel():
            await asyncio.sleep(0)
        assert task.cancelled() and survivors(root) == []
        (root / "go").touch()
        assert await other == "spared\n"

    asyncio.run(cancel())


def test_nothing_begins_without_the_lease(root, bench, runner, call):
    def guard():
        raise ConnectionError("lease lost")

    with pytest.raises(ConnectionError):
        asyncio.run(CODING_TOOLS["run_command"].call(replace(bench, guard=guard), {"command": "touch ran"}))
    runner.extend(time.monotonic() - 1)
    with pytest.raises(ToolError, match="stopped part-way"):
        call("run_command", command="touch ran")
    assert not (root / "ran").exists()


def test_a_new_watchdog_takes_over_and_serves_on_after_a_deadline(root, bench, runner, call):
    async def outlive_the_watchdog():
        task = await begin_family(bench)
        [first] = watchdogs(os.getpid())
        first.kill()
        runner.extend(time.monotonic() + 0.2)
        await task

    with pytest.raises(ToolError, match="effects are unknown"):
        asyncio.run(outlive_the_watchdog())
    assert survivors(root) == []
    runner.extend(time.monotonic() + 60)
    assert call("run_command", command="echo again") == "again\n"


def test_closing_ends_the_commands_and_the_watchdog(root, bench, runner):
    async def close():
        task = await begin_family(bench)
        runner.close()
        assert survivors(root) == watchdogs(os.getpid()) == []
        await task

    with pytest.raises(ToolError, match="stopped part-way"):
        asyncio.run(close())


def test_commands_die_with_a_killed_worker(root, start_worker):
    worker = start_worker(f"{FAMILY}; sleep 60")
    until((root / "pids").exists)
    [dog] = watchdogs(worker.pid)
    dog.terminate()
    os.killpg(worker.pid, signal.SIGTERM)
    assert len(survivors(root)) == 4
    os.killpg(worker.pid, signal.SIGKILL)
    until(lambda: not survivors(root) and not watchdog.is_alive(dog))


def test_commands_die_under_a_frozen_worker(root, start_worker):
    worker = start_worker(f"{FAMILY}; sleep 60")
    until((root / "pids").exists)
    worker.send_signal(signal.SIGSTOP)
    until(lambda: not survivors(root))
    worker.send_signal(signal.SIGCONT)
    assert worker.communicate()[0] == "True\n"


@pytest.mark.parametrize("ending", [signal.SIGCONT, signal.SIGKILL])
def test_a_worker_stopped_at_the_gate_never_runs_the_command(root, start_worker, ending):
    worker = start_worker("touch ran", "freeze in the guard")
    until(lambda: psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED)
    [gate] = set(psutil.Process(worker.pid).children()) - set(watchdogs(worker.pid))
    if ending == signal.SIGKILL:
        worker.kill()
    until(lambda: not watchdog.is_alive(gate))
    worker.send_signal(signal.SIGCONT)
    assert worker.communicate()[0] == ("True\n" if ending == signal.SIGCONT else "")
    assert not (root / "ran").exists()
