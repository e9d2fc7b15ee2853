"""Runs luacheck on the Lua scripts as Redis gets them, and reports each finding at its line in its own file.

A store script is joined to the shared files before it runs. Checked alone, it would be full of undefined names, and
the shared files of unused ones.
"""

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from squad.store.scripts import script

ROOT = Path(__file__).parents[1]
STORE = Path("squad/store/lua")
JOINER = Path("squad/store/scripts.py")


def luacheck(sources):
    """For each source, its findings as (line, message)."""
    findings = [[] for _ in sources]
    with tempfile.TemporaryDirectory() as folder:
        names = [str(number) for number in range(len(sources))]
        for name, source in zip(names, sources, strict=True):
            Path(folder, name).write_text(source, encoding="utf-8")
        command = ["luacheck", "--config", ROOT / ".luacheckrc", "--formatter=plain", "--codes", *names]
        result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    if result.returncode > 2:  # 1 is for warnings, and 2 for syntax errors.
        sys.exit(f"luacheck could not run. {result.stdout}")
    for finding in result.stdout.splitlines():
        name, line, _column, message = finding.split(":", 3)
        findings[int(name)].append((int(line), message.strip()))
    return findings


def origins(source, files):
    """For each line of `source` that comes from one of the files, that file and its line there."""
    found = {}
    for path, text in files.items():
        if text in source:
            before = source[: source.rindex(text)].count("\n")
            found |= {before + line: (path, line) for line in range(1, len(text.splitlines()) + 1)}
    return found


def problems(scripts, shared):
    """`scripts` maps a path to its own text and its joined source, and `shared` a path to its text."""
    users, complainers = defaultdict(set), defaultdict(set)
    all_findings = luacheck([source for _, source in scripts.values()])
    for (path, (text, source)), findings in zip(scripts.items(), all_findings, strict=True):
        origin = defaultdict(lambda: (JOINER, 1), origins(source, shared | {path: text}))
        for line in range(1, len(source.splitlines()) + 1):
            users[origin[line][0]].add(path)
        for line, message in findings:
            complainers[*origin[line], _with_own_lines(message, origin)].add(path)
    # What one script leaves unused, another may use. Any other fault of a shared file shows in all of them too.
    found = [finding for finding, paths in complainers.items() if paths == users[finding[0]]]
    found += [(path, 1, "no script is joined to this file") for path in shared if not users[path]]
    return [f"{path}:{line}: {message}" for path, line, message in sorted(found)]


def _with_own_lines(message, origin):
    return re.sub(r"on line (\d+)", lambda match: "at {}:{}".format(*origin[int(match[1])]), message)


def read(pattern):
    return {path.relative_to(ROOT): path.read_text(encoding="utf-8") for path in sorted(ROOT.glob(pattern))}


def main():
    scripts = {path: (text, script(path.stem).source) for path, text in read(f"{STORE}/*.lua").items()}
    scripts |= {path: (text, text) for path, text in read("benchmarks/*.lua").items()}
    found = problems(scripts, read(f"{STORE}/shared/*.lua"))
    print("\n".join(found) or f"luacheck found nothing in {len(scripts)} scripts.")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
