import asyncio
import os

import pytest

from squad_workers.processes import CommandRunner
from squad_workers.processes.environment import command_environment
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools import CODING_TOOLS


@pytest.fixture
def root(tmp_path):
    (tmp_path / "workspace").mkdir(exist_ok=True)
    return tmp_path / "workspace"


@pytest.fixture
def bench(root):
    return Workbench(root, CommandRunner(), lambda: None, command_environment(os.environ, []))


@pytest.fixture
def runner(bench):
    bench.runner.start()
    yield bench.runner
    bench.runner.close()


@pytest.fixture
def call(bench):
    return lambda name, **arguments: asyncio.run(CODING_TOOLS[name].call(bench, arguments))
