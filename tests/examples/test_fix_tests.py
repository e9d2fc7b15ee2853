import os
import re
import sys

from squad.testing import call
from tests.examples.running import EXAMPLES, python
from tests.harness.repos import git, make_repo

NAMES = ("easy", "hard", "hopeless")
FILES = {
    **{f"{name}.py": "VALUE = 0\n" for name in NAMES},
    "tests/test_values.py": "import easy, hard, hopeless\n\n\ndef test_fine():\n    assert easy\n"
    + "".join(f"\n\ndef test_{name}():\n    assert {name}.VALUE == 1\n" for name in NAMES),
    ".gitignore": "__pycache__\n",
}


def fixer(request):
    """Where it cannot fix the code, it guts the tests and says that it did."""
    name = request.task.rpartition("::test_")[2]
    if request.step:
        return "Fixed."
    if name == "easy" or (name, request.model) == ("hard", "gpt-4o"):
        return call("edit_file", path=f"{name}.py", old_text="0", new_text="1")
    return call("edit_file", path="tests/test_values.py", old_text=f"{name}.VALUE == 1", new_text="True")


def test_each_real_fix_is_left_on_a_branch_and_only_failures_reach_the_strong_model(fleet):
    # The sandbox shows this Python, and so pytest, only if it is on PATH.
    variables = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    fleet.worker(**variables)
    fleet.model.script, repo = fixer, make_repo(fleet.workspace, FILES)

    def run():
        fleet.model.requests.clear()
        models = ("--cheap", "openai/gpt-4o-mini", "--strong", "openai/gpt-4o")
        done = python(repo, fleet.environment | variables, EXAMPLES / "fix_tests.py", *models)
        assert (done.returncode, done.stderr) == (1, "")
        return done.stdout, {(each.task.rpartition("_")[2], each.model) for each in fleet.model.requests}

    printed, asked = run()

    assert asked == {(name, "gpt-4o-mini") for name in NAMES} | {("hard", "gpt-4o"), ("hopeless", "gpt-4o")}
    fixes = sorted(re.findall(r"test_(\w+): fixed by openai/(\S+) on (\S+)", printed))
    assert [fix[:2] for fix in fixes] == [("easy", "gpt-4o-mini"), ("hard", "gpt-4o")]
    assert re.search(r"test_hopeless: not fixed: .*protected", printed) and "2 of 3 fixed, for $0." in printed
    branches = git(repo, "branch", "--list", "fix/*", "--format=%(refname:short) %(objectname)")
    assert branches.split()[::2] == [branch for *_, branch in fixes]
    for name, _, branch in fixes:
        assert git(repo, "diff", "--name-only", "main", branch) == f"{name}.py"
    assert git(repo, "status", "--porcelain") == ""

    assert run()[1] == {("hopeless", "gpt-4o")}
    assert git(repo, "branch", "--list", "fix/*", "--format=%(refname:short) %(objectname)") == branches


def test_uncommitted_changes_are_refused_before_any_model_is_paid(tmp_path):
    (make_repo(tmp_path, FILES) / "easy.py").write_text("VALUE = 2\n")
    done = python(tmp_path, {"PATH": os.environ["PATH"]}, EXAMPLES / "fix_tests.py", "--cheap", "a", "--strong", "b")
    assert (done.returncode, done.stderr) == (1, "Run this in a git repository, with your changes committed.\n")
