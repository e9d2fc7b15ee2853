"""What a sandboxed command can and cannot reach, on each back end."""

import asyncio
import os
import select
import socket
import subprocess
import threading
import time
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from squad.config import landlock
from squad.core import tool_names
from squad.core.errors import SettingsError
from squad.core.tool import ToolError
from squad_workers.sandbox.scratch import IDLE_SECONDS
from squad_workers.tools import CODING_TOOLS, run_shell
from tests.harness import is_alive, pid_in

pytestmark = pytest.mark.usefixtures("backend")


def python(code):
    return f'python3 -ISc "from socket import *; {code}"'


def ways_to(server):
    """Plain TCP, Multipath TCP and Fast Open."""
    place = server.getsockname()
    ways = (f"socket().connect({place})", f"socket(proto=262).connect({place})")
    return [python(way) for way in (*ways, f"socket().sendto(b'x', MSG_FASTOPEN, {place})")]


def test_only_the_workspace_is_changed_and_nothing_beside_it_is_seen(machine):
    decoys = [machine.write(path) for path in ("home/.ssh/id", "home/notes", "home/data/squad/log", "other/file")]
    shell = machine.shell()
    shell("echo made > file")
    assert (machine.workspace / "file").read_text() == "made\n"
    assert shell.fails(f"ls {machine.folder}/other || ln {decoys[-1]} linked || mv {decoys[-1]} moved")
    for decoy in decoys:
        assert shell.fails(f"cat {decoy}")
        shell.result(f"mkdir -p {decoy.parent}; echo changed > {decoy}")
        assert decoy.read_text() == "decoy"
    assert shell.fails("head -c0 /etc/shadow")


def test_it_has_no_capabilities_and_no_secrets_of_the_worker(machine):
    machine.environ |= {"OPENAI_API_KEY": "decoy", "UNLISTED": "decoy"}
    shell = machine.shell()
    # Not the bounding set, where a bubblewrap built for an older kernel leaves the newest capabilities. That set only
    # limits what running a program may add, and with NoNewPrivs it adds nothing, even for root.
    privileges = shell("awk '/^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)/ {print $2}' /proc/self/status /proc/$$/status")
    assert privileges.split() == [*["0" * 16] * 4, "1"] * 2
    assert shell.fails(": >> /proc/sys/kernel/hostname")
    assert shell("echo piped > /dev/stderr") == "piped"
    assert "decoy" not in shell("cat /proc/$$/environ")
    assert shell("yes | head -1; kill -0 $$") == "y"
    assert shell.result("kill -TERM $$").exit_code == 128 + 15


def test_bubblewrap_also_hides_the_system_and_other_processes(machine, backend):
    shell = machine.shell()
    is_hidden = backend == "bubblewrap"
    assert (shell("cd /proc; echo [0-9]*") == "1 2") == is_hidden
    assert shell.fails("test -e /etc/shadow") == is_hidden
    if is_hidden:
        assert shell.fails("test -w /usr || test -w /etc || test -w /")
        assert shell("find /proc/sys/kernel -type f -writable") == ""


def test_it_cannot_read_signal_or_limit_a_process_of_the_same_user(machine):
    # Without capabilities, like a worker in a container. One that had some would be out of reach for that alone.
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    argv = [*powerless, "sh", "-c", "echo; read -r _"]
    with subprocess.Popen(argv, stdin=-1, stdout=-1, env={"KEY": "decoy", "PATH": os.defpath}) as worker:
        worker.stdout.readline()
        pid, shell = worker.pid, machine.shell()
        for attempt in (f"grep decoy /proc/{pid}/environ", f"kill -CONT {pid}", f"prlimit --pid {pid} --core=0"):
            assert shell.fails(attempt), attempt
            subprocess.run([*powerless, "sh", "-c", attempt], check=True, capture_output=True)


def test_it_cannot_connect_to_redis(machine, monkeypatch):
    monkeypatch.chdir(machine.folder)  # A socket's path must be short.
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind("redis.sock")
        unix.listen()
        shell = machine.shell()
        for attempt in (*ways_to(tcp), python("socket(AF_UNIX).connect('../redis.sock')")):
            assert shell.fails(attempt), attempt
        assert not shell.fails(python("socketpair()"))


def test_without_the_network_it_cannot_listen_on_the_workers(machine, backend):
    shell = machine.shell()
    if backend == "Landlock":  # To listen without binding takes a port that Landlock is not asked about.
        assert shell.fails(python("socket().listen()"))
    else:
        assert shell("readlink /proc/self/ns/net") != os.readlink("/proc/self/ns/net")


def test_with_the_network_on_only_landlock_keeps_redis_closed(machine, backend):
    with socket.create_server(("127.0.0.1", 0)) as redis, socket.create_server(("127.0.0.1", 0)) as other:
        machine.redis_url = f"redis://127.0.0.1:{redis.getsockname()[1]}"
        shell = machine.shell(sandbox_network=True)
        shell(ways_to(other)[0])
        assert shell.fails(" || ".join(ways_to(redis))) == (backend == "Landlock")


@pytest.mark.parametrize("network", [False, True])
def test_datagrams_leave_only_with_the_network(machine, network):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        machine.shell(sandbox_network=network).result(f"echo > /dev/udp/127.0.0.1/{server.getsockname()[1]}")
        assert bool(select.select([server], [], [], 0)[0]) == network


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
    assert machine.shell()("cat ~/kept $TMPDIR/kept").split() == ["a", "b"]
    assert machine.shell(session="two").fails(
        f"cat ~/kept || cat $TMPDIR/kept || cat {machine.squad_home}/scratch/worker-one/home/kept"
    )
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


def test_secrets_stay_hidden_in_a_workspace_that_holds_them(machine, monkeypatch, backend):
    secrets = ["home/.ssh/id", "home/.netrc", "home/.unheard-of/token", "home/data/squad/redis/data"]
    for path in secrets:
        machine.write(path)
    machine.write("home/notes", "plain")
    (machine.folder / "link").symlink_to("home/.netrc")
    monkeypatch.chdir(machine.folder)  # A socket's path must be short.
    with socket.socket(socket.AF_UNIX) as redis, socket.socket(socket.AF_UNIX) as other:
        redis.bind("redis.sock")
        other.bind("other.sock")
        redis.listen()
        other.listen()
        shell = machine.shell(machine.folder)
        assert shell.fails(python("socket(AF_UNIX).connect('redis.sock')"))
        if backend == "bubblewrap" or landlock.version() >= 9:
            shell(python("socket(AF_UNIX).connect('other.sock')"))
    assert shell("cat home/notes") == "plain"
    assert shell.fails("grep -R decoy .")
    assert shell.fails("mv home moved || mv home/data home/moved || touch home/.ssh/new || rm home/.netrc")
    shell("touch workspace/new ~/private; echo -n plain > home/notes")
    assert shell.fails("touch home/data/new") == (backend == "Landlock")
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
    assert shell.fails(f"touch ../new || touch {readable[1]}/new || echo >> {extra} || cat {other}")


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
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"if {ways_to(server)[0]} 2>/dev/null; then echo reached; else echo refused; fi"
        assert asyncio.run(run_shell(bench, command, 60)).output.strip() == ("refused" if is_edited else "reached")


def test_the_proxy_is_the_only_way_out(machine):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=machine.folder)) as server:
        machine.write("page", "served")
        place = f"127.0.0.1:{server.server_port}"
        shell = machine.shell(sandbox_hosts=[place], fetch_allow=[place])
        threading.Thread(target=server.handle_request, daemon=True).start()
        fetch = f"import urllib.request as web; print(web.urlopen('http://{place}/page').read().decode())"
        assert shell(python(fetch)) == "served"
        assert shell.fails(" || ".join(ways_to(server.socket)))
