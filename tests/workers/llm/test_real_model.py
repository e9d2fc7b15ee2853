"""`squad run` against a model that is not scripted. Opt-in: set SQUAD_TEST_MODEL, and the key that it needs."""

import os
import secrets
import subprocess
import sys

import pytest

# Taken at import, before the fixtures remove every key.
REAL_ENVIRONMENT = dict(os.environ)
MODEL = REAL_ENVIRONMENT.get("SQUAD_TEST_MODEL")

# Short, with one tool, so that a small model on a CPU can take part.
PRESET = """\
---
tools: read_file
maxIterations: 5
---
You answer questions about files.
"""

pytestmark = [
    pytest.mark.skipif(not MODEL, reason="SQUAD_TEST_MODEL does not name a model"),
    pytest.mark.timeout(600, func_only=True),
]


@pytest.fixture(params=["lean", "litellm"])
def route(request):
    """In place of the directory's own, since here a setting forces LiteLLM."""
    return request.param


@pytest.fixture
def command(tmp_path, route):
    """Runs `squad` in a project of its own, on a local stack of its own."""
    project = tmp_path / "project"
    (project / ".squad" / "agents").mkdir(parents=True)
    (project / ".squad" / "agents" / "reader.md").write_text(PRESET)
    own = {"SQUAD_MODE": "local", "SQUAD_HOME": str(tmp_path / "home"), "SQUAD_CWD": str(project)}
    own["SQUAD_FORCE_LITELLM"] = str(route == "litellm").lower()

    def run(*arguments):
        program = [sys.executable, "-m", "squad", *arguments]
        return subprocess.run(program, env=REAL_ENVIRONMENT | own, cwd=project, stdout=subprocess.PIPE, text=True)

    yield run
    run("down").check_returncode()


def test_a_real_model_answers_a_question_about_a_file(command, tmp_path):
    port = str(10_000 + secrets.randbelow(50_000))
    # One line, because a small model fills in every optional argument, and so reads with limit=1.
    (tmp_path / "project" / "config.ini").write_text(f"port = {port}\n")

    result = command("run", "--preset", "reader", "--model", MODEL, "Read the file config.ini and tell me the port.")

    print(result.stdout)
    assert result.returncode == 0
    assert port in result.stdout
