from collections.abc import Iterable
from pathlib import Path

import click

from squad.catalog import Catalog, Preset, Problem, Skill, load_catalog
from squad.cli import flags, phrases
from squad.cli.columns import align
from squad.cli.output import Exit, one_line, say, show, show_content, show_json
from squad.config.settings import Settings
from squad.core.spec import Lineage
from squad.sessions import model_choice
from squad.sessions.plan import existing_directory


@click.command()
@click.argument("name", required=False)
@click.option("--check", is_flag=True, help="List the problems in preset and skill files. Exit 1 if one is an error.")
@flags.together(flags.project, flags.as_json)
def presets(name: str | None, check: bool, cwd: str | None, no_project_files: bool, as_json: bool) -> Exit:
    """List the kinds of agent, or print one's prompt."""
    if check and name is not None:
        raise click.UsageError("--check looks at every file, and takes no NAME.", click.get_current_context())
    catalog = _load(cwd, no_project_files)
    if check:
        return _check(catalog, as_json)
    if name is None:
        _list(catalog, catalog.presets.values(), as_json)
    elif as_json:
        show_json(catalog.preset(name))
    else:
        show_content(catalog.preset(name).prompt)
    return Exit.OK


@click.command()
@click.argument("name", required=False)
@flags.together(flags.project, flags.as_json)
def skills(name: str | None, cwd: str | None, no_project_files: bool, as_json: bool) -> None:
    """List the skills, or print one."""
    catalog = _load(cwd, no_project_files)
    if name is None:
        _list(catalog, catalog.skills.values(), as_json)
    elif as_json:
        show_json(catalog.skill(name))
    else:
        show_content(catalog.skill(name).instructions)


def _load(cwd: str | None, no_project_files: bool) -> Catalog:
    settings = Settings.load()
    return load_catalog(existing_directory(Path(cwd or settings.cwd or ".")), not no_project_files)


def _list(catalog: Catalog, entries: Iterable[Preset | Skill], as_json: bool) -> None:
    if as_json:
        show_json([entry.model_dump(mode="json", exclude={"prompt", "instructions", "files"}) for entry in entries])
    else:
        rows = [(entry.name, entry.source, entry.description) for entry in entries]
        show("\n".join(align([("NAME", "SOURCE", "DESCRIPTION"), *rows])))
    if problems := _problems(catalog):
        say(f"Found {phrases.count(len(problems), 'problem')} in the files. See `squad presets --check`.")


def _problems(catalog: Catalog) -> list[Problem]:
    lineage = Lineage(**Settings.load().model_dump(include={"default_provider", "model_aliases"}))
    models = [problem for preset in catalog.presets.values() for problem in model_choice.problems(preset, lineage)]
    return sorted([*catalog.problems, *models], key=lambda problem: (problem.path, problem.line))


def _check(catalog: Catalog, as_json: bool) -> Exit:
    problems = _problems(catalog)
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        show_json(problems)
    else:
        for problem in problems:
            show(one_line(f"{problem.path}:{problem.line}: {problem.severity}: {problem.message}"))
    loaded = f"{phrases.count(len(catalog.presets), 'preset')} and {phrases.count(len(catalog.skills), 'skill')}"
    warnings = len(problems) - errors
    say(f"Loaded {loaded}, with {phrases.count(errors, 'error')} and {phrases.count(warnings, 'warning')}.")
    return Exit.FAILED if errors else Exit.OK
