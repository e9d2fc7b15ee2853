"""Where a claimed session works: a shared directory or a checkout of its own, and the bench for its tools."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from squad.errors import SettingsError
from squad.limits import LONGEST_COMMAND_SECONDS
from squad.spec import SessionSpec
from squad_workers.leases import Holding
from squad_workers.services import Services
from squad_workers.tools import Workbench, run_shell
from squad_workers.workspace.checkout import Checkout
from squad_workers.workspace.isolated import IsolatedWorkspace, isolated_workspace
from squad_workers.workspace.shared import shared_directory


class Workplace(NamedTuple):
    bench: Workbench
    isolated: IsolatedWorkspace | None = None

    @property
    def description(self) -> str:
        """A checkout's path differs from worker to worker, so the prompt must not name it."""
        if not self.isolated:
            return str(self.bench.root)
        return (
            "a private checkout of the project, whose path may change. Your changes are returned as a patch, so you "
            "need not commit. Files that git ignores may vanish between steps"
        )


@asynccontextmanager
async def open_workplace(
    services: Services, holding: Holding, spec: SessionSpec, *, is_isolated: bool
) -> AsyncIterator[Workplace]:
    open_bench = partial(services.benches.open, holding.lease["session"], spec, guard=holding.guard)
    if not is_isolated:
        yield Workplace(await open_bench(shared_directory(spec.cwd, services.settings.workspace_roots)))
        return
    async with isolated_workspace(services, holding.lease, partial(_set_up, services, holding, spec)) as workspace:
        checkout = workspace.checkout
        yield Workplace(await open_bench(checkout.directory, readable=(checkout.root, checkout.objects)), workspace)


async def _set_up(services: Services, holding: Holding, spec: SessionSpec, checkout: Checkout) -> None:
    session, readable = holding.lease["session"], (checkout.objects,)
    bench = await services.benches.open_for_set_up(session, spec, checkout.root, holding.guard, readable)
    await holding.renewed()
    result = await run_shell(bench, services.settings.setup_command or "", LONGEST_COMMAND_SECONDS)
    if result.interrupted:
        holding.guard()
    if result.exit_code != 0:
        ending = "did not finish" if result.exit_code is None else f"failed with exit status {result.exit_code}"
        raise SettingsError(f"The worker's SQUAD_SETUP_COMMAND {ending}. Its output ends: {result.output[-1000:]!r}")
