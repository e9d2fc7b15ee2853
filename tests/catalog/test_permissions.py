"""Other programs' `ask` permissions, and their tools for questions."""

import pytest


@pytest.mark.parametrize(
    ("header", "approve", "warning"),
    [
        ("permission:\n  edit: ask\n  bash: allow", ("write_file", "edit_file"), None),
        ("permission:\n  bash:\n    '*': ask\n    git status: allow", ("run_command",), None),
        ("permission:\n  bash:\n    git push: ASK", ("run_command",), "every call of bash"),
        ("permissions:\n  ask: ['Bash(git push:*)']\n  allow: [Read]", ("run_command",), "every call of Bash"),
        ("permission:\n  bash: ask\n  edit: deny", ("run_command",), "only `ask`"),
        ("permission:\n  webfetch: ask\n  external_directory: ask", (), "only `ask`"),
        ("tools: Bash, mcp__git, lookup\npermission: ask", ("run_command", "mcp__git__*", "lookup"), None),
        ("tools: mcp__git\npermissions:\n  ask: [mcp__git__push]", ("mcp__git__push",), None),
        ("approve: write_file\npermission:\n  bash: ask", ("write_file", "run_command"), None),
        ("disallowedTools: AskUserQuestion", (), "cannot be denied"),
    ],
)
def test_ask_becomes_approve(project, header, approve, warning):
    assert project.preset(header).approve == approve
    assert [warning in problem.message for problem in project.load().problems] == ([True] if warning else [])


def test_a_tool_for_questions_is_understood_and_grants_nothing_by_itself(project):
    preset = project.preset("tools: Read, AskUserQuestion, ask_followup_question")
    assert (preset.tools, preset.worker_tools, project.load().problems) == (("read_file",), (), ())
