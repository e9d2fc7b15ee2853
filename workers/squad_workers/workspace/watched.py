"""Records what a session does to a directory that it shares, so that it can be shown and undone."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from squad.core.errors import SquadError
from squad.core.tool import ToolError, parse_arguments
from squad.snapshots.watcher import Watcher
from squad.store.edits import Edits
from squad.store.turns import Lease
from squad_workers.agent.transcript import Call
from squad_workers.processes.background import Background
from squad_workers.processes.shield import see_through
from squad_workers.workspace.checkouts import Checkouts

T = TypeVar("T")

_FILE_TOOLS = ("write_file", "edit_file")
_MOST_PATHS_TOLD = 200
_CANNOT_LOOK = (SquadError, OSError)


class WatchedDirectory:
    """Files that cannot be tracked never stop the session: the reason is stored for whoever asks for its changes."""

    def __init__(
        self,
        edits: Edits,
        lease: Lease,
        checkouts: Checkouts,
        directory: Path,
        hidden: Sequence[Path],
        background: Background,
    ) -> None:
        self._note, self._checkouts = partial(edits.note, lease), checkouts
        self._directory, self._hidden, self._background = directory, hidden, background
        self._watcher: Watcher | None = None
        self._is_hopeless = self._is_in_call = False
        self._before: str | None = None
        """Set while an edit is open."""
        self._path: str | None = None
        """The only file that the open edit can change, if it is a file tool's."""

    async def begin(self, position: int, call: Call | None) -> None:
        """Before a call that may change files, or without one, before a time in which a background command may."""
        await self.end()
        self._is_in_call = call is not None
        if self._is_hopeless:
            return
        id = str(position) if call else f"after {position}"
        try:
            root = (await self._opened()).root
        except _CANNOT_LOOK as error:
            self._is_hopeless = True
            await self._note("untracked", id=id, problem=_text(error))
            return
        self._path = call and self._only_file(call, root)
        path = self._path and ascii(self._path)
        await self._note("open", id=id, root=str(root), path=path, is_background=call is None)
        if isinstance(seen := await self._record("before"), Exception):
            await self._note("untracked", id=id, problem=_text(seen))
        else:
            self._before = seen

    async def after_call(self, position: int, *, was_interrupted: bool) -> None:
        if was_interrupted or self._is_in_call:
            await self.end(was_interrupted=was_interrupted)
            if any(not job.task.done() for job in self._background.jobs.values()):
                await self.begin(position, None)

    async def end(self, *, was_interrupted: bool = False) -> None:
        """`was_interrupted`: an earlier stretch began it. If the files cannot be read, it stays without an end."""
        self._is_in_call = False
        if self._before or was_interrupted:
            await self._record("after", was_interrupted=was_interrupted)
            self._before = None

    async def aclose(self) -> None:
        try:
            await see_through(asyncio.create_task(self.end()))
        finally:
            if self._watcher:
                await _in_thread(self._watcher.close)

    async def _record(self, stage: Literal["before", "after"], **facts: Any) -> str | Exception:
        try:
            watcher = await self._opened()
            tree, layer, changed = await _in_thread(partial(watcher.look, self._path if self._before else None))
            if self._before and tree != self._before:
                paths = [*map(ascii, [self._path] if self._path else changed)]
                facts["paths"] = paths if 0 < len(paths) <= _MOST_PATHS_TOLD else None
        except _CANNOT_LOOK as error:
            return error
        await self._note(stage, layer, tree=tree, **facts)
        watcher.stored(tree)
        return tree

    async def _opened(self) -> Watcher:
        if self._watcher:
            return self._watcher
        watch = self._checkouts.watching(self._directory, self._hidden)

        def open_it() -> Watcher:
            self._watcher = watch()  # Here, so that it is closed even after a cancel.
            return self._watcher

        return await _in_thread(open_it)

    def _only_file(self, call: Call, root: Path) -> str | None:
        if call.name in _FILE_TOOLS:
            with suppress(ToolError, KeyError, TypeError, ValueError, OSError):
                file = Path(os.path.realpath(self._directory / parse_arguments(call.arguments)["path"]))
                return str(file.relative_to(root))
        return None


async def _in_thread(work: Callable[[], T]) -> T:
    """A cancel waits for it, so that two never use one index."""
    return await see_through(asyncio.create_task(asyncio.to_thread(work)))


def _text(error: Exception) -> str:
    return str(error).encode(errors="replace").decode()
