"""Where the tests run as root, as in CI, this repeats the core of the confinement suite as a user who is not."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from squad.config import bubblewrap

SUITE = Path(__file__).with_name("test_confinement.py")
# The whole suite would take too long to run twice.
CORE = "only_the_workspace or no_capabilities or same_user or connect_to_redis or only_way_out"
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--bounding-set=-all", "--no-new-privs")


def showing(folders):
    """bubblewrap's arguments for a machine with its own /tmp, on which anyone can reach these, even in root's home."""
    closed = {above for folder in folders for above in folder.parents if not above.stat().st_mode & stat.S_IXOTH}
    words = ["--dev-bind", "/", "/", "--perms", "1777", "--tmpfs", "/tmp"]
    words += [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    for folder in sorted(folders):
        words += [word for above in reversed(folder.parents[:-1]) for word in ("--dir", above)]
        words += ["--ro-bind", folder, folder]
    return words


@pytest.mark.skipif(os.getuid() != 0, reason="the suite itself runs as a user who is not root")
def test_confinement_holds_for_a_user_who_is_not_root(needs_bubblewrap, pytestconfig):
    needed = {Path(folder).resolve() for folder in (sys.base_prefix, sys.prefix, pytestconfig.rootpath)}
    machine = [bubblewrap.probe().program, *showing(needed), "--die-with-parent"]
    suite = [sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", SUITE, "-k", CORE]
    environment = {"PATH": os.environ["PATH"], "HOME": "/tmp", "HYPOTHESIS_STORAGE_DIRECTORY": "/tmp/hypothesis"}

    done = subprocess.run([*machine, *AS_NOBODY, *suite], env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    if "skipped" in done.stdout:
        pytest.skip(f"a back end is not there for that user: {done.stdout[-300:]}")
