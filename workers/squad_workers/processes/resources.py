"""Limits on a command's memory, processes and temporary disk.

They are measured while it runs, because the kernel's own do not fit. A control group needs privileges. A limit on
address space stops Node, Go and the JVM from starting, and one on processes counts all of the user's, and spares root.
"""

import asyncio
import math
import os
import resource
import shutil
import signal
import stat
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from cachetools import TTLCache, cached

from squad.core.limits import MIB
from squad_workers.processes.watchdog import signal_group

LOOK_SECONDS = 0.25
RESERVE_BYTES = 1024 * MIB
"""Temporary files leave this much of their disk free, as a local Redis writes to the same one."""
SMALL_BYTES = 64 * MIB
"""A session may have this much however full the disk is, since it is not the cause."""
_LITTLE_ROOM_BYTES = 5 * RESERVE_BYTES
_GLANCES = 25
_SPARE_THREADS = 8192
# Its own threads, so that a look neither queues behind file reads nor holds them up.
_lookers = ThreadPoolExecutor(4, "squad-limits")


class TempDisk:
    """A session's private home and temp folder."""

    def __init__(self, folder: Path, most_bytes: float, empty: Callable[[], None]) -> None:
        self.folder, self.empty, self._most = folder, empty, most_bytes
        self._used, self._free_then, self._next_count = 0, 0, 0.0

    async def pause(self) -> None:
        """Until the next look, which comes early if a disk with little room is losing it fast."""
        with suppress(OSError):
            if (free := shutil.disk_usage(self.folder).free) < _LITTLE_ROOM_BYTES:
                for _ in range(_GLANCES):
                    await asyncio.sleep(LOOK_SECONDS / _GLANCES)
                    if free - shutil.disk_usage(self.folder).free > SMALL_BYTES:
                        break
                return
        await asyncio.sleep(LOOK_SECONDS)

    def excess(self, unnamed_bytes: int) -> str | None:
        free = shutil.disk_usage(self.folder).free
        # Counting many files is slow, so it is done seldom, unless the disk has lost enough to matter.
        at_most = self._used + unnamed_bytes + max(0, self._free_then - free)
        if (began := time.monotonic()) >= self._next_count or self._judge(at_most, free):
            self._used, self._free_then = _size(self.folder), free
            self._next_count = began + 20 * (time.monotonic() - began)
        return self._judge(self._used + unnamed_bytes, free)

    def _judge(self, used: int, free: int) -> str | None:
        if used > self._most:
            return f"the limit of {self._most / MIB:,.0f} MiB on temporary disk (SQUAD_COMMAND_TEMP_MIB)"
        if used > SMALL_BYTES and free < RESERVE_BYTES:
            return f"the limit on temporary disk, which must leave {RESERVE_BYTES // MIB:,} MiB of the disk free"
        return None


@dataclass(frozen=True)
class Limits:
    memory_bytes: float = math.inf
    processes: float = math.inf
    disk: TempDisk | None = None


class Meter:
    """Holds one command to its limits."""

    def __init__(self, limits: Limits, pid: int, cwd: Path) -> None:
        self._limits, self._pid, self._cwd = limits, pid, cwd
        self._met: str | None = None
        self._full_disk: TempDisk | None = None

    def brace(self) -> None:
        """Before the command begins, have the kernel stop what could do harm between two looks."""
        if sys.platform != "linux" or self._limits == Limits():
            return
        with suppress(OSError):  # If memory runs out, the command is killed before the worker or Redis.
            Path(f"/proc/{self._pid}/oom_score_adj").write_text("1000")
        with suppress(OSError, ValueError):
            if self._limits.processes < math.inf:
                threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
                self._lower(resource.RLIMIT_NPROC, threads + int(self._limits.processes) + _SPARE_THREADS)
            # One call can allocate a file of any size. This binds the workspace too, so only if it is on that disk.
            if (disk := self._limits.disk) and disk.folder.stat().st_dev == self._cwd.stat().st_dev:
                free = shutil.disk_usage(disk.folder).free
                self._lower(resource.RLIMIT_FSIZE, max(free - RESERVE_BYTES // 2, free // 2))

    async def until_met(self) -> None:
        while not self._met:
            await (self._limits.disk.pause() if self._limits.disk else asyncio.sleep(LOOK_SECONDS))
            if self._limits != Limits():
                await asyncio.get_running_loop().run_in_executor(_lookers, self._look)
        signal_group(self._pid, signal.SIGSTOP)  # At once, as the kill takes a moment.

    async def settle(self) -> str | None:
        """Once the command is dead: which limit it met, if any, and what the model can do about it."""
        if self._limits.disk:
            await asyncio.get_running_loop().run_in_executor(_lookers, self._settle_disk)
        return self._met

    def _lower(self, kind: int, value: int) -> None:
        if sys.platform == "linux":
            present = resource.prlimit(self._pid, kind)
            soft, hard = (value if each == resource.RLIM_INFINITY else min(each, value) for each in present)
            resource.prlimit(self._pid, kind, (soft, hard))

    def _settle_disk(self) -> None:
        self._look_at_disk(())
        if self._full_disk:
            self._full_disk.empty()

    def _look(self) -> None:
        limits, family = self._limits, _family(self._pid)
        if len(family) > limits.processes:
            self._met = f"the limit of {limits.processes:,} processes (SQUAD_COMMAND_PROCESSES). Run fewer at once."
        elif _holds_more(family, limits.memory_bytes - _in_memory_files(family, self._cwd)):
            self._met = (
                f"the limit of {limits.memory_bytes / MIB:,.0f} MiB of memory (SQUAD_COMMAND_MEMORY_MIB). "
                "Do less at once."
            )
        else:
            self._look_at_disk(family)

    def _look_at_disk(self, family: Sequence[int]) -> None:
        with suppress(OSError):
            if (disk := self._limits.disk) and (met := disk.excess(_unnamed_bytes(family, disk.folder))):
                self._met = f"{met}. Your temp folder and private home have been emptied. Write less there."
                self._full_disk = disk


@cached(TTLCache(1, ttl=LOOK_SECONDS / 2), lock=threading.Lock())
def _followers() -> dict[int, list[int]]:
    """By pid, its children and the members of its session. Commands share one look through the machine's processes."""
    followers = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            for leader in {psutil.Process(pid).ppid(), os.getsid(pid)}:
                followers[leader].append(pid)
    return dict(followers)


def _family(leader: int) -> list[int]:
    """Elders first."""
    followers, family, known = _followers(), [leader], {leader}
    for pid in family:
        new = [each for each in followers.get(pid, ()) if each not in known]
        known.update(new)
        family.extend(new)
    return family


def _holds_more(family: Sequence[int], most_bytes: float) -> bool:
    def total(measure: Callable[[psutil.Process], int]) -> int:
        held = 0
        for pid in family:
            with suppress(psutil.Error):
                held += measure(psutil.Process(pid))
        return held

    # The quick figure counts a page once for each process that shares it. The exact one is slow.
    return total(lambda process: process.memory_info().rss) > most_bytes and total(_own_share) > most_bytes


def _own_share(process: psutil.Process) -> int:
    with suppress(psutil.AccessDenied, AttributeError):
        return int(process.memory_full_info().pss)
    return int(process.memory_info().rss)


def _in_memory_files(family: Sequence[int], cwd: Path) -> int:
    """In the file systems that bubblewrap makes: its root, /dev with /dev/shm, and the throwaway layer."""
    for pid in family:
        with suppress(OSError):
            own = [
                os.statvfs(inside)
                for place in ("/", "/dev", cwd)
                if os.stat(inside := f"/proc/{pid}/root{place}").st_dev != os.stat(place).st_dev
            ]
            if own:
                return sum({(each.f_blocks - each.f_bfree) * each.f_frsize for each in own})
    return 0


def _unnamed_bytes(family: Sequence[int], folder: Path) -> int:
    """Files on the folder's disk that are open but have no name, as temporary ones often are."""
    device = folder.stat().st_dev
    files = (each for pid in family for _, each in _entries(f"/proc/{pid}/fd", follow=True))
    return sum(
        {each.st_ino: each.st_blocks * 512 for each in files if (each.st_dev, each.st_nlink) == (device, 0)}.values()
    )


def _size(folder: Path) -> int:
    sizes, folders = {}, [str(folder)]
    while folders:
        for path, facts in _entries(folders.pop(), follow=False):
            sizes[facts.st_ino] = facts.st_blocks * 512
            if stat.S_ISDIR(facts.st_mode):
                folders.append(path)
    return sum(sizes.values())


def _entries(folder: str, *, follow: bool) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                yield entry.path, entry.stat(follow_symlinks=follow)
