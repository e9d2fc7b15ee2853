"""From a user's files to a worker's tools, or to one line that says what is wrong."""

import json
import subprocess
import sys
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import squad
from squad.config.settings import Settings
from squad.config.worker_settings import WorkerSettings
from squad.local.stack import LocalStack
from squad.testing import ScriptedModel, call
from squad_workers.extensions.modules import Function
from squad_workers.extensions.registry import read_configured
from tests.workers.extensions import sample_tools
from tests.workers.extensions.helpers import write_preset, write_servers

HEAD = "import squad\n@squad.tool\n"


def test_the_schema_is_self_contained_and_the_function_stays_as_it_was():
    manifest = Function(sample_tools.order).manifest
    line = {"item": {"type": "string"}, "count": {"type": "integer", "default": 1}}
    assert manifest["parameters"] == {
        "type": "object",
        "additionalProperties": False,
        "required": ["lines", "json"],
        "properties": {
            "lines": {"type": "array", "items": {"type": "object", "properties": line, "required": ["item"]}},
            "json": {"type": "integer", "description": "Table", "exclusiveMinimum": 0},
            "note": {"type": "string"},
        },
    }
    assert (manifest["description"], manifest["safe_to_repeat"]) == ("Place an order.", False)
    assert sample_tools.order([], 1) == {"lines": [], "table": 1, "note": None}


class Leaf(BaseModel):
    kind: Literal["leaf"]


class Branch(BaseModel):
    kind: Literal["branch"]
    parts: list[Annotated["Leaf | Branch", Field(discriminator="kind")]]


def test_only_a_recursive_type_keeps_a_reference():
    @squad.tool
    def draw(tree: Branch, /, title: str = Field("Oak", description="Caption")):
        return len(tree.parts), title

    function = Function(draw)
    schema = function.manifest["parameters"]
    assert (list(schema["$defs"]), "$defs/Leaf" in json.dumps(schema)) == (["Branch"], False)
    assert schema["properties"]["title"] == {"type": "string", "default": "Oak", "description": "Caption"}
    assert function.apply(function.arguments(tree={"kind": "branch", "parts": [{"kind": "leaf"}]})) == (1, "Oak")


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (None, "it is neither in"),
        ("\nimport nonesuch", "No module named 'nonesuch', at .*mine.py:2"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('two\\nlines')", "SystemExit: two lines"),
        ("import os; os._exit(4)", "exited with status 4"),
        ("def f(): ...", "has no tools"),
        (HEAD + "def f(x): ...", "parameter x has no type"),
        (HEAD + "def f(**x: int): ...", "Name each parameter"),
        (HEAD + "def f(x: 'Unknown'): ...", "no JSON schema"),
        (HEAD + "def f(x: squad.SquadError): ...", "no JSON schema"),
        (HEAD + "def f(): yield", "generator"),
        (HEAD + "def café(): ...", "its name must be"),
        (HEAD + "def read_file(): ...", "cannot be named read_file"),
        (HEAD + "def Bash(): ...", "cannot be named Bash"),
        (HEAD + "def f(): ...\n" + HEAD + "def F(): ...", "Two tools are named F"),
        ("import squad\n@squad.tool(timeout=0)\ndef f(): ...", "timeout must be"),
    ],
)
def test_a_bad_module_is_refused_in_one_line(tmp_path, source, problem):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(squad.SettingsError, match=problem) as refusal:
        read_configured(WorkerSettings(tools=["mine"], tools_directory=tmp_path))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("servers", "problem"),
    [
        ({"a": {}}, "either command or url"),
        ({"a": "npx"}, "'a' in .* is not valid"),
        ({"a": {"command": "x", "safeToRepeat": "no"}}, "safeToRepeat"),
        ({"a": {"url": "http://127.0.0.1:1", "type": "sse"}}, "old SSE"),
        ({"a__b": {"command": "x"}}, "needs another name"),
        ({"a.b": {"command": "x"}, "A b": {"command": "x"}}, "as another is"),
        ({"a": {"command": "x", "env": {"K": "${OPENAI_API_KEY}"}}}, "needs the variable OPENAI_API_KEY"),
    ],
)
def test_a_bad_server_is_refused(tmp_path, monkeypatch, servers, problem):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    write_servers(tmp_path, **servers)
    with pytest.raises(squad.SettingsError, match=problem):
        read_configured(WorkerSettings(mcp_config=tmp_path / "mcp.json", tool_env=["OPENAI_API_KEY"]))


def test_every_way_to_start_a_worker_stops_with_status_2(fleet):
    (fleet.workspace / "good.py").write_text(HEAD + "def f(): ...")
    (fleet.workspace / "bad.py").write_text(HEAD + "def g(x): ...")
    line = "squad: g in bad.py cannot be a tool: its parameter x has no type. Add one, as in `x: str`.\n"

    done = fleet.command("worker", "--tools", "good", "--tools", "bad.py")
    assert (done.returncode, done.stderr) == (2, line)

    done = fleet.command("worker", "--mcp-config", "good.py")
    assert (done.returncode, "good.py is not valid JSON" in done.stderr) == (2, True)

    celery = [sys.executable, "-m", "celery", "-A", "squad_workers", "worker"]
    environment = fleet.environment | {"SQUAD_TOOLS": "good,bad.py"}
    done = subprocess.run(celery, env=environment, cwd=fleet.workspace, capture_output=True, text=True, timeout=90)
    assert (done.returncode, done.stderr.endswith(line)) == (2, True), done.stderr


def test_local_mode_finds_the_callers_module_and_follows_edits(tmp_path, monkeypatch):
    def answer(source):
        (tmp_path / "mine.py").write_text(source)
        with squad.Squad(model=model.name) as client:
            return client.start("Go", preset="own").wait(60).text

    with ScriptedModel(lambda request: request.last if request.step else call("f")) as model:
        settings = {"SQUAD_HOME": str(tmp_path / "home"), "SQUAD_TOOLS": "mine", "SQUAD_TOOL_ENV": "X", "X": "x"}
        for name, value in (model.environment | settings).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        write_preset(tmp_path, "f")
        try:
            assert answer(f"import os\n{HEAD}def f(): return os.environ['X'] + '1'") == "x1"
            assert answer(f"import os\n{HEAD}def f(): return os.environ['X'] + '2'") == "x2"
            with pytest.raises(squad.SettingsError, match="parameter x has no type"):
                answer(HEAD + "def f(x): ...")
        finally:
            stack = LocalStack(Settings.load())
            stack.stop_workers()
            stack.stop_redis()
