"""Gives a planned session its files, if it is isolated."""

from dataclasses import replace
from pathlib import Path

from squad.errors import InvalidInputError
from squad.options import Options
from squad.planning import Origin, Plan
from squad.snapshots import starting
from squad.store.sessions import NewSession
from squad.store.store import Store


async def with_files(plan: Plan, options: Options, origin: Origin, store: Store, conversation: str) -> NewSession:
    directory = Path(plan.spec.cwd)
    if options.repo is not None:
        files, layers = starting.from_remote(options.repo, options.ref)
    elif options.base is not None:
        within = conversation if options.by_model else None
        files, layers = await starting.from_session(store, conversation, options.base, within=within)
    elif origin.checkout:
        root, parents = origin.checkout
        if not directory.is_relative_to(root):
            raise InvalidInputError(f"An isolated agent's subagents cannot work in {directory}. Use another preset.")
        files, layers = parents.model_copy(update={"subdirectory": str(directory.relative_to(root))}), []
    elif plan.wants_isolation:
        files, layers = await starting.from_directory(store, conversation, directory)
    else:
        return plan.session
    blobs = [*plan.session.blobs, *layers]
    return replace(plan.session, files=files.model_dump_json(), blobs=blobs, stored_blobs=files.layers)
