"""Turns a request for a subagent into the session to store. Producers and agents share it, and it changes nothing."""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from squad.catalog import Catalog, Preset
from squad.core import limits
from squad.core.blobs import Blob
from squad.core.errors import InvalidInputError
from squad.core.options import Options, RunOptions
from squad.core.spec import Lineage, SessionSpec
from squad.sessions import delegated_check, model_choice
from squad.sessions.roots import Roots
from squad.snapshots.files import Files
from squad.store.sessions import NewSession


@dataclass(frozen=True)
class Origin:
    """Where the caller stands."""

    cwd: Path
    lineage: Lineage
    model: str | None = None
    checkout: tuple[Path, Files] | None = None
    """An isolated caller's root, and its files as last saved."""
    run: RunOptions | None = None
    """An agent's own, of which its subagents inherit some."""
    roots: Roots = Roots()

    def directory(self, path: str | os.PathLike[str]) -> Path:
        """An existing one that the caller names."""
        self.roots.check(path, self.cwd)
        return existing_directory(os.fspath(path), self.cwd)


class Plan(NamedTuple):
    session: NewSession
    spec: SessionSpec
    wants_isolation: bool


def plan(session_id: str, task: str, options: Options, origin: Origin, catalog: Catalog) -> Plan:
    limits.check_text("task", task)
    if options.check is None and (options.protect or options.check_tries):
        raise InvalidInputError("protect and check_tries need a check. Give one, such as `pytest -q`, or `true`.")
    lineage = origin.lineage
    preset = catalog.preset(options.preset or lineage.default_preset)
    # Never made from the task, because labels appear in Flower and in logs.
    label = preset.name if options.label is None else options.label
    limits.check_name("label", label)
    queue = options.queue or preset.queue
    if queue is not None:
        check_queue(queue)
    if options.attempts and not options.check:
        raise InvalidInputError("Attempts need a check, which decides the winner. Give one, such as `pytest -q`.")
    if listed := model_choice.of_attempts(options, preset, lineage, origin.model):
        model = model_choice.Choice(listed[0].name, all(each.replaceable for each in listed))
    elif options.model is not None:
        model = model_choice.named(options.model, lineage)
    else:
        model = model_choice.choose(
            preset, lineage, provider_id=options.provider_id, model_id=options.model_id, parents=origin.model
        )
    attempts = [model] * options.attempts if isinstance(options.attempts, int) else listed
    fallbacks = model_choice.fallbacks(options, preset, lineage, origin.run)
    prompt = _prompt(preset, options.instructions, catalog)
    schema = Blob(options.output_schema.encode()) if options.output_schema else None
    presets = catalog.presets_blob if {"start_subagent", "list_agent_presets"} & set(preset.tools) else None
    directory = _directory(options, preset, origin)
    run = RunOptions.chosen(options, preset, origin.run).model_copy(update={"fallbacks": fallbacks})
    if check_is_by_model := options.by_model and options.check is not None:
        run = delegated_check.on_terms(run, preset, origin.run, same_directory=directory == origin.cwd)
    spec = SessionSpec(
        lineage=_tightened(lineage, preset),
        cwd=str(directory),
        tools=preset.tools,
        worker_tools=preset.worker_tools,
        run=run,
        check_is_by_model=check_is_by_model,
        model_is_replaceable=model.replaceable,
        other_models=model.others,
        prompt=prompt.digest,
        skills=catalog.skills_blob.digest,
        presets=presets.digest if presets else None,
        output_schema=schema.digest if schema else None,
    )
    session = NewSession(
        id=session_id,
        task=task,
        label=label,
        preset=preset.name,
        model=model.name,
        spec=spec.model_dump_json(exclude_none=True),
        blobs=[blob for blob in (prompt, catalog.skills_blob, presets, schema) if blob],
        queue=None if lineage.local else queue,
        attempts=[each.name for each in attempts],
        at_once=options.at_once,
    )
    return Plan(with_options(session, options), spec, bool(options.isolation or preset.isolation or attempts))


def with_options(session: NewSession, options: Options) -> NewSession:
    """Adds the options that only the store reads."""
    if options.inbox is not None:
        limits.check_name("inbox", options.inbox)
    return replace(
        session,
        notify=options.notify_parent,
        priority=options.priority,
        timeout=options.timeout,
        metadata=_metadata(options.metadata) if options.metadata else None,
        inbox=options.inbox,
        stream=options.stream,
        budgets={f"session:{session.id}": options.budget} if options.budget else {},
    )


def check_queue(queue: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", queue, re.ASCII):
        raise InvalidInputError(f"{queue[:80]!r} is not a queue name. Use up to 64 characters of A-Z a-z 0-9 . _ -")


def existing_directory(path: Path | str, base: Path = Path()) -> Path:
    try:
        directory = Path(os.path.realpath(base / os.path.expanduser(path)))
        str(directory).encode()
    except (ValueError, OSError):
        raise InvalidInputError(f"{str(path)[:200]!r} is not a usable path. Name an existing directory.") from None
    if not os.path.isdir(directory):
        raise InvalidInputError(f"There is no directory {str(directory)[:400]!r}. Create it, or name another one.")
    return directory


def _metadata(metadata: object) -> str:
    stored = json.dumps(metadata)
    if len(stored) > limits.METADATA_BYTES:
        raise InvalidInputError(f"The metadata is over the limit of {limits.METADATA_BYTES // 1024} KiB. Store an id.")
    return stored


def _tightened(lineage: Lineage, preset: Preset) -> Lineage:
    if preset.network and not preset.sandbox:
        return lineage
    required = lineage.sandbox_required or preset.sandbox == "required"
    return lineage.model_copy(update={"sandbox_required": required, "network": lineage.network and preset.network})


def _directory(options: Options, preset: Preset, origin: Origin) -> Path:
    if options.cwd is not None:
        return origin.directory(options.cwd)
    named, callers = options.working_directory or preset.cwd, origin.cwd
    directory = origin.directory(named) if named else existing_directory(".", callers)
    is_confined = options.working_directory or preset.source == "project"
    if is_confined and not directory.is_relative_to(callers):
        raise InvalidInputError(f"{str(directory)!r} is outside {str(callers)!r}. Choose a directory inside it.")
    return directory


def _prompt(preset: Preset, instructions: str | None, catalog: Catalog) -> Blob:
    if instructions:
        limits.check_size("instructions text", instructions, limits.TEXT_BYTES, "Put the bulk in a handoff.")
    skills = [f"# Skill: {name}\n\n{catalog.skill(name).instructions}" for name in preset.skills]
    return Blob("\n\n".join(filter(None, [preset.prompt, *skills, instructions])).encode(errors="replace"))
