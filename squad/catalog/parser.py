"""Reads one file as a preset or a skill."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from squad.catalog import grants, keys, permissions
from squad.catalog.discovery import Found
from squad.catalog.document import NULLS, Document, as_flag, as_names, read_text
from squad.catalog.entries import BrokenFileError, Parsed, Preset, Problem, Skill
from squad.core import limits
from squad.core.options import PresetOptions

_MODEL_ALIASES = ("sonnet", "opus", "haiku", "inherit")
_NAME_LINE = re.compile(r"""^[ \t]*name[ \t]*:[ \t]*["']?([^"'#\r\n]{1,200})""", re.MULTILINE | re.IGNORECASE)
_HEADER_CHARACTERS = 64_000
SKILL_FILES = 200
SKILL_FILES_BYTES = 8 * limits.MIB


def parse(found: Found) -> Parsed:
    path = Path(found.path)
    try:
        document = Document(path)
        entry = _preset(document, found) if found.kind == "preset" else _skill(document, found)
    except BrokenFileError as error:
        problem = Problem(path=found.path, line=error.line, message=str(error), severity="error")
        return Parsed(_claimed_name(path) or found.default_name, found.path, None, (problem,), found.aliases)
    return Parsed(entry.name, found.path, entry, tuple(document.warnings), found.aliases)


def _claimed_name(path: Path) -> str | None:
    """The name that a broken file meant to have, so that no other file runs in its place."""
    with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="ignore") as file:
        # Dropping NULs makes the ASCII in a UTF-16 file legible.
        header = file.read(_HEADER_CHARACTERS).replace("\0", "").lstrip().partition("\n---")[0]
        if (match := _NAME_LINE.search(header)) and match[1].strip().isprintable():
            return match[1].strip()
    return None


def _preset(document: Document, found: Found) -> Preset:
    if not document.settings and document.path.suffix.lower() != ".md":
        raise BrokenFileError(1, "The file has no frontmatter. Put its keys between --- lines, and the prompt after.")
    if not document.settings and not document.body:
        raise BrokenFileError(1, "The file is empty. Write the agent's prompt in it, or remove it.")
    _check_unused_keys(document)
    tools, worker_tools = grants.resolve(document)
    models, network, skills = _models(document), document.get("network"), document.get("skills")
    options = _options(document)
    if asked := permissions.to_approve(document, (*tools, *worker_tools)):
        options["approve"] = _checked_option("approve", (*options.get("approve", ()), *asked), "permission", 1)
    return Preset(
        name=document.name(found.default_name),
        description=document.description(),
        source=found.source,
        path=found.path,
        prompt=document.body,
        provider_id=document.word("providerid"),
        model_id=models[0] if models else None,
        other_model_ids=tuple(models[1:]),
        model_line=model.line if (model := document.get("modelid")) else 1,
        cwd=document.word("cwd"),
        queue=document.word("queue"),
        isolation="worktree" if _asks_for(document, "isolation", "worktree") else None,
        sandbox="required" if _asks_for(document, "sandbox", "required") else None,
        network=as_flag(network.value, network.line, network.key) if network else True,
        skills=tuple(as_names(skills)) if skills else (),
        tools=tools,
        worker_tools=worker_tools,
        **options,
    )


def _check_unused_keys(document: Document) -> None:
    for setting in document.settings:
        key, shown = keys.canonical(setting.key), limits.shorten(setting.key, 60)
        if key in keys.UNENFORCED:
            document.warn(setting.line, f"squad does not enforce {shown}. Use tools or disallowedTools.")
        elif key in keys.WORKERS_OWN:
            document.warn(setting.line, f"{shown} is ignored: endpoints, keys and programs are set on the worker.")
        elif key not in keys.PRESET and keys.is_misspelt_tool_list(setting.key):
            raise BrokenFileError(setting.line, f"{shown} is not a key. Did you mean tools or disallowedTools?")


def _models(document: Document) -> list[str]:
    setting = document.get("modelid")
    if setting and isinstance(setting.value, list):
        if not all(isinstance(name, str) and name.isprintable() for name in setting.value):
            raise BrokenFileError(setting.line, f"{setting.key} must be a model's name, or a list of names.")
        names = [name.strip() for name in setting.value]
    else:
        names = [document.word("modelid")]
    return [name.lower() if name.lower() in _MODEL_ALIASES else name for name in names if name]


def _options(document: Document) -> dict[str, Any]:
    """The keys that are options too, each checked as its declaration says."""
    options = {}
    for key, name in keys.OPTIONS.items():
        setting = document.get(key)
        if setting is None or setting.value in NULLS:
            continue
        value = setting.value
        if isinstance(value, dict):
            value = _typed(value)
        elif isinstance(value, str) and get_origin(PresetOptions.model_fields[name].annotation) is tuple:
            value = as_names(setting)
        options[name] = _checked_option(name, value, setting.key, setting.line)
    return options


def _checked_option(name: str, value: Any, key: str, line: int) -> Any:
    try:
        return getattr(PresetOptions.model_validate({name: value}), name)
    except ValidationError as error:
        raise BrokenFileError(line, f"{key} is wrong. {error.errors()[0]['msg']}.") from None


def _typed(value: Any) -> Any:
    """Frontmatter is read as text, and no declaration says which of a map's values are numbers or flags."""
    if isinstance(value, dict):
        return {key: _typed(each) for key, each in value.items()}
    if isinstance(value, str) and re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", value):
        return json.loads(value)
    return value


def _asks_for(document: Document, key: str, only_value: str) -> bool:
    setting = document.get(key)
    if setting is None:
        return False
    if isinstance(setting.value, str) and setting.value.lower() == only_value:
        return True
    document.warn(setting.line, f"{setting.key} is ignored: a preset can only tighten it, with `{key}: {only_value}`.")
    return False


def _skill(document: Document, found: Found) -> Skill:
    if not document.body:
        raise BrokenFileError(1, "The skill has no instructions. Write them after the frontmatter.")
    for setting in document.settings:
        if keys.canonical(setting.key) in keys.TOOL_LISTS:
            document.warn(setting.line, f"squad does not enforce {setting.key} in a skill. Presets decide the tools.")
    return Skill(
        name=document.name(found.default_name),
        description=document.description(),
        source=found.source,
        path=found.path,
        instructions=document.body,
        files=_skill_files(document, found),
    )


def _skill_files(document: Document, found: Found) -> dict[str, str]:
    files: dict[str, str] = {}
    room = SKILL_FILES_BYTES
    for relative, _ in found.beside:
        try:
            text = read_text(document.path.parent / relative)
        except BrokenFileError as error:
            document.warn(1, f"{relative} is left out. {error}")
            continue
        room -= len(text.encode())
        if room < 0 or len(files) == SKILL_FILES:
            limit = f"{SKILL_FILES} files and {SKILL_FILES_BYTES // limits.MIB} MiB"
            document.warn(1, f"Files from {relative} on are left out: the limit for a skill is {limit}.")
            break
        files[relative] = text
    return files
