"""An isolated session's workspace for the length of one attempt."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import unquote

from squad.errors import SquadError
from squad.snapshots.changes import name_some
from squad.snapshots.files import Files
from squad.store.turns import Checkpoint, Lease
from squad_workers.services import Services
from squad_workers.workspace.checkout import Checkout
from squad_workers.workspace.shared import check_root


class IsolatedWorkspace:
    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.is_saved = True
        """False from the start of a call that may change files until the store has them."""
        self.problem: str | None = None
        """Why the files could not be saved the last time."""
        self.note = ""
        """What to add to the result of the call whose changes were gathered last."""

    async def changes(self) -> Checkpoint | None:
        self.note = ""
        try:
            checkpoint = await asyncio.to_thread(self.checkout.checkpoint)
            if folders := await asyncio.to_thread(self.checkout.newly_left_out):
                self.note = (
                    "\n\nNote: files in a submodule or a nested git repository are neither saved nor returned: "
                    f"{name_some(folders)}. To keep them, move them elsewhere, or remove a .git that you made."
                )
        except SquadError as error:
            self.problem = f"Your changes to the workspace could not be saved. {error}"
            return None
        self.problem = None
        return checkpoint

    def saved(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint:
            self.checkout.saved(checkpoint)
        self.is_saved = self.problem is None


@asynccontextmanager
async def isolated_workspace(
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
