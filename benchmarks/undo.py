"""What tracking changes for undo adds to a step, against `git status` in the same repository."""

import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.results import require, show, show_median
from squad.testing import call
from tests.harness import Fleet
from tests.harness.repos import git, make_repo, write

_STEPS = {
    "a command that changes a file": lambda step: call("run_command", command=f"echo {step} >> p0/m0/f0.py"),
    "a command that changes nothing": lambda step: call("run_command", command=f"echo {step}"),
    "write_file": lambda step: call("write_file", path=f"p0/m0/{time.monotonic_ns()}.py", content=f"{step}\n"),
}


def run(quick):
    count, steps = (100, 3) if quick else (20_000, 20)
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        files = {f"p{n // 400}/m{n // 20 % 20}/f{n % 20}.py": f"value = {n}\n" * 20 for n in range(count)}
        git(fleet.workspace, "init", "--quiet")
        git(fleet.workspace, "config", "gc.auto", "0")
        repo, plain = make_repo(fleet.workspace, files), Path(folder, "plain")
        write(plain, {"p0/m0/f0.py": ""})
        fleet.worker()
        for what, act in _STEPS.items():
            _, *untracked = _steps(fleet, plain, act, steps)
            status = statistics.median(_status(repo) for _ in range(steps))
            first, *tracked = _steps(fleet, repo, act, steps)
            more = [each - statistics.median(untracked) for each in tracked]
            added = show_median(f"{what}: added to a step", more, "ms")
            detail = f"(git status {status:.0f} ms; a turn's first such step {first:.0f} ms)"
            show(f"{what}: against git status", added / status, "x", at_most=3, detail=detail)


def _status(repo):
    began = time.monotonic()
    git(repo, "status")
    return (time.monotonic() - began) * 1000


def _steps(fleet, directory, act, count):
    """The milliseconds from each request to the model to the next."""
    moments = []

    def script(request):
        moments.append(time.monotonic())
        return act(request.step) if request.step <= count else "Done"

    fleet.model.script = script
    agent = fleet.squad(cwd=directory).start("Work", preset="anvil")
    report = agent.wait(120)
    require(report.status == "completed", f"the session failed: {report.error}")
    if directory == fleet.workspace:
        require(bool(agent.diff()) == (act is not _STEPS["a command that changes nothing"]), "its diff is wrong")
    return [(later - earlier) * 1000 for earlier, later in pairwise(moments)]
