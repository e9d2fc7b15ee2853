"""Approvals and questions: a worker parks a turn on one, and a person's answer queues the turn again."""

import json
import secrets
from typing import Any, NamedTuple

from squad.core import limits
from squad.core.asks import Ask, AskKind, AskOutcome
from squad.core.errors import InvalidInputError
from squad.core.reports import Report
from squad.store.codec import to_ask, to_report
from squad.store.connection import Connection
from squad.store.sessions import PREVIEW_CHARACTERS
from squad.store.turns import Actor

_NOTES = {
    "approval": "It waits for a person's approval. `squad asks` shows the request.",
    "question": "It waits for a person's answer. `squad asks` shows the question.",
}


class NewAsk(NamedTuple):
    request: str
    """A digest that is the same for the calls that one `always` covers."""
    kind: AskKind
    tool: str
    arguments: dict[str, Any]
    text: str
    options: tuple[str, ...] = ()
    directory: str | None = None


class Answer(NamedTuple):
    outcome: AskOutcome
    text: str


class Asks:
    def __init__(self, connection: Connection) -> None:
        self._run, self._pages = connection.run, connection.pages

    async def park(self, actor: Actor, new: NewAsk, expiry_seconds: float) -> Report:
        """Open the ask and give up the lease."""
        # As text, since Lua's JSON rounds numbers and cannot tell an empty list from an empty object.
        shown = json.dumps({name: getattr(new, name) for name in ("arguments", "text", "options", "directory")})
        ask = {"position": actor["position"], "request": new.request, "kind": new.kind, "tool": new.tool}
        result, _ = await self._run(
            "ask",
            lease=actor,
            ask=ask | {"shown": shown},
            expiry_ms=round(expiry_seconds * 1000),
            note=_NOTES[new.kind],
            preview=limits.shorten(new.text, PREVIEW_CHARACTERS),
        )
        return to_report(result["report"])

    async def answer_to(self, actor: Actor, request: str) -> Answer | None:
        result, _ = await self._run("read_answer", actor=actor, request=request)
        answer = result.get("answer")
        return Answer(answer["outcome"], answer.get("text", "")) if answer else None

    async def open(self, conversation: str | None) -> list[Ask]:
        pages = self._pages("list_asks", conversation=conversation, offset=0)
        asks = {ask.id: ask async for _, page in pages for ask in map(to_ask, page)}
        return list(asks.values())

    async def approve(self, id: str, *, always: bool = False) -> None:
        limits.check_type("value of always", always, bool)
        await self._close(id, "approved", "", kind="approval", always=always)

    async def deny(self, id: str, reason: str = "") -> None:
        limits.check_type("reason", reason, str)
        await self._close(id, "denied", reason)

    async def answer(self, id: str, text: str) -> None:
        limits.check_text("answer", text)
        await self._close(id, "answered", text, kind="question")

    async def _close(self, id: str, outcome: AskOutcome, text: str, **terms: Any) -> None:
        limits.check_type("ask id", id, str)
        if len(text) > limits.ANSWER_CHARACTERS:
            most = f"{limits.ANSWER_CHARACTERS:,} characters"
            raise InvalidInputError(f"The text is over the limit of {most}. Put the bulk in a file, and name that.")
        preview = limits.shorten(text, PREVIEW_CHARACTERS)
        await self._run(
            "answer", id=id, call=secrets.token_hex(8), outcome=outcome, text=text, preview=preview, **terms
        )
