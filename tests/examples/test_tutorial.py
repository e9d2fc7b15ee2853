"""The tutorial's commands run in one shell, in order, and print what the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

from squad.testing import call
from tests.examples.running import ROOT

PAGE = ROOT / "docs/tutorial.md"
BOUNDARY = "--- next command ---"

CAUSE = "split() in bills.py rounds every share down and drops the remainder, so 1000 / 3 adds up to 999."
FIX = "    share, left = divmod(cents, people)\n    return [share + 1] * left + [share] * (people - left)"
GUARD = '    if people < 1:\n        raise ValueError("A bill needs at least one person")\n    share, left'
ANSWERS = {
    "Find out why": [
        call("read_file", path="bills.py"),
        call("save_handoff", path="cause.md", content=CAUSE + "\n"),
        "split() loses the cents that do not divide evenly. The details are in cause.md.",
    ],
    "Fix the bug": [
        call("read_handoff", path="cause.md"),
        call("edit_file", path="bills.py", old_text="    return [cents // people] * people", new_text=FIX),
        call("run_command", command="python3 test_bills.py"),
        "Done. The first people now pay one spare cent each, and the test passes.",
        call("edit_file", path="bills.py", old_text="    share, left", new_text=GUARD),
        "Done. split() now raises ValueError for fewer than one person.",
    ],
    "Review the change": [
        call("run_command", command="git diff HEAD"),
        "Approve. One minor finding: split(1000, 0) raises ZeroDivisionError, which does not say what is wrong.",
    ],
    "Explain bills.py": ["bills.py splits a bill into shares that differ by at most a cent."],
    "Explain test_bills.py": ["test_bills.py checks an even split, and that an uneven one loses nothing."],
}


def script(request):
    return next(answers for task, answers in ANSWERS.items() if task in request.task)[request.step]


def steps():
    """Each command with the output that the page shows for it. The first block installs squad, and is left out."""
    _, *blocks = (token for token in MarkdownIt().parse(PAGE.read_text(encoding="utf-8")) if token.type == "fence")
    for block in blocks:
        if block.info == "console":
            yield from re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.content)
        elif block.info == "python":
            yield f"cat > explain.py <<'EOF'\n{block.content}EOF", ""
        else:
            yield block.content, ""


def outputs(commands, folder, environment):
    path = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", f"\necho {BOUNDARY}\n".join(commands)],
        cwd=folder,
        env=environment | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split(f"{BOUNDARY}\n")


def steady(output):
    """Without what differs between runs and machines: ids, times, token counts, and notices about the sandbox."""
    lines = (line for line in output.splitlines() if "sandbox" not in line)
    return [re.sub(r"\b[0-9a-f]{16}\b|\d\d:\d\d:\d\d|\b[\d.]+[kms]\b", "#", line).split() for line in lines]


def test_each_command_prints_what_the_page_shows(hub, model):
    model.script = script
    commands, shown = zip(*steps(), strict=True)

    printed = outputs(commands, hub.workspace, hub.environment)

    assert [*zip(commands, map(steady, printed), strict=True)] == [*zip(commands, map(steady, shown), strict=True)]
