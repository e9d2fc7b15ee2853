"""What a sandboxed command can and cannot reach."""

import asyncio
import os
import socket
import time

import pytest

from squad.core import tool_names
from squad.core.errors import SettingsError
from squad.core.tool import ToolError
from squad_workers.sandbox.scratch import IDLE_SECONDS
from squad_workers.tools import CODING_TOOLS, run_shell
from tests.harness import is_alive, pid_in

pytestmark = pytest.mark.usefixtures("needs_bubblewrap")


def test_only_the_workspace_is_changed_and_nothing_beside_it_is_seen(machine):
    decoys = [machine.write(path) for path in ("home/.ssh/id", "home/notes", "home/data/squad/log", "other/file")]
    shell = machine.shell()
    shell("echo made > file")
    assert (machine.workspace / "file").read_text() == "made\n"
    for decoy in decoys:
        assert shell.fails(f"cat {decoy}")
        shell.result(f"mkdir -p {decoy.parent}; echo changed > {decoy}")
        assert decoy.read_text() == "decoy"
    assert shell.fails("test -w /usr || test -w /etc || test -w / || test -e /etc/shadow")


def test_it_has_no_capabilities_and_sees_only_its_own_processes(machine):
    machine.environ |= {"OPENAI_API_KEY": "decoy", "UNLISTED": "decoy"}
    shell = machine.shell()
    # Not the bounding set, where a bubblewrap built for an older kernel leaves the newest capabilities. That set only
    # limits what running a program may add, and with NoNewPrivs it adds nothing, even for root.
    privileges = shell("awk '/^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)/ {print $2}' /proc/self/status /proc/1/status")
    assert privileges.split() == [*["0" * 16] * 4, "1"] * 2
    assert shell("find /proc/sys/kernel -type f -writable; echo piped > /dev/stderr") == "piped"
    assert shell("cd /proc; echo [0-9]*") == "1 2"
    assert "decoy" not in shell("cat /proc/[0-9]*/environ || true")


def test_without_write_tools_the_workspace_stays_as_it_is_except_for_set_up(machine):
    machine.write("workspace/file")
    spec = machine.spec((*tool_names.READ, *tool_names.RUN))
    shell = machine.shell(spec=spec)
    assert shell("cat file") == "decoy"
    shell.result("touch new; rm file")
    assert os.listdir(machine.workspace) == ["file"]
    machine.shell(spec=spec, set_up=True)("touch new ~/installed")
    assert shell("ls new ~/installed")


def test_the_private_folders_last_for_a_session_and_are_cleaned_up(machine):
    machine.shell()("echo a > ~/kept; echo b > $TMPDIR/kept; mkdir -p ~/locked/in; chmod 0 ~/locked")
    assert machine.shell()("cat ~/kept /tmp/kept").split() == ["a", "b"]
    assert machine.shell(session="two").fails("cat ~/kept || cat /tmp/kept")
    assert not (machine.home / "kept").exists()

    scratch = machine.benches().scratch
    os.utime(scratch.root / "worker-one", (0, time.time() - IDLE_SECONDS - 1))
    scratch.sweep()
    assert os.listdir(scratch.root) == ["worker-two"]
    scratch.close()
    assert os.listdir(scratch.root) == []


@pytest.mark.parametrize(
    ("operator", "preset", "set_up", "reaches"),
    [(False, True, False, False), (True, True, False, True), (True, False, False, False), (False, True, True, True)],
)
def test_the_network_needs_both_the_operator_and_the_preset(machine, operator, preset, set_up, reaches):
    shell = machine.shell(spec=machine.spec(network=preset), set_up=set_up, sandbox_network=operator)
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert shell.fails(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}") != reaches


def test_secrets_stay_hidden_in_a_workspace_that_holds_them(machine, monkeypatch):
    secrets = ["home/.ssh/id", "home/.netrc", "home/.unheard-of/token", "home/data/squad/redis/data"]
    for path in secrets:
        machine.write(path)
    machine.write("home/notes", "plain")
    (machine.folder / "link").symlink_to("home/.netrc")
    monkeypatch.chdir(machine.folder)  # A socket's path must be short.
    with socket.socket(socket.AF_UNIX) as redis, socket.socket(socket.AF_UNIX) as other:
        redis.bind("redis.sock")
        other.bind("other.sock")
        shell = machine.shell(machine.folder)
        assert shell.fails("test -S redis.sock")
        assert not shell.fails("test -S other.sock")
    assert shell("cat home/notes") == "plain"
    assert shell.fails("grep -R decoy .")
    assert shell.fails("mv home moved || mv home/data home/moved || touch home/.ssh/new || rm home/.netrc")
    shell("touch home/data/new ~/private")
    assert not (machine.home / "private").exists()

    def call(name, **arguments):
        return asyncio.run(CODING_TOOLS[name].call(shell.bench, arguments))

    assert call("search", pattern="decoy|plain") == "home/notes:1:plain"
    for path in (*secrets, "link"):
        with pytest.raises(ToolError, match="hides"):
            call("read_file", path=path)
        with pytest.raises(ToolError, match="hides"):
            call("write_file", path=path, content="")


def test_a_checkout_under_squad_home_shows_only_what_is_named(machine):
    checkout = machine.write("home/data/squad/checkouts/a/sub/file").parents[1]
    readable = [checkout, machine.write("home/data/squad/objects/a/pack").parent]
    other = machine.write("home/data/squad/checkouts/b/file")
    extra = machine.write("datasets/file")
    shell = machine.shell(checkout / "sub", readable=readable, sandbox_readable=[str(extra.parent)])
    assert shell(f"touch new; cat ../sub/file {readable[1]}/pack {extra}") == "decoy" * 3
    assert shell.fails(f"touch ../new || touch {readable[1]}/new || touch {extra} || cat {other}")


def test_a_workspace_that_became_a_symlink_is_refused(machine):
    shell = machine.shell()
    machine.workspace.rmdir()
    machine.workspace.symlink_to(machine.write("other/file").parent)
    with pytest.raises(SettingsError, match="symlink"):
        shell("cat file")
    with pytest.raises(ToolError, match="outside"):
        asyncio.run(CODING_TOOLS["read_file"].call(shell.bench, {"path": "file"}))
    with pytest.raises(SettingsError, match="symlink"):
        machine.shell()
    assert machine.shell(workspace_roots=[str(machine.folder)])("cat file") == "decoy"


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel", "lease"])
def test_even_a_daemon_that_covers_its_tracks_is_killed(machine, ending):
    bench = machine.bench()
    command = "(setsid env -i /bin/sleep 300 & echo $! > pid); until test -e stop; do sleep 0.01; done"

    async def run():
        task = asyncio.create_task(run_shell(bench, command, 2 if ending == "timeout" else 60))
        daemon = await asyncio.to_thread(pid_in, machine.workspace / "pid")
        assert is_alive(daemon)
        endings = {"exit": (machine.workspace / "stop").touch, "cancel": task.cancel}
        endings.get(ending, lambda: ending == "lease" and bench.runner.extend(0))()
        await asyncio.wait([task])
        assert not is_alive(daemon)
        return task.cancelled() or task.result()

    result = asyncio.run(run())
    assert ending == "cancel" or (result.timed_out, result.interrupted) == (ending == "timeout", ending == "lease")


@pytest.mark.parametrize("is_edited", [False, True])
def test_set_up_has_the_workers_network_only_on_files_that_no_agent_edited(machine, is_edited):
    opening = machine.benches().open_for_set_up
    bench = asyncio.run(opening("one", machine.spec(), machine.workspace, lambda: None, is_edited=is_edited))
    network = asyncio.run(run_shell(bench, "readlink /proc/self/ns/net", 60)).output.strip()

    assert network.startswith("net:")
    assert (network != os.readlink("/proc/self/ns/net")) == is_edited
