"""Decides the files that an isolated session starts from, and gathers the layers that its conversation lacks."""

import asyncio
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from squad.core import limits
from squad.core.blobs import Blob
from squad.core.errors import InvalidInputError
from squad.core.options import Options
from squad.sessions.plan import Origin, Plan
from squad.snapshots.files import Files, layer_ends, layer_name
from squad.snapshots.tracker import Repository, Tracker, check_total
from squad.store.sessions import NewSession
from squad.store.store import Store

_WHAT = "files to isolate"


class _InitialFiles(NamedTuple):
    files: Files
    new_layers: list[Blob]


async def with_files(plan: Plan, options: Options, origin: Origin, store: Store, conversation: str) -> NewSession:
    directory = Path(plan.spec.cwd)
    if options.repo is not None:
        files, layers = _from_remote(options.repo, options.ref)
    elif options.base is not None:
        within = conversation if options.by_model else None
        files, layers = await _from_session(store, conversation, options.base, within=within)
    elif origin.checkout:
        root, parents = origin.checkout
        if not directory.is_relative_to(root):
            raise InvalidInputError(f"An isolated agent's subagents cannot work in {directory}. Use another preset.")
        files, layers = parents.model_copy(update={"subdirectory": str(directory.relative_to(root))}), []
    elif plan.wants_isolation:
        files, layers = await _from_directory(store, conversation, directory)
    else:
        return plan.session
    blobs = [*plan.session.blobs, *layers]
    return replace(plan.session, files=files.model_dump_json(), blobs=blobs, stored_blobs=files.layers)


async def _from_directory(store: Store, conversation: str, directory: Path) -> _InitialFiles:
    cleanup = ExitStack()
    try:
        tracker, files = await asyncio.to_thread(_capture, directory, cleanup)
        missing = await store.workspaces.missing_layers(conversation, files.layers)
        packs = [await asyncio.to_thread(tracker.git.pack, *layer_ends(name)) for name in missing]
        return _InitialFiles(files, [Blob(pack, name) for name, pack in zip(missing, packs, strict=True)])
    finally:
        await asyncio.to_thread(cleanup.close)


async def _from_session(store: Store, conversation: str, base: str, *, within: str | None) -> _InitialFiles:
    """A blob belongs to one conversation, so the layers of another's session are copied."""
    stored = await store.workspaces.read(base, conversation=within)
    missing = await store.workspaces.missing_layers(conversation, stored.current.layers)
    layers = [Blob(await store.conversations.blob(stored.conversation, name), name) for name in missing]
    return _InitialFiles(stored.current, layers)


def _from_remote(repo: str, ref: str | None) -> _InitialFiles:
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
    return _InitialFiles(Files(repo=repo, ref=ref), [])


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
