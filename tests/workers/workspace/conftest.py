import pytest

from squad.testing import call
from tests.harness.repos import IDENTITY, make_repo

LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.fixture
def repo(hub, monkeypatch):
    for name, value in IDENTITY.items():
        monkeypatch.setenv(name, value)
    return make_repo(hub.workspace, {"a.txt": LINES, "b.txt": "b\n", "sub/c.txt": "c\n", ".gitignore": "*.log\n"})


@pytest.fixture
def users_settings(tmp_path, monkeypatch):
    """The user's global git configuration, as a file to write."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return tmp_path / "gitconfig"


@pytest.fixture
def shell(squad, model):
    """Runs a command in a new isolated session, or as a follow-up in `agent`. The answer is the command's output."""
    model.script = lambda r: r.last if r.messages[-1]["role"] == "tool" else call("run_command", command=r.last)

    def run(command, agent=None, **options):
        if agent:
            agent.message(command)
        else:
            agent = squad.start(command, **{"preset": "anvil", "isolation": "worktree"} | options)
        report = agent.wait(60)
        assert report.status == "completed", report.error
        assert not report.text.startswith("Error: "), report.text
        return agent

    return run
