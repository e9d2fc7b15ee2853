"""The run's archive is a folder. No client can tell what is in it, so this looks there and in Redis."""

import asyncio
import ctypes
import os
import re
import time
from contextlib import contextmanager, suppress

from redis import RedisError
from redis.asyncio import Redis

from tests.chaos.waiting import PATIENCE_SECONDS

# As long as the doctor allows. A long run's chores queue for over a minute, and one that is cut short goes to the back.
BACKLOG_SECONDS = 600
_FLEETS_OWN = re.compile(
    r"squad:(format|counters|days|ledger:.*|archive|workers|alive|served|suspects)|squad:celery:_kombu\.binding.*"
)
_WHERE_TREES_ARE = """
local trees = {}
for i, root in ipairs(ARGV) do
  local archived, conversation = unpack(redis.call('HMGET', 'squad:session:' .. root, 'archived', 'conversation'))
  local folder = redis.call('HGET', 'squad:conversation:' .. conversation, 'folder')
  trees[i] = {root, archived, folder, redis.call('HGET', 'squad:copy:' .. root, 'name')}
end
return trees
"""
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class Archive:
    def __init__(self, folder, redis_url):
        self._path, self._stand_in = folder.resolve() / "archive", folder / "not-a-folder"
        self._path.mkdir()
        self._stand_in.touch()
        self.url = self._path.as_uri()
        self._redis = Redis.from_url(redis_url, decode_responses=True, protocol=2)

    @contextmanager
    def unreachable(self):
        """A file takes the folder's place. With a moment in between, a worker would make a new folder there."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    async def problem(self):
        """What the workers say is wrong with it."""
        return await self._redis.hget("squad:archive", "problem")

    async def wait_for(self, session):
        async def missing():
            return [] if await self._has(session) else [f"{session} was never archived"]

        if found := await _until_none(missing):
            raise TimeoutError(*found)

    def trees_in_hand(self, pid):
        """The roots of the trees of whose objects a process has one open."""
        roots, descriptors = set(), f"/proc/{pid}/fd"
        with suppress(OSError):
            for descriptor in os.listdir(descriptors):
                with suppress(OSError):
                    if (path := os.readlink(f"{descriptors}/{descriptor}")).startswith(f"{self._path}/"):
                        roots.update(path.removeprefix(f"{self._path}/").split("/")[1:2])
        return roots - {"blobs"}

    async def is_on_its_way(self, root):
        """Whether a worker has claimed the tree to archive it, and Redis still holds it."""
        return await self._redis.hexists(f"squad:copy:{root}", "claim") and not await self._has(root)

    async def unfinished(self, roots):
        """Waits for each tree to be archived as one copy, with nothing of a killed worker's beside it."""
        waiting = dict.fromkeys(roots)

        async def look():
            # One command, since a wave has hundreds of trees and a fault may cut a longer look short.
            for root, is_archived, folder, copy in await self._redis.eval(_WHERE_TREES_ARE, 0, *waiting):
                names = os.listdir(self._path / folder / root) if is_archived else ()
                waiting[root] = wrong_with_tree(root, is_archived and copy, names)
                if not waiting[root]:
                    del waiting[root]
            return list(waiting.values())

        return await _until_none(look)

    async def leftovers(self):
        """Waits for Redis and the archive to hold nothing of any conversation."""

        async def look():
            # A killed worker's half-sent value is kept for a while, in case it is only slow.
            for upload in await self._redis.zrange("squad:uploads", 0, -1):
                await self._redis.zadd("squad:uploads", {upload: 0}, xx=True)
            keys = [key async for key in self._redis.scan_iter(count=1000)]
            return left_behind(keys, os.listdir(self._path))

        return await _until_none(look)

    async def close(self):
        await self._redis.aclose()

    async def _has(self, session):
        return await self._redis.hexists(f"squad:session:{session}", "archived")

    def _swap(self):
        paths = (_AT_FDCWD, bytes(self._path), _AT_FDCWD, bytes(self._stand_in))
        assert ctypes.CDLL(None).renameat2(*paths, _RENAME_EXCHANGE) == 0


def wrong_with_tree(root, copy, names):
    if not copy:
        return f"{root} was never archived"
    if strays := [name for name in names if not name.startswith(f"{copy}-") or "#" in name]:
        return f"{root} has {strays} beside its copy {copy}"
    return None if names else f"{root} has no objects"


def left_behind(keys, names):
    """One name in the archive stays: the marker by which workers know it."""
    markers = [name for name in names if name.startswith("squad-")]
    return [
        *(f"Redis has {key}" for key in sorted(keys) if not _FLEETS_OWN.fullmatch(key)),
        *(f"the archive has {name}" for name in sorted(names) if name not in markers[:1]),
    ]


async def _until_none(look):
    """What `look` still finds once the time is up. A fault may spoil that look, so it is tried for a while more."""
    began = time.monotonic()
    while True:
        waited = time.monotonic() - began
        try:
            if not (found := await look()) or waited > BACKLOG_SECONDS:
                return found
        except (RedisError, OSError) as error:
            if waited > BACKLOG_SECONDS + PATIENCE_SECONDS:
                return [f"cannot look: {error}"]
        await asyncio.sleep(0.3)
