from datetime import UTC, datetime

import click

from squad.cli import flags, phrases
from squad.cli.connect import connect
from squad.cli.follow import conclude, follow, last_lines, status_of
from squad.cli.output import Exit, one_line, say, show, show_content, show_json
from squad.cli.progress import Progress, progress_for_stderr
from squad.client.async_client import AsyncSquad
from squad.core.limits import shorten
from squad.core.reports import Attempt, Report, Usage


@click.command()
@click.argument("id")
@click.argument("text")
@click.option("--file", "files", multiple=True, metavar="PATH", help="An image, PDF or text to attach. Repeatable.")
@click.option("--wait", "then_wait", is_flag=True, help="Wait for the answer and print it.")
@flags.together(flags.key, flags.as_json)
def message(id: str, text: str, files: tuple[str, ...], then_wait: bool, key: str | None, as_json: bool) -> Exit:
    """Send a follow-up to a session, running or settled.

    A TEXT of - is read from standard input.
    """
    return _message(id, flags.text_or_stdin("message", text), files, then_wait, key, as_json)


@flags.asynchronous
async def _message(id: str, text: str, files: tuple[str, ...], then_wait: bool, key: str | None, as_json: bool) -> Exit:
    async with connect() as squad:
        subagent = await squad.subagent(id)
        await subagent.message(text, files=files, key=key)
        if then_wait:
            return await _wait(squad, id, None, as_json)
        if as_json:
            show_json(await subagent.get())
        else:
            say(f"Sent. `squad wait {id}` prints the answer.")
    return Exit.OK


@click.command()
@click.argument("id")
@click.option("--timeout", type=flags.Seconds(0), help="Give up after this long, with exit status 124.")
@flags.as_json
@flags.asynchronous
async def wait(id: str, timeout: float | None, as_json: bool) -> Exit:
    """Wait until a session settles, and print its answer.

    Neither Ctrl-C nor the timeout stops the session.
    """
    async with connect() as squad:
        return await _wait(squad, id, timeout, as_json)


async def _wait(squad: AsyncSquad, id: str, timeout: float | None, as_json: bool) -> Exit:
    try:
        report = await follow(squad, id, progress_for_stderr(Progress), timeout)
    except TimeoutError:
        report = await (await squad.subagent(id)).get()
    if report.settled:
        return conclude(report, as_json=as_json)
    if as_json:
        show_json(report)
    why = f"It waits for a person: see `squad asks {id}`." if report.asks else report.note
    say(f"Session {id} is still {report.status} after {timeout:g} s. {why or 'It goes on.'}")
    return Exit.TIMED_OUT


@click.command()
@click.argument("id")
@flags.as_json
@flags.asynchronous
async def get(id: str, as_json: bool) -> Exit:
    """Show a session as it is now."""
    async with connect() as squad:
        report = await (await squad.subagent(id)).get()
    if as_json:
        show_json(report)
    else:
        show("\n".join(f"{name:<14}{one_line(value)}" for name, value in _facts(report).items() if value))
        for line in last_lines(report.check) if report.check else ():
            show(line)
        if report.text:
            show("")
            show_content(report.text)
    return status_of(report)


def _facts(report: Report) -> dict[str, str | None]:
    reason = f" ({report.finish_reason})" if report.finish_reason not in (None, report.status) else ""
    until = report.finished_at or datetime.now(UTC)
    return {
        "session": report.id,
        "label": report.label,
        "status": report.status + reason,
        "note": report.note,
        "asks": _waiting_for_people(report),
        # Its other lines are about the attempts, which have rows of their own.
        "error": report.error.partition("\n")[0] if report.error and report.attempts else report.error,
        **{f"attempt {number}": _outcome(attempt) for number, attempt in enumerate(report.attempts, 1)},
        "check": f"{phrases.verdict(report.check)}: {report.check.command}" if report.check else None,
        "task": shorten(report.task, 200),
        "preset": report.preset,
        "model": report.model,
        "parent": report.parent,
        "conversation": report.conversation,
        "created": f"{report.created_at.astimezone():%Y-%m-%d %H:%M:%S}",
        "time": phrases.duration((until - report.started_at).total_seconds()) if report.started_at else None,
        "usage": _used(report.usage),
        "total usage": f"{_used(report.total_usage)}, with subagents" if report.total_usage != report.usage else None,
    }


def _outcome(attempt: Attempt) -> str:
    state = "won" if attempt.won else attempt.status
    why = f": {attempt.error}" if attempt.status == "failed" else ""
    return f"{attempt.id} on {attempt.model}, {state}{why}"


def _used(usage: Usage) -> str:
    return f"{phrases.count(usage.requests, 'request')}, {phrases.spending(usage)}"


def _waiting_for_people(report: Report) -> str | None:
    asks = ", ".join(f"{ask.kind} {ask.id} of session {ask.session_id}" for ask in report.asks)
    return f"{asks}. See `squad asks {report.id}`." if asks else None
