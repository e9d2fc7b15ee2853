"""The limits here are small, and each command stops by itself soon after passing one."""

import asyncio
import shutil
import subprocess
from collections import namedtuple
from contextlib import aclosing

import pytest

from squad.core import tool_names
from squad.core.tool import ToolError
from squad_workers.processes import output, resources
from squad_workers.tools import CODING_TOOLS, run_shell

HOLD = "python3 -c 'import os, time; held = b\"x\" * ({} << 20); {}; time.sleep({})'"


def told(bench, command, **arguments):
    async def run():
        async with aclosing(bench):
            await CODING_TOOLS["run_command"].call(bench, {"command": command, "timeout": 20, **arguments})

    with pytest.raises(ToolError) as error:
        asyncio.run(run())
    return str(error.value)


def test_memory_is_summed_over_a_commands_processes(backend, machine):
    one = HOLD.format(60, "pass", 30)
    message = told(machine.bench(command_memory_mib=100), f"echo began; {one} & {one}")
    assert "met the limit of 100 MiB of memory (SQUAD_COMMAND_MEMORY_MIB)" in message
    assert "\nbegan" in message


def test_memory_that_processes_share_counts_once(needs_bubblewrap, machine):
    assert machine.shell(command_memory_mib=150).result(HOLD.format(60, "os.fork(); os.fork()", 0.7)).exit_code == 0


@pytest.mark.parametrize("place", ["/dev/shm", "."])
def test_files_in_memory_count_as_memory(needs_bubblewrap, machine, place):
    bench = machine.bench(spec=machine.spec(tools=tool_names.RUN), command_memory_mib=40)
    message = told(bench, f"head -c 50M /dev/zero > {place}/big && sleep 30")
    if "Read-only file system" in message:
        pytest.skip("no throwaway layer here")
    assert "40 MiB of memory" in message


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_processes_are_counted_with_or_without_a_sandbox(backend, machine, sandbox):
    bench = machine.bench(command_processes=10, sandbox=sandbox)
    assert "the limit of 10 processes" in told(bench, "for _ in $(seq 12); do (sleep 30 &); done; sleep 30")


def test_without_a_sandbox_there_is_no_limit_unless_one_is_set(machine):
    shell, asking = machine.shell(sandbox="off"), "cat /proc/self/oom_score_adj; ulimit -Hu; ulimit -Hf"
    assert shell.bench.limits == resources.Limits()
    assert shell(asking) == subprocess.run(["bash", "-c", asking], capture_output=True, text=True).stdout.strip()


def test_a_background_command_is_held_to_the_limits(needs_bubblewrap, machine):
    command = "for _ in $(seq 12); do sleep 30 & done; wait"
    message = told(machine.bench(command_processes=10), command, background=True, wait_for="never")
    assert "Background command 1 is gone: it met the limit of 10 processes" in message


def test_temporary_files_add_up_across_commands_and_are_then_removed(backend, machine):
    shell = machine.shell(command_temp_mib=5)
    shell("head -c 9M /dev/zero > kept; mkdir ~/.cache; ln -s $PWD ~/link; head -c 3M /dev/zero > ~/.cache/one")

    assert "5 MiB on temporary disk" in told(shell.bench, "head -c 3M /dev/zero > $TMPDIR/two")
    assert shell("find ~/ $TMPDIR -name one -o -name two; ls") == "kept"


def test_a_temporary_file_without_a_name_counts(backend, machine):
    command = "exec 3> $TMPDIR/big; rm $TMPDIR/big; head -c 6M /dev/zero >&3; sleep 30"
    assert "5 MiB on temporary disk" in told(machine.bench(command_temp_mib=5), command)


def test_temporary_files_leave_room_on_the_disk_that_redis_shares(backend, machine, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(20 << 20))
    monkeypatch.setattr(resources, "SMALL_BYTES", 1 << 20)
    shell = machine.shell()

    assert shell("echo small > $TMPDIR/note; cat $TMPDIR/note") == "small"
    assert "MiB of the disk free" in told(shell.bench, "head -c 2M /dev/zero > $TMPDIR/big; sleep 30")
    assert "File size limit exceeded" in shell("fallocate -l 15M big; true")


def test_a_disk_that_is_filling_fast_is_looked_at_early(tmp_path, monkeypatch):
    free = [1000 << 20, 999 << 20, 500 << 20, 0]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(free.pop(0)))
    asyncio.run(resources.TempDisk(tmp_path, 1 << 30, lambda: None).pause())
    assert free == [0]


def test_the_kernel_covers_the_time_between_looks(backend, machine):
    score, processes = machine.shell()("cat /proc/self/oom_score_adj; ulimit -Hu").split()
    assert score == "1000"
    assert int(processes) < int(machine.shell(command_processes=0)("ulimit -Hu").replace("unlimited", "9999999999"))


@pytest.mark.parametrize("command", ["node -e 0", "go version", "java -version"])
def test_runtimes_start_under_the_defaults(backend, machine, command):
    if not shutil.which(command.split()[0], path=machine.environ["PATH"]):
        pytest.skip("not installed")
    assert machine.shell().result(command).exit_code == 0


def test_endless_output_is_read_at_a_bounded_pace(machine, monkeypatch):
    monkeypatch.setattr(output, "END_BYTES", 1024)
    monkeypatch.setattr(output, "PAUSE_SECONDS", 60)
    result = asyncio.run(run_shell(machine.bench(), "yes", 1))

    dropped = int(result.output.partition("\n[")[2].split()[0].replace(",", ""))
    assert result.timed_out
    assert 0 < dropped < 2 * output.LARGEST_PIPE_BYTES
