"""`pytest --quick` leaves out the tests that need a worker, LiteLLM or the sandbox, or are marked `slow`."""

import subprocess
import sys

import pytest

from tests.harness.forks import Fork

# `route` loads LiteLLM, and `machine` runs commands in a sandbox.
_COSTLY_FIXTURES = {"fleet", "_shared_fleet", "browser", "route", "machine", "needs_bubblewrap"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that need no worker")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    return _COSTLY_FIXTURES.isdisjoint(item.fixturenames) and not item.get_closest_marker("slow")


def _may_start_workers(program, *arguments):
    """Local mode and the `squad` command start theirs from a new Python, out of our sight."""
    return program == "squad" or (program == sys.executable and bool({"-m", "-c"} & set(arguments[:3])))


@pytest.fixture(scope="session", autouse=True)
def _start_no_worker_when_quick(pytestconfig):
    """A test that gets its worker from no fixture is skipped at the moment when it would start one."""
    start_process = subprocess.Popen.__init__

    def start_unless_python(self, args, *others, **options):
        if isinstance(args, list | tuple) and _may_start_workers(*args):
            pytest.skip("starts another Python")
        start_process(self, args, *others, **options)

    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("quick"):
            patch.setattr(Fork, "__init__", lambda *_, **__: pytest.skip("starts a worker or a command"))
            patch.setattr(subprocess.Popen, "__init__", start_unless_python)
        yield
