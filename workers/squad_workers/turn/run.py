"""One stretch of a turn, from the claim to letting go, however it ends."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing, suppress

import structlog

from squad.core.errors import SquadError
from squad.core.limits import shorten
from squad.core.reports import Report
from squad.store.refusals import LeaseLostError, TurnStoppedError
from squad.store.turns import Claim, Failure
from squad_workers.agent.journal import TurnFailedError
from squad_workers.agent.model import ModelError
from squad_workers.leases import Holding
from squad_workers.llm.failures import UnavailableError
from squad_workers.llm.retry import PostponedError
from squad_workers.turn.approvals import AskedError
from squad_workers.turn.assembly import Assembly, route
from squad_workers.turn.checks import Checker
from squad_workers.turn.fallbacks import fall_back, forget_other_models
from squad_workers.turn.services import Services
from squad_workers.turn.store_journal import HandOverError, StoreJournal, to_failure
from squad_workers.turn.workplace import open_workplace

log = logging.getLogger(__name__)


async def run_stretch(
    services: Services, named: str, lane: str, sent: int, task: str, on_claim: Callable[[Claim], None]
) -> Report | None:
    """Runs the queue's next turn, which need not be that of the session that the wake-up names.

    Returns the state in which it left the session, or None if it got no turn. It raises `LeaseLostError` if the
    turn was taken from it, or if the heartbeat learnt of the turn's end before the work did.
    """
    with services.leases.hold(named, task) as holding:
        claim = await services.store.turns.claim(
            holding.lease,
            worker=services.info.id,
            lease_seconds=services.lease_seconds,
            lane=lane,
            sent=sent,
            tracer=services.traces.tracer if services.traces else None,
        )
        if claim:
            session = claim.session.id
            structlog.contextvars.bind_contextvars(session=session, conversation=claim.session.conversation)
            on_claim(claim)
            work = asyncio.create_task(_work(services, holding, claim))
            holding.attach(work)
            try:
                report = await _see_out(services, holding, work)
            except LeaseLostError:
                with suppress(SquadError):
                    _leave(services, await services.store.sessions.get(session))
                raise
            _leave(services, report)
            return report
    return None


def _leave(services: Services, report: Report) -> None:
    if report.settled:
        services.checkouts.expire(report.id)
    log.info("Turn left", extra={"status": report.status, "finish_reason": report.finish_reason})


async def _work(services: Services, holding: Holding, claim: Claim) -> Report:
    session = claim.session
    checker = Checker(services, holding, session, session.spec.run.check) if session.spec.run.check else None
    if checker:
        await checker.prepare()
        if session.unchecked == len(claim.messages):
            return await checker.run(session.unchecked)
    model = await route(services, session)
    forget_other_models(claim.messages, session)
    unavailable = None
    async with (
        open_workplace(services, holding, session.spec, is_isolated=session.files is not None) as workplace,
        aclosing(workplace.bench) as bench,
    ):
        if checker and workplace.isolated:
            await checker.look_at(workplace.isolated.checkout)
        bench.background.recall(claim.messages)
        journal = StoreJournal(
            services.store.turns, services.leases, holding, claim, workplace.isolated, bench, workplace.watched
        )
        agent = await Assembly(services, holding, journal, session, workplace).agent(model)
        try:
            await agent.run()
        except UnavailableError as error:
            unavailable = error
    # Only now that its commands are gone may the turn go to another worker.
    if unavailable:
        return await fall_back(services, holding.lease, session, model.model, journal.compaction, unavailable)
    if checker and not journal.ended:
        return await checker.run(len(journal.messages))
    assert journal.ended
    return journal.ended


async def _see_out(services: Services, holding: Holding, work: asyncio.Task[Report]) -> Report:
    """By the time `work` raises, its commands are gone, so the session may settle or move on."""
    turns, lease = services.store.turns, holding.lease
    try:
        return await work
    except (asyncio.CancelledError, TurnStoppedError, HandOverError, LeaseLostError):
        # The store knows which it was, and refuses if the lease is really gone.
        return await turns.release(lease)
    except PostponedError as postponed:
        return await turns.postpone(lease, postponed.seconds, str(postponed))
    except AskedError as asked:
        return await services.store.asks.park(asked.actor, asked.ask, services.settings.ask_expiry_seconds)
    except TurnFailedError as failed:
        return await turns.release(lease, to_failure(failed.ending))
    except (ModelError, SquadError) as error:
        return await turns.release(lease, Failure(reason="error", error=str(error)))
    except Exception as error:
        log.exception("The turn crashed")
        cause = f"The worker failed with {type(error).__name__}: {shorten(str(error), 300)}. Its log has the details."
        return await turns.release(lease, Failure(reason="error", error=cause))
