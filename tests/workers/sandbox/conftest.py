"""Every secret here is a decoy that the test made, in a home of its own."""

import asyncio
import os
import subprocess
from pathlib import Path

import pytest

from squad.config import bubblewrap, landlock
from squad.config.worker_settings import WorkerSettings
from squad.core import tool_names
from squad.core.spec import Lineage, SessionSpec
from squad.store.address import Address
from squad_workers.processes import CommandRunner
from squad_workers.sandbox.benches import Benches
from squad_workers.tools import run_shell


@pytest.fixture(scope="session")
def needs_bubblewrap():
    if problem := bubblewrap.probe().problem:
        pytest.skip(problem)


@pytest.fixture(params=["bubblewrap", "Landlock"])
def backend(request, monkeypatch):
    """Runs the test on each. Landlock is reached as users reach it: bubblewrap cannot run."""
    if request.param == "bubblewrap":
        request.getfixturevalue("needs_bubblewrap")
    elif problem := landlock.problem():
        pytest.skip(problem)
    else:
        monkeypatch.setattr(bubblewrap, "probe", lambda: bubblewrap.Bubblewrap(None, "bubblewrap is not installed"))
    return request.param


class Machine:
    def __init__(self, folder, runner):
        self.folder, self.runner = folder, runner
        self.home, self.workspace = folder / "home", folder / "workspace"
        self.squad_home, self.socket = self.home / "data/squad", folder / "redis.sock"
        self.squad_home.mkdir(parents=True)
        self.workspace.mkdir()
        self.redis_url = f"unix://{self.socket}"
        self.environ = {"PATH": os.defpath, "HOME": str(self.home)}

    def write(self, path, text="decoy"):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)
        if text.startswith("#!"):
            (self.folder / path).chmod(0o755)
        return self.folder / path

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
        subprocess.run(["git", *identity, *arguments], cwd=cwd or self.workspace, env=self.environ, check=True)

    def benches(self, **settings):
        redis = Address.parse(self.redis_url)
        return Benches(WorkerSettings(**settings), self.runner, self.environ, self.squad_home, redis, "worker")

    def spec(self, tools=tool_names.CODING, **lineage):
        fixed = {"run": {}, "model_is_replaceable": False, "prompt": "", "skills": ""}
        return SessionSpec(lineage=Lineage(**lineage), cwd=str(self.workspace), tools=tools, **fixed)

    def bench(self, directory=None, *, spec=None, session="one", readable=(), set_up=False, **settings):
        benches = self.benches(**settings)
        opener = benches.open_for_set_up if set_up else benches.open
        return asyncio.run(opener(session, spec or self.spec(), directory or self.workspace, lambda: None, readable))

    def shell(self, *arguments, **options):
        return Shell(self.bench(*arguments, **options))


class Shell:
    def __init__(self, bench):
        self.bench = bench

    def result(self, command, timeout=60):
        return asyncio.run(run_shell(self.bench, command, timeout))

    def __call__(self, command):
        result = self.result(command)
        assert result.exit_code == 0, result.output
        return result.output.strip()

    def fails(self, command):
        """Unlike a bare exit status, this is not satisfied by a sandbox that failed to start."""
        return self(f"if ({command}) >/dev/null 2>&1; then echo worked; else echo failed; fi") == "failed"


@pytest.fixture
def machine(tmp_path):
    runner = CommandRunner()
    runner.start()
    yield Machine(Path(os.path.realpath(tmp_path)), runner)
    runner.close()
