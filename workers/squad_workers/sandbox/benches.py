"""Gives each session its workbench: sandboxed if this worker can, and refused if the preset insists and it cannot."""

import asyncio
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
from cachetools import LRUCache, TTLCache

from squad.archive import Folder, open_archive
from squad.catalog.entries import SKILLS_VARIABLE
from squad.config import sandboxes
from squad.config.fetch_rules import Exemption, Host
from squad.config.worker_settings import WorkerSettings
from squad.core import tool_names
from squad.core.errors import SettingsError
from squad.core.limits import MIB
from squad.core.spec import SessionSpec
from squad.store.address import Address
from squad_workers.processes import CommandRunner
from squad_workers.processes.environment import command_environment
from squad_workers.processes.resources import Limits, TempDisk
from squad_workers.sandbox.backend import Access, Backend
from squad_workers.sandbox.bwrap import Bubblewrap
from squad_workers.sandbox.git_settings import GitSettings
from squad_workers.sandbox.landlock import Landlock
from squad_workers.sandbox.loopback import Loopback
from squad_workers.sandbox.mounts import real
from squad_workers.sandbox.private import Private
from squad_workers.sandbox.proxy import ProxyRules
from squad_workers.sandbox.scratch import Scratch
from squad_workers.sandbox.temp_folder import TempFolder
from squad_workers.sandbox.view import View
from squad_workers.sandbox.workbench import Workbench

log = logging.getLogger(__name__)

_USUAL_PROCESSES = 1024


class Benches:
    """One for each worker."""

    def __init__(
        self,
        settings: WorkerSettings,
        runner: CommandRunner,
        environ: Mapping[str, str],
        squad_home: Path,
        redis: Address,
        worker: str,
    ) -> None:
        self._settings, self._runner = settings, runner
        self.environment = command_environment(environ, settings.command_env)
        self._exemptions = tuple(map(Exemption.parse, settings.fetch_allow))
        self._hosts = tuple(map(Host.parse, settings.sandbox_hosts))
        # A fan-out opens the same directory hundreds of times a second.
        self._hidden: TTLCache[Path, set[Path]] = TTLCache(64, ttl=1)
        self._warned = LRUCache[str, bool](10_000)
        self.scratch = Scratch(real(squad_home) / "scratch", worker)
        self._skills = real(squad_home) / "skills"
        squads = [Path(path) for path in (squad_home, redis.path, redis.options.get("ssl_keyfile")) if path]
        if isinstance(archive := open_archive(environ.get("SQUAD_ARCHIVE_URL"), {}), Folder):
            squads.append(archive.path)
        private = Private(Path(environ.get("HOME") or Path.home()).absolute(), squads, environ)
        choice = sandboxes.for_mode(settings.sandbox)
        self.backend, self._problem = choice.backend, choice.problem
        git = GitSettings(real(squad_home) / "git-settings", environ)
        self._view = View(settings, self.environment, private)
        self._sandbox: Backend | None = None
        if choice.program:
            self._sandbox = Bubblewrap(choice.program, self._view, git)
        elif choice.backend:
            self._sandbox = Landlock(self._view, git, redis)
            log.warning("Commands run under Landlock, as %s. %s", choice.passed_over, sandboxes.LANDLOCK_REMEDY)
        self._limits = _limits(settings, is_sandboxed=self.are_sandboxed)

    @property
    def are_sandboxed(self) -> bool:
        return self._sandbox is not None

    async def open(
        self,
        session: str,
        spec: SessionSpec,
        directory: Path,
        guard: Callable[[], None],
        readable: Sequence[Path] = (),
        *,
        may_write: bool = False,
    ) -> Workbench:
        """Commands may also read `readable`, even under SQUAD_HOME. They write if the tools do, or `may_write`."""
        writable = may_write or any(name in spec.tools for name in tool_names.WRITE)
        network = self._settings.sandbox_network and spec.lineage.network
        skills = self.skills_folder(spec)
        bench = await self._open(session, spec, Access(directory, (*readable, skills), writable, network), guard)
        return replace(bench, environment={**bench.environment, SKILLS_VARIABLE: str(skills)})

    def skills_folder(self, spec: SessionSpec) -> Path:
        return self._skills / spec.skills

    async def open_for_set_up(
        self,
        session: str,
        spec: SessionSpec,
        directory: Path,
        guard: Callable[[], None],
        readable: Sequence[Path] = (),
        *,
        is_edited: bool = False,
    ) -> Workbench:
        """The same sandbox and private home, but writable. Use it with `run_shell`.

        It has the network, except that files which an agent has edited get no more than the agent does.
        """
        network = not is_edited or (self._settings.sandbox_network and spec.lineage.network)
        return await self._open(session, spec, Access(directory, readable, writable=True, network=network), guard)

    def warning(self, session: str, spec: SessionSpec) -> str | None:
        """Given once to each session that can run commands here without a sandbox."""
        if self._sandbox or not _runs_commands(spec) or session in self._warned:
            return None
        self._warned[session] = True
        return f"Commands run without a sandbox, as {self._problem}. They can do whatever the worker's user can."

    async def _open(self, session: str, spec: SessionSpec, access: Access, guard: Callable[[], None]) -> Workbench:
        exemptions = self._exemptions if spec.lineage.network else None
        bench = Workbench(
            access.directory, self._runner, guard, self.environment, fetch_exemptions=exemptions, limits=self._limits
        )
        make_temp = partial(self.scratch.use_temp, session)
        if not self._sandbox:
            self._check_may_go_without(spec)
            return replace(bench, temp=TempFolder(make_temp, self.scratch.folder(session) / "tmp"))
        self._check_not_redirected(spec, bench.root)
        access = access._replace(directory=bench.root, readable=[real(path) for path in access.readable])
        hidden = self._hidden.get(access.directory)
        if hidden is None:
            hidden = self._hidden[access.directory] = await asyncio.to_thread(self._view.hidden, access.directory)
        inside = tuple(path for path in hidden if path.is_relative_to(access.directory))
        loopback = None if access.network else self._sandbox.loopback()
        confine = partial(self._confine, self._sandbox, session, access, loopback)
        temp = TempFolder(make_temp, self._sandbox.temp(access, self.scratch.folder(session)))
        if spec.lineage.network and not access.network and (self._hosts or spec.run.asks):
            bench = replace(bench, proxy_rules=ProxyRules(self._hosts, self._exemptions))
        if most := self._settings.command_temp_mib:
            disk = TempDisk(self.scratch.folder(session), most * MIB, partial(self.scratch.empty, session))
            bench = replace(bench, limits=replace(self._limits, disk=disk))
        return replace(bench, confine=confine, backend=self.backend, hidden=inside, temp=temp, loopback=loopback)

    def _confine(
        self,
        sandbox: Backend,
        session: str,
        access: Access,
        loopback: Loopback | None,
        argv: list[str],
        proxy_port: int | None = None,
    ) -> list[str]:
        access = access._replace(proxy_port=proxy_port)
        try:
            return sandbox.confine(access, self.scratch.use(session), argv, loopback.entry if loopback else ())
        except OSError as error:
            raise SettingsError(f"The command did not start, as its sandbox could not be built: {error}.") from None

    def _check_not_redirected(self, spec: SessionSpec, root: Path) -> None:
        """A session's directory is a real path when it starts. A command may have put a link there since."""
        if Path(spec.cwd) != root == real(spec.cwd) and not self._settings.workspace_roots:
            raise SettingsError(
                f"On the worker, the directory {spec.cwd} leads through a symlink to {root}. "
                "Put the folder back, or have the operator list that place in SQUAD_WORKSPACE_ROOTS."
            )

    def _check_may_go_without(self, spec: SessionSpec) -> None:
        if spec.lineage.sandbox_required or (_runs_commands(spec) and not spec.lineage.network):
            key = "sandbox: required" if spec.lineage.sandbox_required else "network: false"
            raise SettingsError(
                f"This session's preset, or an ancestor's, says `{key}`, but the worker has no sandbox: "
                f"{self._problem}. Use a worker that has one, or take that line out of the preset."
            )


def _limits(settings: WorkerSettings, *, is_sandboxed: bool) -> Limits:
    """The defaults are part of the sandbox. Without one, only a limit that the operator has set holds."""
    memory, processes = settings.command_memory_mib, settings.command_processes
    if is_sandboxed:
        memory = psutil.virtual_memory().total // 2 // MIB if memory is None else memory
        processes = _USUAL_PROCESSES if processes is None else processes
    return Limits(memory * MIB if memory else math.inf, processes or math.inf)


def _runs_commands(spec: SessionSpec) -> bool:
    return any(name in spec.tools for name in tool_names.RUN)
