"""Where a claimed session works: a shared directory or a checkout of its own, and the bench for its tools."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from squad.core.errors import SettingsError
from squad.core.limits import LONGEST_COMMAND_SECONDS
from squad.core.spec import SessionSpec
from squad.snapshots.files import Files
from squad.store.turns import Lease
from squad_workers.leases import Holding
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools import run_shell
from squad_workers.turn.services import Services
from squad_workers.workspace.checkout import Checkout
from squad_workers.workspace.isolated import IsolatedWorkspace
from squad_workers.workspace.shared_directory import check_root, shared_directory


class Workplace(NamedTuple):
    bench: Workbench
    isolated: IsolatedWorkspace | None = None

    @property
    def description(self) -> str:
        """A checkout's path differs from worker to worker, so the prompt must not name it."""
        if not self.isolated:
            return str(self.bench.root)
        return (
            "a private checkout of the project, whose path may change. Your changes are returned as a patch, so you "
            "need not commit. Files that git ignores may vanish between steps"
        )


@asynccontextmanager
async def open_workplace(
    services: Services, holding: Holding, spec: SessionSpec, *, is_isolated: bool
) -> AsyncIterator[Workplace]:
    open_bench = partial(services.benches.open, holding.lease["session"], spec, guard=holding.guard)
    if not is_isolated:
        yield Workplace(await open_bench(shared_directory(spec.cwd, services.settings.workspace_roots)))
        return
    async with _isolated_workspace(services, holding.lease, partial(_set_up, services, holding, spec)) as workspace:
        checkout = workspace.checkout
        yield Workplace(await open_bench(checkout.directory, readable=(checkout.root, checkout.objects)), workspace)


async def _set_up(services: Services, holding: Holding, spec: SessionSpec, checkout: Checkout) -> None:
    session, readable = holding.lease["session"], (checkout.objects,)
    bench = await services.benches.open_for_set_up(session, spec, checkout.root, holding.guard, readable)
    await holding.renewed()
    result = await run_shell(bench, services.settings.setup_command or "", LONGEST_COMMAND_SECONDS)
    if result.interrupted:
        holding.guard()
    if result.exit_code != 0:
        ending = "did not finish" if result.exit_code is None else f"failed with exit status {result.exit_code}"
        raise SettingsError(f"The worker's SQUAD_SETUP_COMMAND {ending}. Its output ends: {result.output[-1000:]!r}")


@asynccontextmanager
async def _isolated_workspace(
    services: Services, lease: Lease, set_up: Callable[[Checkout], Awaitable[None]]
) -> AsyncIterator[IsolatedWorkspace]:
    checkouts, session = services.checkouts, lease["session"]
    stored = await services.store.workspaces.read(session)
    start, files = stored.start, stored.current
    if files.repo:
        _check_local_repo(files.repo, services.settings.workspace_roots)
    if files.repo and not files.tree:
        start = files = await _resolve(services, lease, files)
    checkout = checkouts.take_parked(session, files)
    is_new = checkout is None
    read_layer = partial(services.store.conversations.blob, stored.conversation)
    workspace = IsolatedWorkspace(checkout or await checkouts.make(start, files, read_layer))
    try:
        if is_new and services.settings.setup_command:
            workspace.is_saved = False
            await set_up(workspace.checkout)
            await asyncio.to_thread(workspace.checkout.disown_changes)
            workspace.is_saved = True
        yield workspace
    finally:
        if workspace.is_saved:
            checkouts.park(session, workspace.checkout)
        else:
            checkouts.discard(workspace.checkout)


async def _resolve(services: Services, lease: Lease, files: Files) -> Files:
    """A branch may move, so the first attempt fixes the commit for all later ones."""
    assert files.repo and files.ref
    commit, tree = await asyncio.to_thread(services.checkouts.cache.resolve, files.repo, files.ref)
    resolved = files.model_copy(update={"commit": commit, "tree": tree})
    await services.store.turns.fix_files(lease, resolved.model_dump_json())
    return resolved


def _check_local_repo(repo: str, roots: list[str]) -> None:
    if repo.startswith("/"):
        check_root(repo, roots)
    elif url := re.fullmatch(r"file://[^/]*(.*)", unquote(repo), re.DOTALL):
        check_root(url[1] or "/", roots)
