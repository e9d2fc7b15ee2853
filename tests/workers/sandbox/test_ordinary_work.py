"""Real toolchains and git, inside the sandbox."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("backend")
COMMIT = "git -c user.name=Test -c user.email=test@example.com commit -qam Change"


def test_pytest_runs_from_a_virtualenv(machine):
    machine.environ["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"
    machine.write("workspace/test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'x').write_text('x')\n")
    assert "1 passed" in machine.shell()("pytest -q")


def test_python_starts_a_pool_of_processes(machine):
    code = "import multiprocessing; print(multiprocessing.get_context('fork').Pool(1).apply(abs, [-1]))"
    assert machine.shell()(f'python3 -c "{code}"') == "1"


def test_a_virtualenv_in_the_workspace_finds_its_base_interpreter(machine):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", machine.workspace / ".venv"], check=True)
    machine.environ["PATH"] = f"{machine.workspace}/.venv/bin:{os.defpath}"
    assert machine.shell()("touch .venv/lib/new; python -c 'import ssl, sys; print(sys.prefix)'").endswith(".venv")


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_test_runs(machine):
    machine.environ["PATH"] = f"{Path(shutil.which('npm')).parent}:{os.defpath}"
    machine.write("workspace/package.json", json.dumps({"scripts": {"test": "node --test"}}))
    machine.write("workspace/it.test.js", "require('node:test')('it', () => {});")
    assert "pass 1" in machine.shell()("npm test")


def test_toolchains_in_the_home_work_without_their_neighbours(machine):
    machine.write("home/.cargo/bin/cargo", "#!/bin/sh\ncat ~/.rustup/settings.toml ~/.cargo/registry/crate")
    machine.write("home/.pyenv/shims/snake", "#!/bin/sh\ncat ~/.pyenv/versions/3/lib/os")
    machine.write("home/bin/own", "#!/bin/sh\nprintf 5")
    tool = machine.write("home/.local/share/uv/tools/lint/bin/lint", "#!/bin/sh\ncat ~/.local/share/uv/*/lint/lib/x")
    (machine.home / ".local/bin").mkdir()
    (machine.home / ".local/bin/lint").symlink_to(tool)
    needed = [".rustup/settings.toml", ".cargo/registry/crate", ".pyenv/versions/3/lib/os"]
    for number, path in enumerate([*needed, ".local/share/uv/tools/lint/lib/x"], 1):
        machine.write(f"home/{path}", str(number))
    for path in (".cargo/credentials.toml", ".cargo/config.toml", ".local/share/app/token", "lib/diary", ".ssh/id"):
        machine.write(f"home/{path}")
    folders = [machine.home / name for name in (".cargo/bin", ".pyenv/shims", ".local/bin", "bin", ".ssh", ".")]
    machine.environ |= {"PATH": ":".join([*map(str, folders), os.defpath]), "CARGO_HOME": f"{machine.home}/.cargo"}

    shell = machine.shell()

    assert shell("cargo && snake && lint && own") == "12345"
    assert shell.fails("grep -R decoy ~")
    assert shell("cargo") == "12"
    assert shell.fails("touch ~/.cargo/bin/new")
    assert shell.fails(f"mv {machine.home}/.cargo ~/moved")


@pytest.fixture
def repo(machine):
    machine.write("workspace/top", "old\n")
    machine.write("workspace/sub/file", "old\n")
    machine.git("init", "-q", "--template=")
    machine.git("add", ".")
    machine.git("commit", "-qm", "First")
    return machine.workspace


def test_git_commits_but_its_settings_and_hooks_stay(machine, repo, backend):
    shell = machine.shell()
    assert shell("echo new > top; git status --short") == "M top"
    assert shell(f"{COMMIT} && git log --format=%s").split() == ["Change", "First"]
    if backend == "Landlock":  # It cannot protect a part of a folder that is writable, as the manual says.
        shell("git config a.b c")
        return
    assert shell.fails("git config a.b c || echo >> .git/config || touch .git/hooks/pre-commit")
    assert shell.fails("mv .git moved || mv .git/hooks .git/moved || rm .git/config")


def test_git_works_in_a_sub_folder(machine, repo):
    shell = machine.shell(repo / "sub")
    assert shell("echo new > file; git status --short") == "M file"
    assert "+new" in shell("git diff")
    assert shell.fails("echo >> ../top || touch ../.git/new")


def test_git_works_in_a_linked_worktree(machine, repo, backend):
    machine.git("worktree", "add", "-q", "../linked")
    shell = machine.shell(machine.folder / "linked")
    assert shell("echo new > top; git status --short") == "M top"
    assert "+new" in shell("git diff")
    assert shell(f"{COMMIT} 2>/dev/null && git log --format=%s").split() == ["Change", "First"]
    assert shell.fails(f"git config a.b c || touch {repo}/.git/hooks/new || cat {repo}/top")
    assert shell.fails("echo > .git") == (backend == "bubblewrap")


def test_git_works_in_a_submodule(machine, repo):
    machine.git("init", "-q", "../outer")
    machine.git("submodule", "add", "-q", str(repo), "inner", cwd=machine.folder / "outer")
    assert machine.shell(machine.folder / "outer/inner")("echo new > top; git status --short") == "M top"


def test_a_git_file_that_a_command_wrote_opens_no_other_repository(machine, repo):
    machine.git("worktree", "add", "-q", "../linked")
    for name, target in {"a": ".git", "b": ".git/worktrees/linked"}.items():
        folder = machine.write(f"{name}/.git", f"gitdir: {repo / target}").parent
        assert machine.shell(folder).fails(f"cat {repo}/.git/HEAD")
