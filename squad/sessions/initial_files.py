"""Decides the files that an isolated session starts from, and gathers the layers that its conversation lacks."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

from squad.core.blobs import Blob
from squad.core.errors import InvalidInputError
from squad.core.options import Options
from squad.sessions.plan import Origin, Plan
from squad.snapshots.capture import Capture, head_of
from squad.snapshots.files import Comparison, Files
from squad.store.sessions import NewSession
from squad.store.store import Store


async def with_files(plan: Plan, options: Options, origin: Origin, store: Store, conversation: str) -> NewSession:
    is_by_agent = origin.run is not None
    if not (plan.wants_isolation or origin.checkout or options.repo is not None or options.base is not None):
        if not plan.session.files:
            origin.roots.check(plan.spec.cwd)
        return plan.session if is_by_agent or plan.session.fork else await _noting_head(plan)
    directory, compare = Path(plan.spec.cwd), plan.spec.run.compare
    # A blob belongs to one conversation, so the layers of another's session are copied from its owner.
    capture, owner = Capture(origin.roots.repository), conversation
    try:
        if options.repo is not None:
            files = _from_remote(options.repo, options.ref)
            origin.roots.check_url(options.repo)
        elif options.base is not None:
            stored = await store.workspaces.read(options.base, conversation=conversation if options.by_model else None)
            files, owner = stored.current, stored.conversation
        elif origin.checkout:
            files = _from_parent(*origin.checkout, directory)
        elif is_by_agent:
            files = await asyncio.to_thread(capture.edited_files, directory, origin.lineage.given_head)
        else:
            files = await asyncio.to_thread(capture.files, directory)
        # An isolated parent's directory is an agent's own repository, which is never trusted to be read by git.
        if compare and not origin.checkout and not (files.comparison and files.comparison.name == compare):
            comparison = await asyncio.to_thread(_comparison, capture, directory, files, compare)
            files = files.model_copy(update={"comparison": comparison})
        blobs = list(plan.session.blobs)
        for name in await store.workspaces.missing_layers(conversation, files.blobs):
            pack = capture.packers.get(name)
            blobs.append(Blob(await (asyncio.to_thread(pack) if pack else store.conversations.blob(owner, name)), name))
    except InvalidInputError as error:
        if not options.attempts:
            raise
        raise InvalidInputError(f"Each attempt works on its own copy of a git repository. {error}") from None
    finally:
        await asyncio.to_thread(capture.close)
    return replace(plan.session, files=files.model_dump_json(), blobs=blobs, stored_blobs=files.blobs)


async def _noting_head(plan: Plan) -> NewSession:
    """Later, nothing could tell the caller's files from the edits of agents that share the directory."""
    spec = plan.spec
    if "start_subagent" not in spec.tools:
        return plan.session
    lineage = spec.lineage.model_copy(update={"given_head": await asyncio.to_thread(head_of, Path(spec.cwd))})
    return replace(plan.session, spec=spec.model_copy(update={"lineage": lineage}).model_dump_json(exclude_none=True))


def _from_parent(root: Path, files: Files, directory: Path) -> Files:
    if not directory.is_relative_to(root):
        raise InvalidInputError(f"An isolated agent's subagents cannot work in {directory}. Use another preset.")
    return files.model_copy(update={"subdirectory": str(directory.relative_to(root))})


def _comparison(capture: Capture, directory: Path, files: Files, name: str) -> Comparison:
    if not files.repo:
        return capture.comparison(directory, files.commit, name)
    _check_ref(name)
    return Comparison(name=name)


def _from_remote(repo: str, ref: str | None) -> Files:
    ref = ref or "HEAD"
    if (
        len(repo) > 2000
        or not repo.isprintable()
        or not re.match(r"(https?|ssh|git|file)://\S|/|\w[\w.@-]*:[^:]", repo)
    ):
        raise InvalidInputError("The repo must be an https, ssh, git or file URL, user@host:path, or an absolute path.")
    if re.match(r"https?://[^/]*@|\w+://[^/@]*:[^/]*@", repo):
        raise InvalidInputError("The repo's URL holds a login, which Redis would store. Give it to the workers' git.")
    _check_ref(ref)
    return Files(repo=repo, ref=ref)


def _check_ref(ref: str) -> None:
    if not re.fullmatch(r"\w[\w./+@-]{0,250}", ref):
        raise InvalidInputError(f"{ref[:80]!r} is not a ref. Give a full commit id, a branch or a tag.")
