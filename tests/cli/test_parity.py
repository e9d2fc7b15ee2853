"""The commands can say whatever Python can."""

import dataclasses
import inspect
import json

import click
import pytest

from squad import AsyncSquad, Budget
from squad.cli.commands.apply import apply
from squad.cli.commands.chat import chat
from squad.cli.commands.fork import fork
from squad.cli.commands.map import map
from squad.cli.commands.start import run, start
from squad.cli.schema_file import read_schema
from squad.client.async_client import AsyncSubagent
from squad.core.options import StartOptions
from squad.testing import call
from tests.harness.repos import git, make_repo

VERDICT = {"type": "object", "properties": {"ok": {"$ref": "#/$defs/flag"}}, "required": ["ok"]}
VERDICT["$defs"] = {"flag": {"type": "boolean"}, "name": {"pattern": r"^\p{L}+$"}}


def arguments(function):
    names = {*inspect.signature(function).parameters} - {"self"}
    if "options" in names:
        caps = {field.name for field in dataclasses.fields(Budget)}
        return (names | StartOptions.__annotations__.keys() | caps) - {"options", "budget"}
    return names


@pytest.mark.parametrize(
    ("command", "function", "given_otherwise"),
    [
        (start, AsyncSquad.start, set()),
        (run, AsyncSquad.start, set()),
        (chat, AsyncSquad.start, {"task", "key"}),
        (map, AsyncSquad.map, {"tasks"}),
        (fork, AsyncSubagent.fork, set()),
        (apply, AsyncSubagent.apply, set()),
    ],
)
def test_every_argument_in_python_has_a_flag(command, function, given_otherwise):
    assert arguments(function) - {parameter.name for parameter in command.params} == given_otherwise


def test_the_flags_reach_the_session(hub, squad, model):
    model.script = ['{"ok": "yes"}', '```json\n{"ok": true}\n```']
    (hub.workspace / "verdict.json").write_text(json.dumps(VERDICT), encoding="utf-8-sig")
    flags = ["--output", "verdict.json", "--metadata", '{"row": 1}', "--inbox", squad.conversation, "--stream"]

    id = hub.command("start", "Judge", *flags, "--max-requests", "2", "--max-total-tokens", "900000").stdout.strip()

    assert hub.command("wait", id).stdout == '{"ok": true}\n'
    (steer,) = squad.steers(30, inbox=squad.conversation)
    assert (steer.report.output, steer.report.metadata) == ({"ok": True}, {"row": 1})
    squad.subagent(id).message("Again")
    assert squad.subagent(id).wait(30).finish_reason == "budget"


@pytest.mark.parametrize(("flags", "told"), [([], None), (["--notify-parent"], True), (["--no-notify-parent"], False)])
def test_a_switch_that_is_left_out_keeps_the_default_of_each_command(flags, told):
    assert start.make_context("start", ["Go", *flags]).params.get("notify_parent") is told


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "not JSON"),
        ('{"verdict": "good"}', "asks nothing"),
        ('{"properties": {"a": {"type": "text"}}}', r"at \$.properties.a.type"),
        ('{"pattern": "("}', "regex"),
        ('{"items": {"$ref": "other.json"}}', "'other.json' is not in this file"),
        ('{"type": "object", "dependencies": {"a": ["b"]}}', "dependentRequired"),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_refused(tmp_path, text, complaint):
    (tmp_path / "schema.json").write_text(text)
    with pytest.raises(click.BadParameter, match=complaint):
        read_schema(str(tmp_path / "schema.json"))


def test_ls_gives_the_patch_and_apply_commits_it_with_a_message(hub, squad, model, tmp_path):
    repo = make_repo(tmp_path / "repo", {"a.txt": "a\n"})
    git(repo, "config", "user.name", "Ada")
    git(repo, "config", "user.email", "ada@example.com")
    model.script = [call("write_file", path="b.txt", content="b\n"), "Done."]
    report = squad.start("Add", preset="anvil", isolation="worktree", cwd=repo).wait(30)

    for which in ([], [report.id]):
        listed = {each["id"]: each["patch"] for each in json.loads(hub.command("ls", "--json", *which).stdout)}
        assert "+b\n" in listed[report.id]
    refused = hub.command("apply", report.id, "--cwd", str(repo), "-m", "No branch")
    hub.command("apply", report.id, "--cwd", str(repo), "--branch", "fix", "-m", "--Add é\n\n# Why")

    assert (refused.returncode, (repo / "b.txt").exists()) == (2, False)
    assert git(repo, "log", "-1", "--format=%B", "fix") == f"--Add é\n\n# Why\n\nSquad-Session: {report.id}"
