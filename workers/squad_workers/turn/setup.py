"""Prepares a new checkout with the set-up command, or with a copy of what that made in another."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from squad.core.errors import SettingsError
from squad.core.limits import LONGEST_COMMAND_SECONDS
from squad.core.spec import SessionSpec
from squad.snapshots.files import Files
from squad_workers.leases import Holding
from squad_workers.processes.shield import see_through
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools import run_shell
from squad_workers.turn.services import Services
from squad_workers.workspace.checkout import Checkout, remove_tree
from squad_workers.workspace.checkouts import Checkouts
from squad_workers.workspace.environment import for_set_up
from squad_workers.workspace.setup_cache import SetupResult

_Result = TypeVar("_Result")
_ReadLayer = Callable[[str], Awaitable[bytes]]


async def set_up(
    services: Services,
    holding: Holding,
    spec: SessionSpec,
    checkout: Checkout,
    command: str,
    read_layer: _ReadLayer,
    owner: str | None = None,
) -> None:
    """What it installs in a home goes to that of `owner`, which is the session unless another is named."""
    benches, session = services.benches, holding.lease["session"]
    # With a home of its own, since other sessions get the result, and an agent may have written in this one's.
    guest = f"{session}-setup-{secrets.token_hex(4)}"
    cache = services.checkouts.cache.folder
    result = await asyncio.to_thread(SetupResult, cache, checkout, command, benches.environment)

    def home(user: str) -> Path | None:
        return benches.scratch.use(user) / "home" if benches.are_sandboxed else None

    async def run_in(place: Checkout) -> Path:
        bench = await benches.open_for_set_up(
            guest, spec, place.root, holding.guard, (place.objects,), is_edited=place.files.is_edited
        )
        await holding.renewed()
        name = "The setup command" if spec.run.setup else "The worker's SQUAD_SETUP_COMMAND"
        async with aclosing(bench):
            await _run(replace(bench, environment=for_set_up(bench.environment, place)), command, name, checkout.files)
        entry = await _whole(partial(result.keep, place, guests_home := home(guest)))
        if guests_home:
            await _whole(partial(remove_tree, guests_home))
        return entry

    try:
        place = None
        async with result.alone():
            if not (entry := result.find()):
                async with _without_edits(services.checkouts, checkout, read_layer) as place:
                    entry = await run_in(place)
        if place is not checkout:
            await _whole(partial(result.restore_files, entry))
        if own_home := home(owner or session):
            await _whole(partial(result.restore_home, entry, own_home))
    except OSError as error:
        raise SettingsError(f"The worker cannot copy what the setup command made: {error}.") from None
    await asyncio.to_thread(checkout.disown_changes)


@asynccontextmanager
async def _without_edits(checkouts: Checkouts, checkout: Checkout, read_layer: _ReadLayer) -> AsyncIterator[Checkout]:
    """Or an agent could reach the network by editing an install script."""
    if not (given := checkout.files.given):
        yield checkout
        return
    place = await checkouts.make(given, given, read_layer)
    try:
        yield place
    finally:
        checkouts.discard(place)


async def _run(bench: Workbench, command: str, name: str, files: Files) -> None:
    result = await run_shell(bench, command, LONGEST_COMMAND_SECONDS)
    if result.interrupted:
        bench.guard()
    if result.exit_code != 0:
        ending = "did not finish" if result.exit_code is None else f"failed with exit status {result.exit_code}"
        if result.limit:
            ending = f"met {result.limit.partition('. ')[0]}"
        elif files.given:
            ending += ". It ran without agents' edits, and if they share your directory, without your uncommitted ones"
        elif files.is_edited:
            ending += ". It has the network only on a commit that was there when the first agent started"
        raise SettingsError(f"{name} {ending}. Its output ends: {result.output[-1000:]!r}")


async def _whole(copying: Callable[[], _Result]) -> _Result:
    """A cancel waits for it, or the checkout would be removed while it is being copied."""
    return await see_through(asyncio.create_task(asyncio.to_thread(copying)))
