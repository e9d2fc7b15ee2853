"""Fixes each failing pytest test of the current git repository, and leaves each fix on a branch of its own.

python fix_tests.py --cheap anthropic/claude-haiku-4-5 --strong anthropic/claude-opus-4-6 --max-cost 10

The cheap model tries them all at once, each in a copy of the files. The strong one gets only those that it fails.
A fix counts only if its test then passes with no test file changed. Your own files stay as they are.
Run it again at the same commit, and it goes on with the tests that are left.
"""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from squad import Budget, Squad, SquadError, Usage

PYTEST = ["python3", "-m", "pytest", "-q"]
# What decides whether a test passes, besides the code.
PROTECTED = ["tests/**", "test_*.py", "*_test.py", "conftest.py", "pytest.*", "pyproject.toml", "setup.cfg", "tox.ini"]


def clean_commit() -> str:
    """A branch begins at this commit, so it could not hold a fix to a file with uncommitted changes."""
    if subprocess.run(["git", "diff", "--quiet", "HEAD", "--"], capture_output=True, check=False).returncode:
        sys.exit("Run this in a git repository, with your changes committed.")
    return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()


def failing_tests() -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        # pytest names tests from its root, and the checks run in this directory.
        command = [*PYTEST, "--rootdir=.", "--continue-on-collection-errors", "-o", f"cache_dir={cache}"]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        failures = Path(cache, "v/cache/lastfailed")
        if failures.exists():
            return list(json.loads(failures.read_text()))
    if run.returncode:
        sys.exit(f"pytest did not run the tests:\n{run.stdout}{run.stderr}")
    return []


def item(test: str) -> dict[str, Any]:
    return {
        "task": f"Make this test pass, by fixing the code that it tests: {test}",
        "check": shlex.join([*PYTEST, test]),
        "metadata": {"test": test},
    }


def branch_for(test: str) -> str:
    name = re.sub(r"\W+", "-", test.split("::", 1)[-1])[:60].strip("-")
    return f"fix/{name}-{hashlib.sha256(test.encode()).hexdigest()[:6]}"


def main(cheap: str, strong: str, max_cost: float) -> int:
    commit, tests, fixed, usage = clean_commit(), failing_tests(), 0, Usage()
    with Squad(model=cheap) as squad:
        for report in squad.map(
            map(item, tests),
            key=f"fix-tests-{commit}",
            preset="anvil",
            isolation="worktree",
            protect=PROTECTED,
            retry_model=strong,
            budget=Budget(usd=max_cost),
        ):
            test = report.metadata["test"]
            usage += report.total_usage
            if report.status != "completed":
                print(f"{test}: not fixed: {report.error}")
            elif not report.patch:
                print(f"{test}: not fixed: it passed with no change, so it may be flaky")
            else:
                try:
                    squad.subagent(report.id).apply(branch=branch_for(test), message=f"Fix {test}")
                except SquadError as error:
                    print(f"{test}: fixed in session {report.id}, but on no branch: {error}")
                    continue
                print(f"{test}: fixed by {report.model} on {branch_for(test)}")
                fixed += 1
    print(f"{fixed} of {len(tests)} fixed, for {'an unknown cost' if usage.cost is None else f'${usage.cost:.2f}'}")
    return 0 if fixed == len(tests) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cheap", required=True, help="the model that tries first")
    parser.add_argument("--strong", required=True, help="the model for the rest")
    parser.add_argument("--max-cost", type=float, default=5, help="US dollars, over all runs at this commit")
    try:
        sys.exit(main(**vars(parser.parse_args())))
    except SquadError as error:
        sys.exit(str(error))
