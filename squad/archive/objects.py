"""Reads and writes the archive through obstore, which is imported only once an object is needed."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urlsplit

from squad.core.errors import StoreError
from squad.core.limits import shorten

if TYPE_CHECKING:
    from obstore.store import ObjectStore

T = TypeVar("T")

_SEAL_BYTES = 32


class ArchiveError(StoreError):
    """The archive cannot be reached, or lacks something that was put there."""


class MissingObjectError(ArchiveError):
    pass


def _seal(name: str, data: bytes) -> bytes:
    """It stands before the content, and shows both damage and an object under the wrong name."""
    digest = hashlib.sha256(name.encode())
    digest.update(data)
    return digest.digest()


class Archive:
    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        self.url, self._options = url, dict(options)

    async def put(self, name: str, data: bytes) -> None:
        """Returns once the object has been read back unchanged."""
        await self._call(lambda: self._write(name, _seal(name, data) + data))
        if await self.get(name) != data:
            raise ArchiveError(f"The archive at {self.url} did not keep what was written to {name}. Check its storage.")

    async def get(self, name: str) -> bytes:
        def read() -> bytes:
            try:
                stored = memoryview(self._store.get(name).bytes())
            except FileNotFoundError:
                raise MissingObjectError(
                    f"The archive at {self.url} lacks {name}. Give SQUAD_ARCHIVE_URL the archive that the workers "
                    "write to, or put that object back from a backup."
                ) from None
            data = bytes(stored[_SEAL_BYTES:])
            if stored[:_SEAL_BYTES] != _seal(name, data):
                raise ArchiveError(f"{name} is damaged in the archive at {self.url}. Put it back from a backup.")
            return data

        return await self._call(read)

    async def names(self, folder: str) -> list[str]:
        """At any depth. They include what a write that was cut short has left."""
        return await self._call(lambda: self._list(folder))

    async def delete(self, names: Sequence[str]) -> None:
        if names:
            await self._call(lambda: self._delete(names))

    async def tidy(self, folder: str) -> None:
        """Remove what writes that were cut short have left. A bucket keeps nothing of them."""

    async def clear(self, folder: str) -> None:
        await self._call(lambda: self._clear(folder))

    @cached_property
    def _store(self) -> "ObjectStore":
        from obstore.store import from_url

        is_plain = any("endpoint" in name and value.startswith("http://") for name, value in self._options.items())
        # A caller is waiting, and obstore's own patience is three minutes.
        client: Any = {"connect_timeout": "3s", "read_timeout": "20s", "timeout": "10m"}
        retries: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
        config: Any = self._options
        client |= {"allow_http": True} if is_plain else {}
        return from_url(self.url, config=config, client_options=client, retry_config=retries)

    def _write(self, name: str, data: bytes) -> None:
        # An upload in parts that is cut short would stay in the bucket, unlisted.
        self._store.put(name, data, use_multipart=False)

    def _list(self, folder: str) -> list[str]:
        return [each["path"] for each in self._store.list(folder).collect()]

    def _delete(self, names: Sequence[str]) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(names)

    def _clear(self, folder: str) -> None:
        if names := self._list(folder):
            self._delete(names)

    async def _call(self, action: Callable[[], T]) -> T:
        def guarded() -> T:
            from obstore.exceptions import BaseError

            try:
                return action()
            except (BaseError, OSError, ValueError) as error:
                raise ArchiveError(
                    f"The archive at {self.url} cannot be used ({self._cause(error)}). Check that it is up, and that "
                    "SQUAD_ARCHIVE_URL and SQUAD_ARCHIVE_OPTIONS are right. Work in progress does not need it."
                ) from None

        return await asyncio.to_thread(guarded)

    def _cause(self, error: Exception) -> str:
        """A server's refusal may quote the login."""
        text = str(error).partition("\n\nDebug source")[0]
        text = re.sub(r"(<Message>.*?</Message>).*|\?\S+=\S+", r"\1", text, flags=re.DOTALL)
        for name, value in self._options.items():
            if value and re.search("key|secret|token", name, re.IGNORECASE):
                text = text.replace(value, "***")
        return shorten(text, 400)


class Folder(Archive):
    """obstore neither syncs a file to disk, nor lists or deletes the one that it was writing when it was killed."""

    def __init__(self, url: str) -> None:
        super().__init__(url, {})
        self.path = Path(unquote(urlsplit(url).path))

    async def tidy(self, folder: str) -> None:
        await self.delete([name for name in await self.names(folder) if "#" in name])

    @cached_property
    def _store(self) -> "ObjectStore":
        from obstore.store import LocalStore

        self.path.stat()
        return LocalStore(self.path)

    def _write(self, name: str, data: bytes) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        super()._write(name, data)
        for written in (Path(name), *Path(name).parents):
            descriptor = os.open(self.path / written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _list(self, folder: str) -> list[str]:
        found = (Path(at, name) for at, _, files in os.walk(self.path / folder) for name in files)
        return [str(path.relative_to(self.path)) for path in found]

    def _delete(self, names: Sequence[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def _clear(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path / folder)


def open_archive(url: str | None, options: Mapping[str, str]) -> Archive | None:
    """Nothing is reached yet."""
    if not url:
        return None
    return Folder(url) if url.startswith("file:") else Archive(url, options)
