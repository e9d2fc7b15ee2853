"""Decides the files that an isolated session starts from, and gathers the layers that its conversation lacks."""

import asyncio
import re
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from squad import limits
from squad.blobs import Blob
from squad.errors import InvalidInputError
from squad.snapshots.files import Files, layer_ends, layer_name
from squad.snapshots.tracker import Repository, Tracker, check_total
from squad.store.store import Store

_WHAT = "files to isolate"


class Starting(NamedTuple):
    files: Files
    new_layers: list[Blob]


async def from_directory(store: Store, conversation: str, directory: Path) -> Starting:
    cleanup = ExitStack()
    try:
        tracker, files = await asyncio.to_thread(_capture, directory, cleanup)
        missing = await store.workspaces.missing_layers(conversation, files.layers)
        packs = [await asyncio.to_thread(tracker.git.pack, *layer_ends(name)) for name in missing]
        return Starting(files, [Blob(pack, name) for name, pack in zip(missing, packs, strict=True)])
    finally:
        await asyncio.to_thread(cleanup.close)


async def from_session(store: Store, conversation: str, base: str, *, within: str | None) -> Starting:
    """A blob belongs to one conversation, so the layers of another's session are copied."""
    stored = await store.workspaces.read(base, conversation=within)
    missing = await store.workspaces.missing_layers(conversation, stored.current.layers)
    layers = [Blob(await store.conversations.blob(stored.conversation, name), name) for name in missing]
    return Starting(stored.current, layers)


def from_remote(repo: str, ref: str | None) -> Starting:
    ref = ref or "HEAD"
    if (
        len(repo) > 2000
        or not repo.isprintable()
        or not re.match(r"(https?|ssh|git|file)://\S|/|\w[\w.@-]*:[^:]", repo)
    ):
        raise InvalidInputError("The repo must be an https, ssh, git or file URL, user@host:path, or an absolute path.")
    if re.match(r"https?://[^/]*@|\w+://[^/@]*:[^/]*@", repo):
        raise InvalidInputError("The repo's URL holds a login, which Redis would store. Give it to the workers' git.")
    if not re.fullmatch(r"\w[\w./+@-]{0,250}", ref):
        raise InvalidInputError(f"{ref[:80]!r} is not a ref. Give a full commit id, a branch or a tag.")
    return Starting(Files(repo=repo, ref=ref), [])


def _capture(directory: Path, cleanup: ExitStack) -> tuple[Tracker, Files]:
    repository = Repository.around(directory)
    commit, committed = repository.git.find("HEAD^{commit}"), repository.git.find("HEAD^{tree}")
    tracker = cleanup.enter_context(repository.tracker())
    subdirectory = str(directory.relative_to(repository.root))
    if subdirectory != "." and tracker.ignores(subdirectory):
        raise InvalidInputError(
            f"The repository around {str(directory)!r} ignores it, so an isolated session would get no files and "
            "return no changes. Run `git init` there, or work without isolation."
        )
    if commit and b"\n?" in tracker.git.run("rev-list", "--objects", "--no-walk", "--missing=print", commit, "--"):
        raise InvalidInputError(
            f"The repository around {str(directory)!r} lacks files of its current commit, as a sparse partial clone "
            "does. Pass repo= and ref= so that the worker fetches them, or run `git sparse-checkout disable`."
        )
    tree = tracker.snapshot(_WHAT, limits.SNAPSHOT_BYTES)
    for each in filter(None, {tree, committed}):
        entries = (entry.partition("\t") for entry in tracker.git.fields("ls-tree", "-z", "-r", "--long", each))
        sizes = {path: int(size) for facts, _, path in entries if (size := facts.split()[3]).isdecimal()}
        check_total(_WHAT, sizes, limits.SNAPSHOT_BYTES)
    # Apart, so that the commit's layer serves again when only the uncommitted changes differ.
    layers = [layer_name(commit)] if commit else []
    if tree != committed:
        layers.append(layer_name(tree, committed))
    source = str(repository.root)
    return tracker, Files(commit=commit, tree=tree, layers=tuple(layers), subdirectory=subdirectory, source=source)
