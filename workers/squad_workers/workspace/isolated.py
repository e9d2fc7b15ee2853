"""An isolated session's workspace for the length of one stretch of a turn."""

import asyncio

from squad.core.errors import SquadError
from squad.snapshots.changes import name_some
from squad.store.patches import PatchWriter
from squad.store.turns import Checkpoint
from squad_workers.workspace.checkout import Checkout


class IsolatedWorkspace:
    def __init__(self, checkout: Checkout, patches: PatchWriter) -> None:
        self.checkout, self._patches = checkout, patches
        self.is_saved = True
        """False from the start of a call that may change files until the store has them."""
        self.problem: str | None = None
        """Why the files could not be saved the last time."""
        self.note = ""
        """What to add to the result of the call whose changes were gathered last."""

    async def changes(self) -> Checkpoint | None:
        self.note = ""
        try:
            found = await asyncio.to_thread(self.checkout.checkpoint)
            if folders := await asyncio.to_thread(self.checkout.newly_left_out):
                self.note = (
                    "\n\nNote: files in a submodule or a nested git repository are neither saved nor returned: "
                    f"{name_some(folders)}. To keep them, move them elsewhere, or remove a .git that you made."
                )
        except SquadError as error:
            self.problem = f"Your changes to the workspace could not be saved. {error}"
            return None
        self.problem = None
        return found and Checkpoint(found.tree, found.layer, await self._patches.revise(found.patch), found.summary)

    def saved(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint:
            self.checkout.saved(checkpoint.tree, checkpoint.layer)
            self._patches.saved(checkpoint.patch)
        self.is_saved = self.problem is None
