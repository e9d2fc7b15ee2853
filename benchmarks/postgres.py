"""A throwaway Postgres with its default durability: fsync and synchronous_commit are on."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.processes import ROOT, output_of, running
from tests.harness import free_port, until

_CONDA = ROOT / ".tools" / "postgres"


@cache
def programs():
    """The folder that holds them."""
    if not _find():
        _install()
    return _find()


def version():
    return output_of(programs() / "postgres", "--version")


@contextmanager
def postgres():
    """Yields the process and its URL."""
    with tempfile.TemporaryDirectory() as folder:
        port, options = str(free_port()), {"cwd": folder, **_account(folder)}
        output_of(programs() / "initdb", "-D", "data", "-U", "bench", "-A", "trust", "-E", "UTF8", **options)
        command = [programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        # SIGTERM would wait for the clients to leave.
        with running(command, stop=signal.SIGINT, **options) as process:
            probe = [programs() / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port, "-U", "bench", "-d", "postgres"]
            until(lambda: subprocess.run(probe).returncode == 0)
            yield process, f"postgresql://bench@127.0.0.1:{port}/postgres"


def stored_bytes(url):
    """The tables with their TOAST and indexes, without the write-ahead log."""
    query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    return int(output_of(programs() / "psql", "-XAtc", query, url))


def _account(folder):
    """Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _find():
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which("initdb", path=os.pathsep.join(map(str, [*os.get_exec_path(), *debians, _CONDA / "bin"])))
    return found and Path(found).resolve().parent


def _install():
    if conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None):
        print(f"  No Postgres was found. Installing conda-forge's in {_CONDA}.")
        output_of(conda, "create", "-y", "-p", _CONDA, "--override-channels", "-c", "conda-forge", "postgresql")
    elif shutil.which("apt-get") and os.geteuid() == 0:
        print("  No Postgres was found. Installing it with apt-get.")
        output_of("apt-get", "update")
        output_of("apt-get", "install", "-y", "postgresql", env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    else:
        raise SystemExit("No Postgres was found. Install it, and put its initdb on PATH.")
