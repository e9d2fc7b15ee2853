"""Copilot's agents, models without a provider, and where files are found."""

import pytest

from squad.catalog import Catalog, load_catalog
from squad.config import routes
from squad.core import tool_names
from squad.core.errors import InvalidInputError
from squad.core.spec import Lineage
from squad.sessions import model_choice


def copilots(project, header):
    project.write(".github/agents/api.agent.md", f"---\nname: API Architect\n{header}\n---\nDesign.\n")
    return project.load("api").preset("api")


def choice(preset, **settings):
    return model_choice.choose(preset, Lineage(**settings), provider_id=None, model_id=None, parents=None)


def test_an_agent_goes_by_its_name_and_its_stem_also_on_a_worker(project):
    preset, catalog = copilots(project, ""), project.load()
    copy = Catalog.from_blobs(catalog.presets_blob.data, catalog.skills_blob.data)
    assert preset == catalog.preset("API Architect")
    assert copy.preset("api").name == "API Architect"


@pytest.mark.parametrize(
    ("header", "tools"),
    [
        ("tools: [codebase, editFiles, runCommands]", {*tool_names.READ, *tool_names.WRITE, *tool_names.RUN}),
        ("tools: [read, edit, web]", {"read_file", "list_files", *tool_names.WRITE, "fetch_url"}),
        ("tools: [read/readFile, execute/runInTerminal]", {"read_file", *tool_names.RUN}),
        ("tools: [search/codebase, execute/getTerminalOutput, edit/editNotebook]", set(tool_names.READ)),
        ("tools: [agent, usages]", {"search", *tool_names.DELEGATE}),
        ("tools: ['Photo edit server/*']", set()),
        ("disallowedTools: [edit/editFiles, execute/*]", set(tool_names.READ)),
    ],
)
def test_copilots_tools(project, header, tools):
    assert set(copilots(project, header).tools) == tools


def test_editor_tools_share_one_warning_and_servers_go_to_the_worker(project):
    preset = copilots(project, "tools: [problems, vscodeAPI, read/problems, vscode/*, github/*, jira/search]")
    assert (preset.tools, preset.worker_tools) == ((), ("mcp__github", "mcp__jira__search"))
    assert [(problem.line, problem.severity) for problem in project.load().problems] == [(3, "warning")]


def test_copilots_words_grant_nothing_more_in_other_files(project):
    preset = project.preset("tools: Edit, search, fetch")
    assert (set(preset.tools), preset.worker_tools) == ({"edit_file", "search"}, ("fetch",))


@pytest.mark.parametrize(
    ("written", "model"),
    [
        ("gpt-5", "openai/gpt-5"),
        ("GPT-4.1", "openai/gpt-4.1"),
        ("GPT-5 mini (copilot)", "openai/gpt-5-mini"),
        ("o3", "openai/o3"),
        ("claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4-5-20250929"),
        ("Claude Sonnet 4.6 (copilot)", "anthropic/claude-sonnet-4-6"),
        ("Claude 4.5 Opus", "anthropic/claude-opus-4-5"),
        ("Gemini 2.5 Pro", "gemini/gemini-2.5-pro"),
    ],
)
def test_a_model_without_a_provider(project, written, model):
    name = choice(project.preset(f"model: {written}")).name
    assert routes.resolve(name, {"openai", "anthropic", "gemini"}, replaceable=False).model == model


def test_an_unknown_model_is_an_error_unless_the_settings_explain_it(project):
    preset = project.preset("description: Looks.\nmodel: llama3")
    with pytest.raises(InvalidInputError, match=r"scout.md:3: squad cannot tell which model 'llama3'"):
        choice(preset)
    assert [problem.severity for problem in model_choice.problems(preset, Lineage())] == ["error"]
    assert choice(preset, default_provider="ollama").name == "ollama/llama3"


def test_of_a_list_the_first_with_a_route_is_used(project):
    chosen = choice(project.preset("model: [Auto, Claude Opus 4.6, GPT-5, o3]"))
    assert routes.resolve(chosen.name, {"openai"}, replaceable=False, others=chosen.others).model == "openai/gpt-5"


def test_a_skill_inside_another(project):
    for path in ("outer/SKILL.md", "outer/more/inner/SKILL.md", "outer/more/inner/run.sh"):
        project.write(f".claude/skills/{path}", "Steps.")
    skills = project.load().skills
    assert list(skills["inner"].files) == ["run.sh"]
    assert list(skills["outer"].files) == ["more/inner/SKILL.md", "more/inner/run.sh"]


def test_from_a_sub_folder_the_nearest_file_wins_up_to_the_repositorys_top(project):
    project.write("repo/.git/HEAD", "")
    for path in ("above", "repo/top", "repo/both", "repo/app/both"):
        folder, _, name = path.rpartition("/")
        project.write(f"./{folder}/.claude/agents/{name}.md", path)
    presets = load_catalog(project.root / "repo/app", True).presets
    assert {each.prompt for each in presets.values() if each.source == "project"} == {"repo/top", "repo/app/both"}
    assert "top" not in load_catalog(project.root / "repo/app", False).presets
