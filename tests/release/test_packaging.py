"""How squad reaches a user: the wheel, the pins and `make run`."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLACE_IN_WHEEL = {
    "squad": "squad",
    "presets": "squad/presets",
    "skills": "squad/skills",
    "workers/squad_workers": "squad_workers",
}


def test_the_wheel_holds_every_source_file(tmp_path):
    # A copy, because setuptools also packs whatever an earlier build of the checkout listed.
    source, expected = tmp_path / "source", set()
    for folder, place in PLACE_IN_WHEEL.items():
        copy = shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        expected |= {f"{place}/{file.relative_to(copy)}" for file in copy.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    # This builds the wheel from the sdist, so it checks both.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source], check=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        about = {name.partition(".dist-info/")[2]: wheel.read(name) for name in set(wheel.namelist()) - packed}
    assert b"License-Expression: Apache-2.0" in about["METADATA"]
    assert about["licenses/LICENSE"] == (ROOT / "LICENSE").read_bytes()
    assert packed == expected
    assert {"squad/py.typed", "squad_workers/py.typed", "squad/presets/lead.md", "squad/store/lua/claim.lua"} <= packed


def test_constraints_are_plain_pins():
    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert pins
    assert [pin for pin in pins if not re.fullmatch(r"[\w.-]+==[\w.]+", pin)] == []


@pytest.fixture
def make_run(tmp_path):
    """`make run` without the set-up, and with a `squad` that prints its folder and its arguments."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    squad = tmp_path / ".venv" / "bin" / "squad"
    squad.parent.mkdir(parents=True)
    squad.write_text('#!/bin/sh\nprintf "%s\\0" "$(pwd -P)" "$@"\n')
    squad.chmod(0o755)

    def run(*variables):
        command = ["make", "--old-file=install", "--old-file=redis", "--old-file=bubblewrap", "run", *variables]
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DIR": "/meant/for/another/program"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "task",
    [
        """It's "quoted"; and # no comment, 100% *""",
        "$(error expanded) $(shell echo no) ${HOME} $$ $HOME $(unclosed $",
        "`echo no` \\n a=b \\",
        "--help",
        "two\nlines, naïve",
    ],
)
def test_make_passes_the_task_on_unchanged(make_run, tmp_path, task):
    result = make_run(f"TASK={task}")
    assert (result.stdout.split("\0"), result.stderr) == ([str(tmp_path), "run", "--", task, ""], "")


def test_make_passes_the_check_on_unchanged(make_run):
    check = 'pytest -k "a or b" $(error expanded) *'
    assert make_run("TASK=Go", f"CHECK={check}").stdout.split("\0")[1:] == ["run", f"--check={check}", "--", "Go", ""]


@pytest.mark.parametrize("prefix", ["", "~/", "{}/"])
def test_make_runs_the_task_in_dir(make_run, tmp_path, prefix):
    repo = tmp_path / "-my $(repo)"
    repo.mkdir()
    assert make_run("TASK=Go", f"DIR={prefix.format(tmp_path)}{repo.name}").stdout.split("\0")[0] == str(repo)


@pytest.mark.parametrize(
    ("variables", "message"),
    [([], "There is no task"), (["TASK= "], "There is no task"), (["TASK=Go", "DIR=/no/such"], "enter: /no/such")],
)
def test_make_refuses_to_run_without_a_task_or_a_folder(make_run, variables, message):
    result = make_run(*variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[0]
