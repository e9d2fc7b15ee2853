"""Puts asks to the person behind an MCP host, as forms. The host's model never sees one, and cannot answer it."""

import asyncio
from contextlib import suppress
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext

from squad.client import ask_text
from squad.client.async_client import AsyncSquad
from squad.core.asks import Ask
from squad.core.errors import ConflictError, InvalidInputError, NotFoundError, StoreUnavailableError

# From this version on a server sends no requests. It returns its forms, and the host repeats the call with the answers.
_FORMS_IN_RESULTS = "2026-07-28"
# The SDK's client gives up on a call after ten such rounds.
_MOST_ROUNDS = 5
_POLL_SECONDS = 0.5
_DECISIONS = ["deny", "approve", "always"]

Context = ServerRequestContext[Any]


def host_has_forms(context: Context) -> bool:
    wanted = types.ElicitationCapability(form=types.FormElicitationCapability())
    return context.session.check_client_capability(types.ClientCapabilities(elicitation=wanted))


class Elicitation:
    def __init__(self, squad: AsyncSquad) -> None:
        self._squad = squad
        self._open_forms: dict[str, asyncio.Task[None]] = {}

    async def take_answers(self, call: types.CallToolRequestParams) -> None:
        for id, response in (call.input_responses or {}).items():
            if isinstance(response, types.ElicitResult):
                await self._settle(id, response)

    async def watch(self, context: Context, call: types.CallToolRequestParams) -> types.InputRequiredResult | None:
        """Runs beside a wait. It returns only if the wait must end, with forms or for a fresh call."""
        rounds = len(call.request_state or "")
        while True:
            with suppress(StoreUnavailableError):
                asks = await self._squad.asks()
                if context.session.protocol_version < _FORMS_IN_RESULTS:
                    self._send_forms(context, asks)
                elif asks and rounds >= _MOST_ROUNDS:
                    return None
                elif asks:
                    forms: types.InputRequests = {
                        ask.id: types.ElicitRequest(params=await self._form(ask)) for ask in asks
                    }
                    return types.InputRequiredResult(input_requests=forms, request_state="." * (rounds + 1))
            await asyncio.sleep(_POLL_SECONDS)

    def _send_forms(self, context: Context, asks: list[Ask]) -> None:
        """A form outlasts the wait that sent it, since a person may take longer than a host allows a call."""
        for id in self._open_forms.keys() - {ask.id for ask in asks}:
            self._open_forms.pop(id).cancel()
        for ask in asks:
            if ask.id not in self._open_forms or self._open_forms[ask.id].done():
                self._open_forms[ask.id] = asyncio.create_task(self._elicit(context, ask))

    async def _elicit(self, context: Context, ask: Ask) -> None:
        with suppress(StoreUnavailableError):
            form = await self._form(ask)
            try:
                response = await context.session.elicit_form(form.message, form.requested_schema)
            except MCPError as error:
                if error.code == types.CONNECTION_CLOSED:
                    return
                response = types.ElicitResult(action="cancel")
            await self._settle(ask.id, response)

    async def _form(self, ask: Ask) -> types.ElicitRequestFormParams:
        report = await (await self._squad.subagent(ask.session_id)).get()
        message = "\n".join([f"squad: {ask.kind} {ask.id}", *ask_text.lines(ask, report.label)])
        fields: dict[str, Any]
        if ask.kind == "question":
            fields = {"answer": {"type": "string", "title": "Your answer", "minLength": 1}}
        else:
            always = "`always` also covers the same request for the rest of this work."
            fields = {
                "decision": {"type": "string", "title": "Decision", "description": always, "enum": _DECISIONS},
                "reason": {"type": "string", "title": "If you deny it, why"},
            }
        schema = {"type": "object", "properties": fields, "required": [next(iter(fields))]}
        return types.ElicitRequestFormParams(message=message, requested_schema=schema)

    async def _settle(self, id: str, response: types.ElicitResult) -> None:
        """Anything but a plain yes is a denial, so that a host with nobody at it leaves no agent waiting."""
        content = (response.content if response.action == "accept" else None) or {}
        ask = next((each for each in await self._squad.asks() if each.id == id), None)
        if ask is None:
            return
        with suppress(ConflictError, NotFoundError):  # It was answered elsewhere first.
            try:
                if ask.kind == "question" and (answer := str(content.get("answer") or "").strip()):
                    await ask.answer(ask_text.chosen(ask, answer))
                elif ask.kind == "approval" and content.get("decision") in ("approve", "always"):
                    await ask.approve(always=content["decision"] == "always")
                else:
                    await ask.deny(str(content.get("reason") or ""))
            except InvalidInputError as error:
                await ask.deny(f"What they wrote could not be passed on. {error}")
