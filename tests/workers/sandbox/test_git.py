"""Git in the sandbox, in each kind of checkout that it can make."""

import subprocess

import pytest

pytestmark = pytest.mark.usefixtures("needs_bubblewrap")

# The commands that make `kind/` from `origin/`.
KINDS = {
    "plain": ["clone origin kind"],
    "worktree": ["-C origin worktree add ../kind"],
    "worktree of a bare clone": ["clone --bare origin bare.git", "-C bare.git worktree add ../kind"],
    "sparse worktree": ["-C origin worktree add ../kind", "-C kind sparse-checkout set sub"],
    "separate git dir": ["clone --separate-git-dir=store origin kind"],
    "shallow": ["clone --depth=1 file://{folder}/origin kind"],
    "sparse": ["clone --sparse origin kind"],
    "alternates": ["clone --shared origin middle", "clone --shared middle kind"],
    "submodule": ["init outer", "-C outer submodule add {folder}/origin kind"],
}


@pytest.fixture
def origin(machine):
    machine.write("home/.gitconfig", '[user]\nname = "Zoë \\"Z\\" Lee"\nemail = zoe@example.com\n[http]\nproxy = decoy')
    machine.write("origin/top", "old\n")
    machine.write("origin/sub/file", "old\n")
    for command in ("init -q", "add .", "commit -qm First"):
        machine.git(*command.split(), cwd=machine.folder / "origin")
    return machine.folder / "origin"


def make(machine, kind):
    for command in KINDS[kind]:
        machine.git(*command.format(folder=machine.folder).split(), cwd=machine.folder)
    return machine.folder / ("outer/kind" if kind == "submodule" else "kind")


@pytest.mark.parametrize("kind", KINDS)
def test_commits_are_the_users_and_settings_and_hooks_stay(machine, origin, kind):
    folder = make(machine, kind)
    shell = machine.shell(folder)

    assert shell("git switch -qc new && echo new > top && git commit -qam Change && git fsck --no-dangling") == ""
    log = subprocess.check_output(["git", "log", "--format=%s %an %ae", "-1"], cwd=folder, text=True)
    assert log == 'Change Zoë "Z" Lee zoe@example.com\n'
    assert shell.fails("git config a.b c || git config --worktree a.b c || git config http.proxy")
    assert shell.fails("touch $(git rev-parse --git-path hooks)/pre-commit || mv $(git rev-parse --git-dir) /tmp/moved")


def test_a_worktree_cannot_change_the_main_one_or_where_its_settings_come_from(machine, origin):
    shell = machine.shell(make(machine, "worktree"))
    for path in ("HEAD", "index", "worktrees/kind/commondir", "worktrees/kind/gitdir"):
        assert shell.fails(f"echo >> {origin}/.git/{path} || rm {origin}/.git/{path}")


def test_a_submodule_takes_commits_from_the_repository_around_it(machine, origin):
    shell = machine.shell(make(machine, "submodule").parent)
    assert shell("cd kind; echo new > top; git commit -qam Change; git log -1 --format=%s") == "Change"
    assert shell.fails("git -C kind config a.b c || touch .git/modules/kind/hooks/pre-commit")


def test_the_users_conditional_address_and_ignore_rules_hold(machine, origin):
    machine.write("home/.gitconfig", f'[user]\nemail = home@example.com\n[includeIf "gitdir:{origin}/"]\npath = work')
    machine.write("home/work", "[user]\nemail = work@example.com")
    machine.write("home/.config/git/ignore", "*.secret")
    assert machine.shell(origin)("touch a.secret; git status --short; git config user.email") == "work@example.com"


def test_pointers_that_a_command_wrote_open_no_other_repository(machine, origin):
    make(machine, "separate git dir")
    shell = machine.shell()
    shell(f"touch top; echo gitdir: {machine.folder}/store > .git")
    assert shell.fails(f"ls {machine.folder}/store")

    shell = machine.shell(machine.write("other/file").parent)
    shell(f"git init -q; git add .; git commit -qm Own; echo {origin}/.git/objects > .git/objects/info/alternates")
    assert shell.fails(f"ls {origin}/.git/objects")
