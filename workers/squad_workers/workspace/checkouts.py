"""Makes, keeps and removes this worker's checkouts."""

import asyncio
import fcntl
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from squad.snapshots.files import Files
from squad.snapshots.watcher import Watcher
from squad_workers.processes.shield import see_through
from squad_workers.workspace.checkout import Checkout, remove_tree
from squad_workers.workspace.repo_cache import Cache

_PARKED_SECONDS = 600
_TIDY_SECONDS = 3600


class Checkouts:
    def __init__(self, home: Path) -> None:
        self.cache = Cache(home / "cache")
        self._all_workers = home / "checkouts"
        self._parked: dict[str, tuple[Checkout, asyncio.TimerHandle]] = {}

    async def make(self, start: Files, files: Files, read_layer: Callable[[str], Awaitable[bytes]]) -> Checkout:
        checkout = await asyncio.to_thread(Checkout, self._folder, start, files)
        try:
            if files.repo and files.commit:
                await asyncio.to_thread(self.cache.lend_commit, files.repo, files.commit, checkout.tracker)
                if (other := files.comparison) and other.commit:
                    lend = self.cache.lend_history
                    await asyncio.to_thread(lend, files.repo, files.commit, other.commit, checkout.tracker)
            for layer in files.blobs:
                if not await asyncio.to_thread(self.cache.lend, layer, checkout.tracker):
                    await asyncio.to_thread(self.cache.add, layer, await read_layer(layer), checkout.tracker)
            await see_through(asyncio.create_task(asyncio.to_thread(checkout.write_files)))
        except BaseException:
            self.discard(checkout)
            raise
        return checkout

    def watching(self, directory: Path, hidden: Sequence[Path]) -> Callable[[], Watcher]:
        """A watcher's git directory lies with the checkouts, where no command can change it."""
        return partial(Watcher, directory, self._folder, [*hidden, self._all_workers.parent.resolve()])

    def park(self, session: str, checkout: Checkout) -> None:
        """Keep it for a while, with what git ignores, in case the session goes on here."""
        self.expire(session)
        timer = asyncio.get_running_loop().call_later(_PARKED_SECONDS, self.expire, session)
        self._parked[session] = checkout, timer

    def take_parked(self, session: str, files: Files) -> Checkout | None:
        if session in self._parked and self._parked[session][0].files == files:
            return self._unpark(session)
        self.expire(session)
        return None

    def discard(self, checkout: Checkout) -> None:
        asyncio.get_running_loop().run_in_executor(None, checkout.remove)

    async def tidy_forever(self) -> None:
        while True:
            await asyncio.to_thread(self._tidy)
            await asyncio.sleep(_TIDY_SECONDS)

    def close(self) -> None:
        if "_folder" in vars(self):
            remove_tree(self._folder)

    @cached_property
    def _folder(self) -> Path:
        """Locked for as long as this process lives, so that others can tell when it is theirs to remove."""
        self._all_workers.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self._all_workers))
        self._lock = (folder / "lock.new").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (folder / "lock.new").rename(folder / "lock")
        return folder

    def _tidy(self) -> None:
        self.cache.prune()
        for path in self._all_workers.glob("*/lock"):
            with suppress(OSError), path.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(path.parent)

    def expire(self, session: str) -> None:
        if session in self._parked:
            self.discard(self._unpark(session))

    def _unpark(self, session: str) -> Checkout:
        checkout, timer = self._parked.pop(session)
        timer.cancel()
        return checkout
