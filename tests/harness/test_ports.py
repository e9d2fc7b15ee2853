import subprocess
import sys

from tests.harness import free_port


def test_another_process_never_gets_a_port_that_this_one_has(pytestconfig):
    program = "from tests.harness.ports import free_port; print(*(free_port() for _ in range(150)))"
    mine = [free_port()]

    theirs = subprocess.check_output([sys.executable, "-c", program], cwd=pytestconfig.rootpath).split()

    assert len({*mine, *map(int, theirs)}) == 151
