"""Reads and writes the archive through obstore, which is imported only once an object is needed."""

import asyncio
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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
_THREADS = 32
# A caller is waiting, and obstore's own patience is three minutes.
_CONNECT_SECONDS, _SILENCE_SECONDS, _LONGEST_SECONDS = 3, 10, 600
_LARGE_BYTES = 1024 * 1024
_REST_SECONDS = 1
_NETWORK_FAULTS = {
    "ConnectionRefused": "the connection was refused",
    "TimedOut": "it did not answer",
    "dns error": "its host's name is unknown",
}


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
        # Its own, so that an archive that hangs takes none from other work.
        self._threads = ThreadPoolExecutor(_THREADS, "squad-objects")
        self._slow_failure, self._rest_until = "", 0.0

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
        return self._open(_SILENCE_SECONDS)

    @cached_property
    def _store_for_large_writes(self) -> "ObjectStore":
        """The time that an upload takes counts as the server's silence."""
        return self._open(_LONGEST_SECONDS)

    def _open(self, silence_seconds: int) -> "ObjectStore":
        from obstore.store import from_url

        is_plain = any("endpoint" in name and value.startswith("http://") for name, value in self._options.items())
        limits = {"connect_timeout": _CONNECT_SECONDS, "read_timeout": silence_seconds, "timeout": _LONGEST_SECONDS}
        client: Any = {name: timedelta(seconds=seconds) for name, seconds in limits.items()}
        retries: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=_SILENCE_SECONDS / 2)}
        config: Any = dict(self._options)
        # Other tools take this among the store's options, where obstore does not.
        if config.pop("allow_http", "") == "true" or is_plain:
            client["allow_http"] = True
        return from_url(self.url, config=config, client_options=client, retry_config=retries)

    def _write(self, name: str, data: bytes) -> None:
        store = self._store if len(data) < _LARGE_BYTES else self._store_for_large_writes
        # An upload in parts that is cut short would stay in the bucket, unlisted.
        store.put(name, data, use_multipart=False)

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

            # Those who waited behind a call that hung do not each wait as long again.
            if (began := time.monotonic()) < self._rest_until:
                raise ArchiveError(self._slow_failure)
            try:
                return action()
            except BaseException as error:
                # obstore panics at some settings, and the class of that error cannot be imported.
                if not isinstance(error, BaseError | OSError | ValueError) and type(error).__name__ != "PanicException":
                    raise
                failure = (
                    f"The archive at {self.url} cannot be used ({self._cause(error)}). Check that it is up, and that "
                    "SQUAD_ARCHIVE_URL and SQUAD_ARCHIVE_OPTIONS are right. Work in progress does not need it."
                )
            if time.monotonic() - began >= min(_CONNECT_SECONDS, _SILENCE_SECONDS):
                self._slow_failure, self._rest_until = failure, time.monotonic() + _REST_SECONDS
            raise ArchiveError(failure)

        return await asyncio.get_running_loop().run_in_executor(self._threads, guarded)

    def _cause(self, error: BaseException) -> str:
        """A server's refusal may quote the login."""
        text, _, details = str(error).partition("\n\nDebug source")
        for sign, meaning in _NETWORK_FAULTS.items():
            text = text.replace("error sending request", meaning) if sign in details else text
        text = re.sub(r"(?<=://)[^/\s]*@", "", text)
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

    def _open(self, silence_seconds: int) -> "ObjectStore":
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
        def unless_absent(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        walk = os.walk(self.path / folder, onerror=unless_absent)
        found = (Path(at, name) for at, _, files in walk for name in files)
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
