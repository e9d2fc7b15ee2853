"""The hardware and versions that the figures belong to."""

import platform
import re
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

import psutil

import squad
from benchmarks.processes import output_of
from squad.local.redis_server import find_program


def describe():
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    memory = psutil.virtual_memory().total / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("celery", "litellm", "aiohttp", "redis"))
    redis = output_of(find_program(), "--version").partition(" sha=")[0]
    return (
        f"{_processor()}, {cores} cores, {memory:.0f} GiB, {platform.platform()}, stores on {_file_system()}\n"
        f"squad {squad.__version__} ({_commit()}), Python {platform.python_version()}, {libraries}\n"
        f"{redis}, with appendonly yes and appendfsync always"
    )


def _processor():
    if platform.system() == "Darwin":
        return output_of("sysctl", "-n", "machdep.cpu.brand_string")
    named = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


def _file_system():
    """On a tmpfs an fsync costs nothing. TMPDIR moves the stores."""
    folder = Path(tempfile.gettempdir()).resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype


def _commit():
    described = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True, text=True)
    return described.stdout.strip() or "no commit"
