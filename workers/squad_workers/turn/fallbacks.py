"""Moves a session on to another model when its own is down or out of credit.

The change is stored and the turn is queued again. So the next claim finds the new model's route, prices, window and
limits as it finds any model's, and a crash at any point changes nothing.
"""

import json
from collections.abc import Collection
from contextlib import suppress

from squad.config import routes
from squad.core.errors import NoRouteError
from squad.core.messages import Message
from squad.core.reports import Report
from squad.store.codec import ClaimedSession
from squad.store.turns import Failure, Lease
from squad_workers.agent.history import Compaction
from squad_workers.llm.failures import UnavailableError
from squad_workers.turn.services import Services
from squad_workers.turn.store_journal import notice


def next_model(session: ClaimedSession, current: str, reachable: Collection[str]) -> str | None:
    """The first that has a route and has not failed in this turn. A later turn may thus return to the first model."""
    for name in (session.first_model or current, *session.spec.run.fallbacks):
        with suppress(NoRouteError):
            model = routes.resolve(name, reachable, replaceable=False).model
            if model not in (current, *session.failed_models):
                return model
    return None


async def fall_back(
    services: Services, lease: Lease, session: ClaimedSession, current: str, kept: Compaction, error: UnavailableError
) -> Report:
    store = services.store
    if not session.spec.run.fallbacks:
        raise error
    peers = [worker for worker in (await store.fleet.state()).workers if session.queue in worker.queues]
    model = next_model(session, current, {route for worker in (services.info, *peers) for route in worker.routes})
    if model is None:
        problem = f"No fallback is left: each has failed too, or no key reaches it. {error}"
        return await store.turns.release(lease, Failure(reason="error", error=problem))
    # What an overflow taught about the window was true of the old model.
    compaction = json.dumps(kept._replace(window=None)._asdict())
    await store.turns.change_model(lease, model, compaction, [notice("fallback", f"Going on with {model}. {error}")])
    return await store.turns.release(lease)


def forget_other_models(messages: list[Message], session: ClaimedSession) -> None:
    """A provider refuses reasoning that another model signed. The stored transcript keeps it."""
    earlier = messages[: session.model_since]
    messages[: len(earlier)] = [_unsigned(each) if each["role"] == "assistant" else each for each in earlier]


def _unsigned(reply: Message) -> Message:
    """By what to keep, because format 1 has reasoning and signatures among the fields of a reply and of its calls."""
    plain: Message = {name: reply[name] for name in ("role", "content") if name in reply}
    calls = [{name: call[name] for name in ("id", "type", "function")} for call in reply.get("tool_calls") or ()]
    return plain | {"tool_calls": calls} if calls else plain
