"""The stored content that many sessions share, kept by digest so that it is fetched and parsed once."""

import asyncio

from cachetools import LRUCache

from squad.catalog import Catalog
from squad.core.limits import MIB
from squad.core.spec import SessionSpec
from squad.store.conversations import Conversations


class BlobCache:
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations
        self._texts: LRUCache[str, str] = LRUCache(32 * MIB, getsizeof=len)
        self._catalogs: LRUCache[tuple[str | None, str], Catalog] = LRUCache(16)

    async def text(self, conversation: str, digest: str) -> str:
        text = self._texts.get(digest)
        if text is None:
            text = (await self._conversations.blob(conversation, digest)).decode()
            if len(text) < self._texts.maxsize:
                self._texts[digest] = text
        return text

    async def catalog(self, conversation: str, spec: SessionSpec) -> Catalog:
        digests = (spec.presets, spec.skills)
        catalog = self._catalogs.get(digests)
        if catalog is None:
            presets = await self._conversations.blob(conversation, spec.presets) if spec.presets else None
            skills = await self._conversations.blob(conversation, spec.skills)
            catalog = self._catalogs[digests] = await asyncio.to_thread(Catalog.from_blobs, presets, skills)
        return catalog
