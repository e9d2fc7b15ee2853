"""The tools that start, steer and inspect subagents. Their argument and result names are Cline's."""

from typing import Annotated, Any, Literal

from pydantic import Field

from squad.core import tool_names
from squad.core.errors import NotFoundError
from squad.core.options import Options
from squad.core.reports import Check, Report
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad.tools.caller import Caller
from squad.tools.pages import Offset, Paged, excerpt, longest, page, rows_page

_MOST_ATTEMPTS = 5
_CHECK_OUTPUT_CHARACTERS = 2000

SessionId = Annotated[str, Field(max_length=200, description="From start_subagent.")]
Notify = Annotated[bool, Field(description="Default true. False means that you are not told the result.")]


class Start(Arguments):
    task: str = Field(description="The whole job. The subagent sees nothing of your conversation.")
    label: str | None = Field(None, description="A short name for progress displays.")
    preset: str | None = Field(None, description="A name from list_agent_presets.")
    instructions: str | None = Field(None, description="Added to the preset's system prompt.")
    providerId: str | None = Field(None, description="Leave out, unless the user named a provider.")
    modelId: str | None = Field(None, description="Leave out, unless the user named a model.")
    workingDirectory: str | None = Field(None, description="A directory inside yours. Default: yours.")
    maxIterations: int | None = Field(None, ge=1, le=1_000_000, description="The most model calls in a turn.")
    notifyParent: Notify = True
    isolation: Literal["worktree"] | None = Field(
        None, description="Give it a private copy of your files. Its changes reach yours only through apply_changes."
    )
    base: str | None = Field(None, description="An isolated subagent's sessionId: start from a copy of its files.")
    check: str | None = Field(
        None, description="A shell command, such as a test, that must exit 0, or it does not complete. No `| tail`."
    )
    protect: list[str] = Field([], description="With check: globs of files that it may not change, such as tests/**.")
    attempts: int | None = Field(
        None,
        ge=1,
        le=_MOST_ATTEMPTS,
        description="With check: so many try at once, each isolated and each paid for. The first to pass wins.",
    )


class Message(Arguments):
    sessionId: SessionId
    prompt: str
    notifyParent: Notify = True


class Session(Arguments):
    sessionId: SessionId


class Get(Session):
    patch: bool = Field(False, description="True: an isolated subagent's changes as a diff, in place of its answer.")
    offset: Offset = 0


@tool(Effect.IDEMPOTENT)
async def start_subagent(caller: Caller, arguments: Start) -> dict[str, Any]:
    """Start a subagent in the background and return at once. Its result is sent to you when it ends: do not poll."""
    # Models often fill optional arguments with empty strings.
    options = Options.checked(
        preset=arguments.preset,
        instructions=arguments.instructions,
        label=arguments.label or None,
        provider_id=arguments.providerId or None,
        model_id=arguments.modelId or None,
        working_directory=arguments.workingDirectory,
        max_iterations=arguments.maxIterations,
        notify_parent=arguments.notifyParent,
        isolation=arguments.isolation,
        base=arguments.base or None,
        check=arguments.check or None,
        protect=arguments.protect,
        attempts=None if arguments.attempts == 1 else arguments.attempts,
        by_model=True,
    )
    report, tools = await caller.start(arguments.task, options)
    return _started(caller, report, arguments.task) | {"preset": report.preset, "tools": [*tools, *tool_names.ALWAYS]}


@tool(Effect.IDEMPOTENT)
async def message_subagent(caller: Caller, arguments: Message) -> dict[str, Any]:
    """Send a follow-up. A working subagent reads it at its next step; a finished one resumes with all its history."""
    report = await caller.message(
        arguments.sessionId, arguments.prompt, notify=arguments.notifyParent, conversation=caller.terms.id
    )
    return _started(caller, report, arguments.prompt)


@tool(Effect.READ)
async def get_subagent(caller: Caller, arguments: Get) -> dict[str, Any]:
    """Read a subagent's status and latest answer, or its patch."""
    store = await caller.store()
    try:
        report = await store.sessions.get(arguments.sessionId, conversation=caller.terms.id)
    except NotFoundError as error:
        return {"status": "unknown", "sessionId": arguments.sessionId, "text": str(error)}
    if arguments.patch:
        if report.patch is None:
            raise ToolError("That subagent is not isolated, so its changes are in your own files. Look at git's diff.")
        return page(caller, _summary(report), "patch", report.patch, arguments.offset)
    ending = {"finishReason": report.finish_reason, "error": report.error} | _checked(report) | _spent(report)
    return page(
        caller, _summary(report) | {"task": excerpt(report.task)} | ending, "text", report.text, arguments.offset
    )


@tool(Effect.IDEMPOTENT)
async def cancel_subagent(caller: Caller, arguments: Session) -> dict[str, Any]:
    """Stop a subagent, its commands and its own subagents."""
    store = await caller.store()
    report = await store.sessions.cancel(arguments.sessionId, conversation=caller.terms.id, actor=caller.actor)
    return _summary(report) | {"status": report.status if report.settled else "cancelling"}


@tool(Effect.ONCE)
async def apply_changes(caller: Caller, arguments: Session) -> dict[str, Any]:
    """Merge what an isolated subagent changed into your files. A conflict changes nothing."""
    paths = await caller.apply(arguments.sessionId)
    outcome = {"status": "applied" if paths else "unchanged", "sessionId": arguments.sessionId}

    def result(count: int) -> dict[str, Any]:
        unlisted = {"note": f"{len(paths) - count} more files were changed too."} if count < len(paths) else {}
        return outcome | {"files": paths[:count]} | unlisted

    return longest(result, caller.sees_whole, most=len(paths))


@tool(Effect.READ)
async def list_subagents(caller: Caller, arguments: Paged) -> dict[str, Any]:
    """List this conversation's subagents, with the status of each."""
    reports = await (await caller.store()).sessions.of_conversation(caller.terms.id)
    rows = [_summary(each) | {"preset": each.preset, "parentSessionId": each.parent} | _spent(each) for each in reports]
    return rows_page(caller, "subagents", rows, arguments.offset)


def _summary(report: Report) -> dict[str, Any]:
    return {"status": report.status if report.settled else "running", "sessionId": report.id, "label": report.label}


def _checked(report: Report) -> dict[str, Any]:
    if report.check or not report.attempts:
        return _check(report.check, _CHECK_OUTPUT_CHARACTERS)
    share = _CHECK_OUTPUT_CHARACTERS // len(report.attempts)
    return {"attempts": [{"sessionId": each.id} | _check(each.check, share) for each in report.attempts]}


def _check(check: Check | None, characters: int) -> dict[str, Any]:
    if not check:
        return {}
    output = check.output[-characters:]
    return {"check": {"passed": check.passed, "exitStatus": check.exit_status, "tries": check.tries, "output": output}}


def _spent(report: Report) -> dict[str, Any]:
    total = report.total_usage
    cost = None if total.cost is None else round(total.cost, 6)
    return {"totalUsage": {"requests": total.requests, "tokens": total.tokens, "cost": cost}}


def _started(caller: Caller, report: Report, task: str) -> dict[str, Any]:
    then = "end your reply, and its result will wake you" if caller.actor else "call wait_subagents for its result"
    note = f"When you have nothing else to do, {then}."
    return {"status": "started", "sessionId": report.id, "label": report.label, "task": excerpt(task), "note": note}
