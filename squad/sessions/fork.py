"""Turns a request for a fork into the session to store. It changes nothing."""

from dataclasses import replace
from typing import Any

from squad.catalog import Catalog
from squad.core import limits
from squad.core.blobs import Blob
from squad.core.errors import InvalidInputError
from squad.core.messages import Message, result_message
from squad.core.options import Options, RunOptions
from squad.core.spec import SessionSpec
from squad.core.tool import ToolResult
from squad.sessions import model_choice
from squad.sessions.past import Past
from squad.sessions.plan import Origin, Plan, check_queue, plan, with_options
from squad.store.codec import LOCAL_QUEUE_PREFIX
from squad.store.forks import Fork, Original
from squad.store.sessions import NewSession
from squad.store.store import Store

_SOURCES_OF_FILES = ("cwd", "base", "repo", "ref", "compare")
_OF_A_PRESET = ("lineage", "tools", "worker_tools", "prompt", "skills", "presets")
_NOT_RETURNED = ToolResult.failure(
    "this session was forked from another before this call returned. The call may have run there, and was not run "
    "again here. Check what it did before you repeat it."
)
_FILES_ARE_TODAYS = (
    "The files are as they are today, not as they were at that step: later work may have changed them. Read a file "
    "again before you rely on it."
)
_NO_SUBAGENTS = (
    "The subagents started above stay with that session. You cannot message them, and will not hear from them."
)
_WAS_CUT_SHORT = "Your last reply was cut off. Give it again, more briefly."


async def plan_fork(
    id: str, past: Past, text: str | None, given: Options, origin: Origin, store: Store, catalog: Catalog | None
) -> Plan:
    """An option that is not given stays as the original has it. Only a new preset needs the `catalog`."""
    original, old = past.original, past.original.session
    _refuse_what_cannot_apply(original, text, given)
    named = {name: getattr(given, name) for name in given.model_fields_set}
    options = given.model_copy(update=original.options | named)
    spec, blobs, wants_isolation = await _spec(past, given, origin, store, catalog)
    model = old.model if given.model is None else model_choice.named(given.model, spec.lineage).name
    if given.model is not None and spec.lineage.pinned_model:
        spec = spec.model_copy(update={"lineage": spec.lineage.model_copy(update={"pinned_model": model})})
    if given.model is not None or old.system:
        spec = spec.model_copy(update={"model_is_replaceable": False, "other_models": ()})
    queue = given.queue or (None if old.queue.startswith(LOCAL_QUEUE_PREFIX) else old.queue)
    if queue is not None:
        check_queue(queue)
    gains_files = not old.files and bool(wants_isolation or given.repo is not None or given.base is not None)
    keeps_prompt = not gains_files and _behind_the_prompt(spec) == _behind_the_prompt(old.spec)
    label = original.options["label"] if options.label is None else options.label
    limits.check_name("label", label)
    preset = catalog.preset(given.preset).name if catalog and given.preset else original.preset
    queue = None if spec.lineage.local else queue
    new = NewSession(id, text or "", label, preset, model, spec.model_dump_json(exclude_none=True), blobs, queue=queue)
    fork = _fork(past, text, is_same_model=model == old.model, system=old.system if keeps_prompt else None)
    if given.repo is None and given.base is None:
        fork = replace(fork, protected=_protected(original, spec, gains_files=gains_files))
    return Plan(replace(with_options(new, options), files=old.files, fork=fork), spec, gains_files)


def _protected(original: Original, spec: SessionSpec, *, gains_files: bool) -> str | None:
    """The original's record of its protected files. A new one would pardon a change that it made to them."""
    old = original.session
    if not gains_files and (spec.cwd, spec.run.protect) == (old.spec.cwd, old.spec.run.protect):
        return old.protected
    if old.protected and spec.run.check and spec.run.protect and not original.has_completed:
        raise InvalidInputError(
            f"Session {old.id} has not passed its check, and may have changed protected files in its directory. A fork "
            "with another protect, cwd or isolation would take those for the right ones. Leave these as they were, "
            "also in a preset; or look at `squad diff`, and start a new session."
        )
    return None


def _refuse_what_cannot_apply(original: Original, text: str | None, given: Options) -> None:
    if text is not None:
        limits.check_text("text", text)
    elif given.files:
        raise InvalidInputError("Files are attached to a message. Give the fork a text too.")
    if given.attempts is not None:
        raise InvalidInputError("A fork is one session, so it takes no attempts. Fork once for each try.")
    if original.session.files and (names := [name for name in _SOURCES_OF_FILES if getattr(given, name) is not None]):
        raise InvalidInputError(
            f"The fork of an isolated session has that session's files, so {names[0]} cannot apply. Leave it out."
        )
    if original.session.files and "isolation" in given.model_fields_set and not given.isolation:
        raise InvalidInputError("The fork of an isolated session is isolated too. Leave isolation out.")


async def _spec(
    past: Past, given: Options, origin: Origin, store: Store, catalog: Catalog | None
) -> tuple[SessionSpec, list[Blob], bool]:
    """With the blobs that are new, and whether it asks for isolation."""
    old, blobs, wants_isolation = past.original.session, list[Blob](), bool(given.isolation)
    lineage = old.spec.lineage.model_copy(update={"local": origin.lineage.local})
    changes: dict[str, Any] = {"lineage": lineage}
    run = {name: getattr(given, name) for name in RunOptions.declared().keys() & given.model_fields_set}
    if catalog and given.preset:
        wanted = Options(preset=given.preset, instructions=given.instructions)
        fresh = plan(old.id, "fork", wanted, Origin(origin.cwd, lineage, old.model), catalog)
        changes = {name: getattr(fresh.spec, name) for name in _OF_A_PRESET}
        blobs, wants_isolation = list(fresh.session.blobs), wants_isolation or fresh.wants_isolation
        approve = (*fresh.spec.run.approve, *given.approve)
        run = {name: getattr(fresh.spec.run, name) for name in fresh.spec.run.model_dump(exclude_defaults=True)} | run
        run["approve"] = approve
        if "protect" not in given.model_fields_set:
            run["protect"] = tuple(dict.fromkeys((*old.spec.run.protect, *fresh.spec.run.protect)))
    elif given.instructions:
        limits.check_size("instructions text", given.instructions, limits.TEXT_BYTES, "Put the bulk in a handoff.")
        prompt = await store.conversations.blob(old.conversation, old.spec.prompt)
        blobs.append(Blob(prompt + b"\n\n" + given.instructions.encode(errors="replace")))
        changes["prompt"] = blobs[-1].digest
    if given.output_schema:
        blobs.append(Blob(given.output_schema.encode()))
        changes["output_schema"] = blobs[-1].digest
    if given.cwd is not None:
        changes["cwd"] = str(origin.directory(given.cwd))
        changes["lineage"] = changes["lineage"].model_copy(update={"given_head": None})
    run["approve"] = tuple(dict.fromkeys((*old.spec.run.approve, *run.get("approve", ()))))
    if given.fallbacks:
        run["fallbacks"] = tuple(model_choice.named(name, lineage).name for name in given.fallbacks)
    if "check" in run:
        changes["check_is_by_model"] = False
    changes["run"] = old.spec.run.model_copy(update=run)
    if changes["run"].check is None and (given.protect or given.check_tries):
        raise InvalidInputError("protect and check_tries need a check, and the original has none. Give one.")
    return old.spec.model_copy(update=changes), blobs, wants_isolation


def _behind_the_prompt(spec: SessionSpec) -> tuple[object, ...]:
    """While this stays the same, so does the system prompt, and the provider's cache holds."""
    return spec.prompt, spec.skills, spec.tools, spec.cwd, spec.output_schema, spec.run.asks


def _fork(past: Past, text: str | None, *, is_same_model: bool, system: str | None) -> Fork:
    old, length = past.original.session, len(past.messages)
    is_cut_short = past.ends_with_an_answer and past.was_cut_short
    facts = [_FILES_ARE_TODAYS] * (not past.has_its_files) + [_NO_SUBAGENTS] * past.has_delegated
    facts += [_WAS_CUT_SHORT] * (is_cut_short and text is None)
    lead = "[From squad] This session is a fork: it goes on from an earlier step of another."
    notes: list[Message] = [{"role": "user", "content": " ".join([lead, *facts])}] if facts else []
    # With nothing to answer, a note would only cost a model call.
    is_idle = text is None and past.ends_with_an_answer and not is_cut_short
    return Fork(
        original=old.id,
        step=past.step,
        past=[(each.session, each.end - each.start, len(each.layers)) for each in past.stretches],
        messages=[*(result_message(id, _NOT_RETURNED) for id in past.open_calls), *([] if is_idle else notes)],
        note_for_later=notes[0] if notes and is_idle else None,
        system=system,
        # What an overflow taught about the window, and what was signed, hold only for the model of that time.
        compaction=past.compaction
        and past.compaction | ({} if is_same_model and not old.model_since else {"window": None}),
        model_since=min(old.model_since, length) if is_same_model else length,
        tree=past.tree,
        events=[{"type": "notice", "kind": "fork_files", "text": past.warning}] if past.warning else [],
    )
