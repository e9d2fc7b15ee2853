"""Where a claimed session works: a shared directory or a checkout of its own, and the bench for its tools."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from squad.core.spec import SessionSpec
from squad.snapshots.files import Files
from squad.store.turns import Lease
from squad_workers.leases import Holding
from squad_workers.sandbox.workbench import Workbench
from squad_workers.turn.services import Services
from squad_workers.turn.setup import set_up
from squad_workers.workspace.environment import for_commands
from squad_workers.workspace.isolated import IsolatedWorkspace
from squad_workers.workspace.shared_directory import check_root, shared_directory
from squad_workers.workspace.watched import WatchedDirectory


class Workplace(NamedTuple):
    bench: Workbench
    isolated: IsolatedWorkspace | None = None
    is_set_up: bool = False
    watched: WatchedDirectory | None = None

    @property
    def description(self) -> str:
        """A checkout's path differs from worker to worker, so the prompt must not name it."""
        if not self.isolated:
            return str(self.bench.root)
        comparison = self.isolated.checkout.files.comparison
        history = comparison and f". Git has `{comparison.name}`, and the history since HEAD parted from it"
        # Not the command itself, as an operator's may hold a token.
        installed = (
            "Its dependencies are installed, and its virtualenv, if it has one, is active. Whatever that install "
            "built predates any agent's edits"
            if self.is_set_up
            else "Files that git ignores, such as node_modules or a virtualenv, were not copied"
        )
        return (
            "a private checkout of the project, whose path may change. Your changes are returned as a patch, so you "
            f"need not commit. {installed}. Ignored files that you make may vanish between steps{history or ''}"
        )


@asynccontextmanager
async def open_workplace(
    services: Services, holding: Holding, spec: SessionSpec, *, is_isolated: bool
) -> AsyncIterator[Workplace]:
    open_bench = partial(services.benches.open, holding.lease["session"], spec, guard=holding.guard)
    if not is_isolated:
        bench = await open_bench(shared_directory(spec.cwd, services.settings.workspace_roots))
        watched = WatchedDirectory(
            services.store.edits, holding.lease, services.checkouts, bench.root, bench.hidden, bench.background
        )
        async with aclosing(watched):
            yield Workplace(bench, watched=watched)
        return
    async with _isolated_workspace(services, holding, spec) as workspace:
        checkout = workspace.checkout
        bench = await open_bench(checkout.directory, readable=(checkout.root, checkout.objects))
        environment = await asyncio.to_thread(for_commands, bench.environment, checkout)
        is_set_up = bool(spec.run.setup or services.settings.setup_command)
        yield Workplace(replace(bench, environment=environment), workspace, is_set_up)


@asynccontextmanager
async def _isolated_workspace(
    services: Services, holding: Holding, spec: SessionSpec
) -> AsyncIterator[IsolatedWorkspace]:
    checkouts, session = services.checkouts, holding.lease["session"]
    stored = await services.store.workspaces.read(session)
    start, files = stored.start, stored.current
    if files.repo:
        _check_local_repo(files.repo, services.settings.workspace_roots)
    if files.repo and (not files.tree or (files.comparison and not files.comparison.commit)):
        start = files = await _resolve(services, holding.lease, files)
    checkout = checkouts.take_parked(session, files)
    is_new = checkout is None
    read_layer = partial(services.store.conversations.blob, stored.conversation)
    patches = services.store.workspaces.patch_writer(stored.conversation, stored.patch_chain)
    workspace = IsolatedWorkspace(checkout or await checkouts.make(start, files, read_layer), patches)
    try:
        if stored.lacks_patch and files.tree:
            patch, summary = await asyncio.to_thread(workspace.checkout.patch_to, files.tree)
            workspace.is_saved = not is_new  # Or it would be parked without its set-up.
            first = await patches.revise(patch)
            await services.store.forks.keep_patch(holding.lease, first.blob, summary)
            patches.saved(first)
            workspace.is_saved = True
        if is_new and (command := spec.run.setup or services.settings.setup_command):
            workspace.is_saved = False
            await set_up(services, holding, spec, workspace.checkout, command, read_layer)
            workspace.is_saved = True
        yield workspace
    finally:
        if workspace.is_saved:
            checkouts.park(session, workspace.checkout)
        else:
            checkouts.discard(workspace.checkout)


async def _resolve(services: Services, lease: Lease, files: Files) -> Files:
    """A branch may move, so the first claim fixes the commit for all later ones."""
    cache, repo, commit = services.checkouts.cache, files.repo, files.commit
    assert repo and files.ref
    if not commit:
        commit, tree = await asyncio.to_thread(cache.resolve, repo, files.ref)
        files = files.model_copy(update={"commit": commit, "tree": tree})
    if files.comparison:
        comparison = await asyncio.to_thread(cache.compare, repo, commit, files.comparison.name)
        files = files.model_copy(update={"comparison": comparison})
    return Files.model_validate_json(await services.store.turns.fix_files(lease, files.model_dump_json()))


def _check_local_repo(repo: str, roots: list[str]) -> None:
    if repo.startswith("/"):
        check_root(repo, roots)
    elif url := re.fullmatch(r"file://[^/]*(.*)", unquote(repo), re.DOTALL):
        check_root(url[1] or "/", roots)
