"""The user's Python functions, as the worker sees them: a manifest, and a pool of hosts that it can kill."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from squad.catalog.tool_aliases import LACKING, MEANINGS
from squad.core.errors import SettingsError
from squad.core.tool import Effect, ToolError
from squad_workers.extensions.child import Child, ChildGoneError, Program, ending
from squad_workers.extensions.own_tool import UNKNOWN_EFFECTS, OwnTool, own_tool
from squad_workers.leases import Holding
from squad_workers.processes import CommandRunner

_IMPORT_SECONDS = 60
# A burst of quick calls is served sooner by the hosts that are there than by new ones.
_PATIENCE_SECONDS = 0.05

Manifest = dict[str, Any]


def host_program(modules: Sequence[str], directory: Path, environment: Mapping[str, str]) -> Program:
    argv = [sys.executable, "-P", "-u", "-m", "squad_workers.extensions.host", *modules]
    return Program(", ".join(modules), argv, directory, environment)


def read_manifests(program: Program) -> list[Manifest]:
    """Runs a host that gets no calls. It blocks, so it belongs to the worker's start."""
    try:
        done = subprocess.run(
            program.argv,
            cwd=program.directory,
            env=program.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=_IMPORT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SettingsError(f"Importing {program.label} took over {_IMPORT_SECONDS} s. Do less at import.") from None
    except OSError as error:
        raise SettingsError(f"Cannot load tools in {program.directory} ({error.strerror}). Name a folder.") from None
    if not done.stdout.endswith(b"\n"):
        raise SettingsError(f"The process that imported {program.label} {ending(done.returncode)}. Correct the module.")
    greeting = json.loads(done.stdout)
    if "error" in greeting:
        raise SettingsError(greeting["error"])
    manifests: list[Manifest] = greeting["tools"]
    for name in (manifest["name"] for manifest in manifests):
        if name.lower() in (*MEANINGS, *LACKING) or name.lower().startswith("mcp__"):
            raise SettingsError(f"A tool cannot be named {name}, which already has a meaning in presets. Rename it.")
    return manifests


class Hosts:
    def __init__(self, program: Program, runner: CommandRunner, most: int) -> None:
        self._program, self._runner = program, runner
        self._places = asyncio.Semaphore(most)
        self._idle = asyncio.LifoQueue[Child]()
        self._line = asyncio.Lock()
        self._busy = self._starting = 0

    def tool(self, manifest: Manifest) -> OwnTool:
        # Not READ: that a call may be repeated does not mean that it may overtake the one before it.
        effect = Effect.IDEMPOTENT if manifest["safe_to_repeat"] else Effect.ONCE
        run = partial(self._run, manifest["name"], manifest["timeout"])
        return own_tool(manifest["name"], manifest["description"], manifest["parameters"], effect, run)

    async def _run(self, name: str, timeout: float, holding: Holding, arguments: dict[str, Any]) -> str:
        request = json.dumps([name, json.dumps(arguments)]).encode()
        async with self._places:
            # In order of arrival, or newcomers would take each freed host while those who wait start more.
            async with self._line:
                host = await self._take()
            self._busy += 1
            try:
                host = host or await self._start(name)
                holding.guard()
                reply = await _ask(host, name, request, timeout)
            except BaseException:
                if host:
                    await host.kill()
                raise
            finally:
                self._busy -= 1
            self._idle.put_nowait(host)
        if "error" in reply:
            raise ToolError(reply["error"])
        return reply["text"]

    async def _take(self) -> Child | None:
        while self._idle.empty() and self._busy:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    self._idle.put_nowait(await self._idle.get())
            except TimeoutError:
                # A host that is still starting is no sign of slow calls, so the pool at most doubles at a time.
                if self._starting < self._busy - self._starting:
                    break
        while not self._idle.empty():
            if (host := self._idle.get_nowait()).is_alive:
                return host
            await host.kill()
        return None

    async def _start(self, name: str) -> Child:
        self._starting += 1
        try:
            host = await Child.start(self._program, self._runner)
            try:
                async with asyncio.timeout(_IMPORT_SECONDS):
                    if problem := json.loads(await host.receive()).get("error"):
                        raise ToolError(f"{name} did not run. {problem}")
            except BaseException:
                await host.kill()
                raise
        except ChildGoneError as error:
            raise ToolError(f"{name} did not run: its process {error}.") from None
        except TimeoutError:
            raise ToolError(f"{name} did not run: its module took over {_IMPORT_SECONDS} s to import.") from None
        finally:
            self._starting -= 1
        return host


async def _ask(host: Child, name: str, request: bytes, timeout: float) -> dict[str, str]:
    host.send(request)
    try:
        async with asyncio.timeout(timeout):
            reply: dict[str, str] = json.loads(await host.receive())
    except TimeoutError:
        raise ToolError(f"{name} timed out after {timeout:g} s and was killed. {UNKNOWN_EFFECTS}") from None
    except ChildGoneError as error:
        raise ToolError(f"{name} did not finish: its process {error}. {UNKNOWN_EFFECTS}") from None
    return reply
