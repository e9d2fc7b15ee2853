import pytest

from squad.core.errors import InvalidInputError
from squad.core.tool_names import CODING, DELEGATE, READ, WRITE

CLEAN = "---\nname: Scout.v2\ndescription: Café guide\ntools: Read, Grep\n---\nUse {braces}.\n\n---\n\ntools: Bash\n"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.md", CLEAN),
        ("a.yml", CLEAN),
        ("deep/er/a.MD", CLEAN),
        ("a.md", "\ufeff" + CLEAN),
        ("a.md", CLEAN.replace("\n", "\r\n")),
        ("a.md", CLEAN.replace("\n", "\r")),
        ("a.md", "\ufeff\r\n  \r\n" + CLEAN + "\n\n"),
        ("a.md", CLEAN.replace("---\n", "--- \t\n", 2)),
        ("a.md", CLEAN.replace("tools: Read", "Tools:Read")),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(project, file, text):
    project.write(f".claude/agents/{file}", text)
    catalog = project.load()
    preset = catalog.preset("Scout.v2")
    assert (preset.description, preset.tools) == ("Café guide", ("read_file", "search"))
    assert preset.prompt == "Use {braces}.\n\n---\n\ntools: Bash"
    assert catalog.problems == ()


@pytest.mark.parametrize(
    "description",
    [
        r"Use when: lost.\n<example>Context: a repo\nuser: 'help'</example>",
        'Examples:\n\n<example>\nContext: a repo\nuser: "where?"\n<commentary>\nGo.\n</commentary>\nuser: "and?"',
        '"Quoted" at first, then not',
        "[" * 50_000,
    ],
    ids=["colon", "spilled", "quotes", "nested"],
)
def test_a_description_that_is_not_yaml_spares_the_other_keys(project, description):
    preset = project.preset(f"description: {description}\ncolor: red\ntools:\n- Read\n- Glob\nmodel: Sonnet")
    assert (preset.description, preset.model_id) == (description, "sonnet")
    assert preset.tools == ("read_file", "list_files")


@pytest.mark.parametrize(
    ("header", "tools", "worker_tools", "warnings"),
    [
        ("color: red", CODING, (), 0),
        ("tools: []", (), (), 0),
        ("tools:", (), (), 1),
        ("tools: *", CODING, (), 0),
        ("tools: read", ("read_file",), (), 0),
        ("tools: WRITE", ("write_file",), (), 0),
        ("tools: Read Bash", ("read_file", "run_command"), (), 0),
        ("tools: [explore, Task, get_skill]", READ + DELEGATE, (), 0),
        ("tools: editor, fetch_web_content, apply_changes", (*WRITE, "fetch_url", "apply_changes"), (), 0),
        ("tools: {write: false, edit: false}", (*READ, "run_command"), (), 0),
        ("tools: {edit: true, write: false, grep: false}", ("read_file", "list_files", "read_git", "edit_file"), (), 0),
        ('tools: {read: true, "*": false}', ("read_file",), (), 0),
        ("disallowedTools: Bash, modify", READ, (), 0),
        ("disallowed-tools: Bash(rm:*)", READ + WRITE, (), 1),
        ("tools: Read, Bash(git add:*, git diff:*)", ("read_file", "read_git"), (), 1),
        ("tools: Read, Bash(git add:*)", ("read_file",), (), 1),
        ("tools: explore\ndisallowedTools: Read", ("list_files", "search"), (), 0),
        ("tools: WebSearch, TodoWrite", (), (), 2),
        ("tools: lookup_ticket, mcp__github__*", (), ("lookup_ticket", "mcp__github"), 0),
        ("tools: mcp__a__x, mcp__b__x\ndisallowedTools: mcp__a", (), ("mcp__b__x",), 0),
        ("tools: mcp__a\ndisallowedTools: mcp__a__delete", (), (), 1),
    ],
)
def test_tools(project, header, tools, worker_tools, warnings):
    preset = project.preset(header)
    assert (preset.tools, preset.worker_tools) == (tools, worker_tools)
    assert [problem.severity for problem in project.load().problems] == ["warning"] * warnings


def test_every_key(project):
    preset = project.preset(
        "providerId: openai\nmodelId: 4.10\ncwd: src\nmaxTurns: 7\nqueue: gpu\nisolation: worktree\n"
        "sandbox: required\nnetwork: false\nskills: debugging, migration"
    )
    assert (preset.provider_id, preset.model_id, preset.cwd, preset.max_iterations) == ("openai", "4.10", "src", 7)
    assert (preset.queue, preset.isolation, preset.sandbox, preset.network) == ("gpu", "worktree", "required", False)
    assert preset.skills == ("debugging", "migration")


def test_keys_that_are_not_obeyed_get_a_warning_without_their_value(project):
    preset = project.preset("apiKey: hunter2\nsandbox: off\npermission:\n  bash: deny\ntags: [a]")
    catalog = project.load()
    assert preset.sandbox is None
    assert [(problem.line, problem.severity) for problem in catalog.problems] == [(n, "warning") for n in (2, 3, 4)]
    assert "hunter2" not in f"{catalog.problems}{preset.model_dump()}"


def test_a_file_without_frontmatter_loads_under_its_name_and_a_readme_does_not(project):
    project.write(".cline/agents/plain.md", "Be brief.\n\n---\n\nVery.")
    project.write(".cline/agents/README.md", "Our agents")
    catalog = project.load()
    assert catalog.preset("plain").prompt == "Be brief.\n\n---\n\nVery."
    assert "README" not in catalog.presets


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("\n---\ntools: Read\nBody", 2),
        ("---\ntools: Read\nBody\n\n---\nMore", 3),
        ("---\ncolor: red\nBody\n\n---\nMore", 3),
        ("---\ntools: [Read\n---\nBody", 2),
        ("---\ntools: Read\ntools: Bash\n---\nBody", 3),
        ("---\ntool: Read\n---\nBody", 2),
        ("---\ndescription: x\n  tools: Read\n---\nBody", 3),
        ("---\ndescription: x\ntools = Read\n---\nBody", 3),
        ("---\ntools: {bash: maybe}\n---\nBody", 2),
        ("---\ndisallowedTools: Bash(rm, Write\n---\nBody", 2),
        ("---\nmaxIterations: 0\n---\nBody", 2),
        ("---\nnetwork: never\n---\nBody", 2),
        ("# Title\n---\ntools: Read\n---\nBody", 3),
        ("", 1),
        pytest.param("x" * (2**20 + 1), 1, id="too large"),
        ("---\nname: anvil\n---\nCafé".encode("cp1252"), 4),
        ("---\nname: anvil\n---\nBody".encode("utf-16"), 1),
    ],
)
def test_a_broken_file_is_an_error_and_nothing_runs_in_its_place(project, content, line):
    path = project.write(".squad/agents/anvil.md", content)
    catalog = project.load()
    with pytest.raises(InvalidInputError, match=f"{path}:{line}: "):
        catalog.preset("anvil")
    assert list(catalog.presets) == ["inquisitor", "lead", "oracle", "phantom"]
    assert [(problem.line, problem.severity) for problem in catalog.problems] == [(line, "error")]
