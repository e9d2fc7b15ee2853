"""The `setup` option, and which code a checkout's Python imports."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from squad.testing import call
from squad_workers.workspace.environment import for_commands
from tests.harness import by_task
from tests.harness.repos import write

INSTALL = "mkdir deps; echo $RANDOM$RANDOM$RANDOM > deps/id"


def test_ten_checkouts_at_once_share_one_install_and_each_has_its_own_copy(repo, shell, squad):
    write(repo, {"uv.lock": "1"})
    options = {"preset": "anvil", "isolation": "worktree", "setup": INSTALL}
    agents = [squad.start("cat deps/id; echo broken > deps/id", **options) for _ in range(10)]
    reports = [agent.wait(60) for agent in agents]
    (first,) = {report.text for report in reports}
    assert first.strip().isdecimal()
    assert not any(report.patch for report in reports)

    write(repo, {"b.txt": "other code"})
    assert shell("cat deps/id", setup=INSTALL).get().text == first
    write(repo, {"uv.lock": "2"})
    assert shell("cat deps/id", setup=INSTALL).get().text != first


def test_a_reused_virtualenv_imports_its_own_checkout(repo, shell):
    write(repo, {"pyproject.toml": "", "src/app.py": "print('first')"})
    setup = (
        f"{sys._base_executable} -m venv --without-pip .venv && {INSTALL} && "
        'echo $PWD/src > $(echo .venv/lib/*/site-packages)/app.pth && echo "#!$PWD/.venv/bin/python" > .venv/bin/app '
        "&& echo 'import app' >> .venv/bin/app && chmod +x .venv/bin/app"
    )
    install, printed = shell("cat deps/id; app", setup=setup).get().text.split()
    write(repo, {"src/app.py": "print('second')"})

    assert printed == "first"
    assert shell("cat deps/id; app", setup=setup).get().text.split() == [install, "second"]


@pytest.mark.parametrize(("setup", "told"), [(INSTALL, "dependencies are installed"), (None, "were not copied")])
def test_the_model_is_told_whether_its_checkout_was_set_up(repo, shell, model, setup, told):
    shell("true", setup=setup)

    assert told in model.requests[0].system
    assert INSTALL not in model.requests[0].system


def test_what_is_built_from_the_code_is_not_reused_for_other_code(repo, shell):
    write(repo, {"package.json": "{}"})
    for text in ("one", "two"):
        write(repo, {"b.txt": text})
        assert shell("cat dist/b*", setup="mkdir dist; cp b* dist").get().text == text


def test_it_runs_on_the_callers_files_and_an_agents_edits_come_afterwards(repo, shell):
    write(repo, {"install.sh": "mkdir deps; echo caller > deps/by; ln -s $PWD/b.txt deps/link"})
    editor = shell("echo 'mkdir deps; echo agent > deps/by' > install.sh; echo edited > b.txt")
    second = shell("echo again >> b.txt", base=editor.id)

    report = shell("cat deps/by deps/link", setup="sh install.sh", base=second.id).get()

    assert (report.text.split(), report.patch or None) == (["caller", "edited", "again"], None)


@pytest.mark.parametrize("isolation", ["worktree", None])
def test_a_parent_cannot_choose_what_it_runs_for_a_child(repo, squad, model, isolation):
    write(repo, {".cline/agents/both.md": "---\nname: both\ntools: run_command, edit_file, start_subagent\n---\nGo."})
    edit = "echo edited > b.txt; git -c user.name=A -c user.email=a@example.com commit -qam Edit"
    child = call("start_subagent", task="Look", preset="anvil", isolation="worktree")
    model.script = by_task(
        Lead=[call("run_command", command=edit), child, "Started.", "Done."],
        Look=[call("run_command", command="echo saw $(cat deps/b.txt b.txt)"), "Seen."],
    )

    squad.start("Lead", preset="both", setup="mkdir deps; cp b.txt deps", isolation=isolation).wait(60)

    assert [request.last.strip() for request in model.requests if request.last.startswith("saw")] == ["saw b edited"]


def test_descendants_inherit_it_and_a_preset_cannot_give_it(repo, squad, model):
    write(repo, {".cline/agents/own.md": "---\nname: own\nsetup: touch from-preset\ntools: run_command\n---\nGo."})
    child = call("start_subagent", task="Look", preset="own", isolation="worktree")
    model.script = by_task(
        Lead=[child, "Started.", "Done."], Look=[call("run_command", command="ls"), lambda r: r.last]
    )

    squad.start("Lead", preset="lead", setup="touch from-caller").wait(60)
    alone = squad.start("Look", preset="own", isolation="worktree").wait(60).text

    listings = [request.last for request in model.requests if "a.txt" in request.last]
    assert "from-caller" in listings[0]
    assert "a.txt" in alone and "from-" not in alone


def test_a_failure_is_reported_and_not_kept(repo, squad):
    for _ in range(2):
        error = squad.start("Go", isolation="worktree", setup="echo no registry; exit 3").wait(30).error
        assert "setup command failed with exit status 3" in error and "no registry" in error


@pytest.mark.parametrize("is_source", [True, False], ids=["the source", "another clone"])
@pytest.mark.parametrize("kind", ["path", "finder"])
def test_the_workers_editable_install_gives_way_to_the_checkout(tmp_path, kind, is_source):
    original, root, venv = tmp_path / "original", tmp_path / "checkout", tmp_path / "venv"
    write(original, {".git/HEAD": "", "src/app/__init__.py": "print('original')"})
    write(root, {"src/app/__init__.py": "print('checkout')"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    installs = {
        "path": {"__editable__.app-1.pth": f"{original}/src\n"},
        "finder": {"__editable___app_1_finder.py": f"MAPPING = {{'app': '{original}/src/app'}}"},
    }
    write(next(venv.glob("lib/*/site-packages")), installs[kind])
    files = SimpleNamespace(source=str(original) if is_source else None)

    environment = for_commands({"PATH": f"{venv}/bin"}, SimpleNamespace(root=root, directory=root, files=files))

    assert subprocess.check_output(["python", "-c", "import app"], env=environment) == b"checkout\n"
