"""Has the session's own model summarise its older steps."""

from squad.core.messages import Message, attachments_of
from squad.core.reports import Usage
from squad_workers.agent.history import Compaction, History, clip
from squad_workers.agent.model import Model, Request
from squad_workers.agent.sizes import BYTES_PER_TOKEN, size_of
from squad_workers.agent.transcript import calls_of, text_of

LEAST_ROOM = 400
_LONGEST_SUMMARY = 3000
_EXCERPT = 150
# Parts of the room. The rest is for new steps, so that the next compaction is some way off.
_SUMMARY, _LATEST_STEPS = 0.2, 0.35
_STEPS_TO_SUMMARISE = 0.5
_INSTRUCTIONS = (
    "You write the notes from which an agent goes on with its task, after its earlier steps are removed. Merge its "
    "previous notes with those steps. Keep what it was asked, what it learned, what it changed, what failed and why, "
    "the ids of its subagents, and what is left to do, with exact paths and names. Reply with the notes alone, in "
    "at most {words} words."
)


async def compact(history: History, model: Model) -> tuple[Compaction, Usage] | None:
    """None if there is nothing to remove."""
    room, previous = history.room(), history.compaction
    cut = _choose_cut(history, room)
    if cut <= previous.cut:
        return None
    most_tokens = min(round(room * _SUMMARY), _LONGEST_SUMMARY)
    messages = [
        {"role": "system", "content": _INSTRUCTIONS.format(words=most_tokens // 2)},
        {"role": "user", "content": _material(history, cut)},
    ]
    # A model that thinks first needs room for that too.
    max_tokens = min(most_tokens * 2, round(room * 0.5))
    reply = await model.complete(Request(messages, max_tokens=max_tokens, size=size_of(messages)))
    most = round(most_tokens * BYTES_PER_TOKEN)
    summary = text_of(reply.message).strip()[:most]
    if not summary or (reply.finish != "stop" and len(summary) < most // 2):
        summary = f"{summary}\n\n{_excerpts(history, cut, most - len(summary) - 2)}".strip()
    return previous._replace(cut=cut, summary=summary), reply.usage


def _excerpts(history: History, cut: int, most: int) -> str:
    """Stands in for the summary that a model did not finish, as when it spent its output on thinking."""
    steps = [_as_text(message)[:_EXCERPT] for message in history.messages[history.compaction.cut : cut]]
    notes = history.compaction.summary[: most // 2]
    return "\n\n".join(filter(None, [notes, "\n\n".join(steps)[len(notes) + 2 - most :]]))


def _choose_cut(history: History, room: int) -> int:
    """Never at a tool result, which must stay with its call. What the model has not yet seen stays if it can fit."""
    start, cut, tokens = history.compaction.cut, len(history.messages), 0
    shown, is_unseen = history.shown_from(start), True
    for offset in reversed(range(1, len(shown))):
        tokens += size_of([shown[offset]]).estimate
        is_unseen = cut == len(history.messages) or (is_unseen and shown[offset]["role"] == "user")
        if tokens > room * (1 - _SUMMARY / 2 if is_unseen else _LATEST_STEPS):
            break
        if shown[offset]["role"] != "tool":
            cut = start + offset
    return cut


def _material(history: History, cut: int) -> str:
    most = round((history.window or 0) * _STEPS_TO_SUMMARISE * BYTES_PER_TOKEN)
    steps = [_as_text(message) for message in history.messages[history.compaction.cut : cut]]
    # Shorten the longest first: they are mostly file contents, which can be read again.
    longest = most
    while longest > 200 and sum(min(len(step), longest) for step in steps) > most:
        longest = longest * 3 // 4
    log = clip("\n\n".join(clip(step, longest) for step in steps), most)
    task = clip(text_of(history.messages[0]), most // 8)
    return f"# Task\n\n{task}\n\n# Previous notes\n\n{history.compaction.summary or 'None.'}\n\n# Steps\n\n{log}"


def _as_text(message: Message) -> str:
    calls = [f"{call.name}({call.arguments})" for call in calls_of(message)]
    files = [f"[{file['name']} was attached here, and is being removed.]" for file in attachments_of(message)]
    return "\n".join(filter(None, [f"[{message['role']}]", text_of(message), *files, *calls]))
