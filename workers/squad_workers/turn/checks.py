"""Runs a session's check on the files that it delivers, and stores the result."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from squad.catalog.tool_aliases import tools_named
from squad.core import tool_names
from squad.core.blobs import Blob
from squad.core.checks import CHECK_TRIES
from squad.core.errors import SettingsError
from squad.core.limits import shorten
from squad.core.reports import Report
from squad.snapshots.changes import name_some
from squad.store.codec import ClaimedSession
from squad.store.sessions import PREVIEW_CHARACTERS
from squad.store.turns import CheckResult
from squad_workers.agent.transcript import Call
from squad_workers.leases import Holding
from squad_workers.processes import CommandResult, CommandStartError
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools import run_shell
from squad_workers.turn.services import Services
from squad_workers.turn.setup import set_up
from squad_workers.turn.store_journal import HandOverError, notice
from squad_workers.workspace.checkout import Checkout, remove_tree
from squad_workers.workspace.environment import for_commands
from squad_workers.workspace.protected import Baseline, protected_among, protected_in_checkout, unmatched
from squad_workers.workspace.shared_directory import shared_directory
from squad_workers.workspace.watched import WatchedDirectory

_HEAD_CHARACTERS, _TAIL_CHARACTERS = 2000, 10_000
_NOT_EXECUTABLE, _NOT_FOUND, _MISUSE = 126, 127, 2
_SYNTAX_ERROR = re.compile(r"\S*sh: (-c: line )?\d+: (syntax error|unexpected EOF)", re.IGNORECASE)
_ONLY_THE_PATCH = (
    " It ran on a fresh copy of your files, without ignored files that you made or changed, your temp folder, your "
    "home or your background commands."
)


class _Outcome(NamedTuple):
    problem: str | None
    """Completes "The check …". None if it passed."""
    exit_status: int | None = None
    output: str = ""
    could_start: bool = True


class _Place(NamedTuple):
    bench: Workbench
    protected_changes: Callable[[], Awaitable[list[str]]]


@dataclass
class Checker:
    services: Services
    holding: Holding
    session: ClaimedSession
    command: str

    def __post_init__(self) -> None:
        self._baseline = self.session.protected

    async def prepare(self) -> None:
        """Before the model is called: refuses a check that may not run here, and notes the protected files."""
        self._require_consent()
        globs = self.session.spec.run.protect
        if globs and not self.session.files and not self._baseline:
            baseline = await asyncio.to_thread(Baseline.of, self._shared_directory(), globs)
            await self._warn_of_unmatched(baseline.paths)
            blob = Blob(baseline.model_dump_json().encode())
            await self.services.store.turns.protect(self.holding.lease, blob)
            self._baseline = blob.digest

    async def look_at(self, checkout: Checkout) -> None:
        """The rest of `prepare` for an isolated session, whose files are known only now."""
        if (globs := self.session.spec.run.protect) and not self.session.system:
            await self._warn_of_unmatched(await asyncio.to_thread(protected_in_checkout, checkout, globs))

    async def _warn_of_unmatched(self, protected: list[str]) -> None:
        """Not an error, since such a glob still forbids new files, and a preset's globs serve many projects."""
        if globs := await asyncio.to_thread(unmatched, self.session.spec.run.protect, protected):
            text = (
                f"No file matches `protect` {name_some(globs)}, so that only forbids new files. "
                "If you meant existing ones, correct it and start a new session."
            )
            await self.services.store.turns.notice(self.holding.lease, [notice("protect", text)])

    async def run(self, position: int) -> Report:
        """On the answer that ends the transcript at `position`. It lets go of the turn."""
        turns, lease = self.services.store.turns, self.holding.lease
        if self.services.leases.is_draining:
            raise HandOverError
        await turns.notice(lease, [notice("check", f"Running the check: {shorten(self.command, 200)}")])
        async with self._place(position) as place:
            outcome = await self.services.observer(self.session).check(self.command, self._outcome(place))
        output = outcome.output
        if outcome.exit_status is None:
            output = f"The check {outcome.problem}.\n{output}".strip()
        last_line = output.strip().rpartition("\n")[2] if outcome.exit_status is not None else output
        tries = self.session.spec.run.check_tries or CHECK_TRIES
        return await turns.checked(
            lease,
            CheckResult(
                command=self.command,
                passed=not outcome.problem,
                exit_status=outcome.exit_status,
                output=output,
                could_start=outcome.could_start,
            ),
            preview=shorten(last_line, PREVIEW_CHARACTERS),
            feedback=self._feedback(outcome),
            error=self._error(outcome),
            most_failures=tries,
        )

    async def _outcome(self, place: _Place) -> _Outcome:
        if changed := await place.protected_changes():
            return _Outcome(f"did not run, because protected files have changed: {name_some(changed)}")
        await self.holding.renewed()
        seconds = self.services.settings.check_timeout_seconds
        try:
            result = await run_shell(place.bench, self.command, seconds)
        except CommandStartError as error:
            return _Outcome("could not start", output=str(error), could_start=False)
        if result.interrupted:
            raise HandOverError
        outcome = _outcome_of(result, seconds)
        # The code under test runs too, and may have rewritten them.
        if not outcome.problem and (changed := await place.protected_changes()):
            return _Outcome(f"changed protected files as it ran: {name_some(changed)}", output=outcome.output)
        return outcome

    def _feedback(self, outcome: _Outcome) -> str:
        where = _ONLY_THE_PATCH if self.session.files and outcome.exit_status is not None else ""
        output = f"\n\nIts output:\n{outcome.output}" if outcome.output else ""
        return (
            f"[From squad] Your answer was not accepted. The check `{self.command}` {outcome.problem}.{where} "
            f"Mend the cause, and then give your final answer again.{output}"
        )

    def _error(self, outcome: _Outcome) -> str:
        error = f"The check `{shorten(self.command, 200)}` {outcome.problem}."
        if outcome.could_start:
            return error
        return f"{error} Correct the command, or install what it needs. It said: {shorten(outcome.output[-300:], 300)}"

    @asynccontextmanager
    async def _place(self, position: int) -> AsyncIterator[_Place]:
        # With a home and a temp folder of its own, in which the agent has left nothing.
        guest = f"{self.session.id}-check-{secrets.token_hex(4)}"
        async with AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, remove_tree, self.services.benches.scratch.folder(guest))
            yield await (self._fresh_copy(stack, guest) if self.session.files else self._shared(stack, guest, position))

    async def _fresh_copy(self, stack: AsyncExitStack, guest: str) -> _Place:
        """Made from the store, so it holds the patch and nothing else of the agent's."""
        services, spec = self.services, self.session.spec
        stored = await services.store.workspaces.read(self.session.id)
        read_layer = partial(services.store.conversations.blob, stored.conversation)
        checkout = await services.checkouts.make(stored.start, stored.current, read_layer)
        stack.callback(services.checkouts.discard, checkout)
        if command := spec.run.setup or services.settings.setup_command:
            await set_up(services, self.holding, spec, checkout, command, read_layer, owner=guest)
        bench = await services.benches.open(
            guest, spec, checkout.directory, self.holding.guard, (checkout.root, checkout.objects), may_write=True
        )
        await stack.enter_async_context(aclosing(bench))
        assert stored.start.tree and checkout.files.tree
        patched = await asyncio.to_thread(checkout.tracker.changed_paths, stored.start.tree, checkout.files.tree)
        # A virtualenv in the patch could bring its own `pytest`.
        environment = await asyncio.to_thread(for_commands, bench.environment, checkout, patched)
        globs, original = spec.run.protect, checkout
        # Attributes change what git writes for a file that the patch leaves alone.
        if globs and any(Path(path).name == ".gitattributes" for path in patched):
            original = await services.checkouts.make(stored.start, stored.start, read_layer)
            stack.callback(services.checkouts.discard, original)
        delivered = await asyncio.to_thread(protected_among, patched, checkout.files.subdirectory, globs)
        baseline = await asyncio.to_thread(Baseline.of_checkout, original, globs) if globs else None

        async def protected_changes() -> list[str]:
            # New files that the command makes in this copy are its own output, and are not delivered.
            changed = await asyncio.to_thread(baseline.changed, bench.root, globs, new=False) if baseline else []
            return delivered or changed

        return _Place(replace(bench, environment=environment), protected_changes)

    async def _shared(self, stack: AsyncExitStack, guest: str, position: int) -> _Place:
        services, spec = self.services, self.session.spec
        # A lead writes through its subagents. Read-only, no build could pass, and a throwaway layer would hide a
        # change to protected files.
        is_lead = "start_subagent" in spec.tools and not spec.check_is_by_model
        bench = await services.benches.open(
            guest, spec, self._shared_directory(), self.holding.guard, may_write=is_lead
        )
        await stack.enter_async_context(aclosing(bench))
        # So that `undo` also takes back what the command writes.
        watched = WatchedDirectory(
            services.store.edits, self.holding.lease, services.checkouts, bench.root, bench.hidden, bench.background
        )
        await stack.enter_async_context(aclosing(watched))
        await watched.begin(position, Call(id="", name="check", arguments=""))

        async def protected_changes() -> list[str]:
            if not self._baseline:
                return []
            stored = await services.store.conversations.blob(self.session.conversation, self._baseline)
            return await asyncio.to_thread(Baseline.model_validate_json(stored).changed, bench.root, spec.run.protect)

        return _Place(bench, protected_changes)

    def _shared_directory(self) -> Path:
        return shared_directory(self.session.spec.cwd, self.services.settings.workspace_roots)

    def _require_consent(self) -> None:
        """A check runs code that the model wrote, so it must not be a way round what holds for commands."""
        spec, settings = self.session.spec, self.services.settings
        needs_approval = any(tools_named(name, tool_names.RUN) for name in (*spec.run.approve, *settings.approve))
        if spec.check_is_by_model and needs_approval:
            raise SettingsError("Commands need a person's approval here, so an agent cannot set a check. Leave it out.")
        if self.services.benches.are_sandboxed:
            return
        runs_commands = settings.sandbox == "off" or not {*tool_names.RUN, "start_subagent"}.isdisjoint(spec.tools)
        if needs_approval or not runs_commands or not spec.lineage.network:
            raise SettingsError(
                "The check would run the agent's code without a sandbox, and this session may not run commands "
                "freely. Use a worker that has a sandbox, or a preset that runs commands without approval."
            )


def _outcome_of(result: CommandResult, seconds: float) -> _Outcome:
    output, status = _fitted(result.output), result.exit_code
    if result.limit:
        return _Outcome(f"met {result.limit.partition('. ')[0]}", None, output)
    if status is None:
        return _Outcome(f"timed out after {seconds:g} s", None, output)
    if status in (_NOT_EXECUTABLE, _NOT_FOUND) or (status == _MISUSE and _SYNTAX_ERROR.match(output)):
        return _Outcome(f"could not start (exit status {status})", status, output, could_start=False)
    return _Outcome(f"failed with exit status {status}" if status else None, status, output)


def _fitted(output: str) -> str:
    missing = len(output) - _HEAD_CHARACTERS - _TAIL_CHARACTERS
    if missing <= 0:
        return output
    return f"{output[:_HEAD_CHARACTERS]}\n[{missing:,} characters left out]\n{output[-_TAIL_CHARACTERS:]}"
