"""read_git: a repository's status, diff and log, for agents that have no shell.

A repository's config can name programs for git to run: filters, diff drivers, a monitor, a signature checker, hooks and
ways to fetch. Each is switched off here, and git runs in the sandbox where there is one.
"""

import asyncio
import os
import signal
from contextlib import suppress
from typing import Literal

from pydantic import Field

from squad.core import limits
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.paths import PathText, explained, locate
from squad_workers.tools.programs import slots

GIT_SECONDS = 20
OUTPUT_BYTES = 8 * limits.MIB
PAGE_CHARACTERS = limits.TOOL_OUTPUT_CHARACTERS - 1000  # The rest is room for notes.
COMMITS = 20
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "color.ui": "false",
    "color.status": "false",
    "diff.autoRefreshIndex": "false",
    "log.follow": "false",
    "status.relativePaths": "true",
    "status.submoduleSummary": "false",
}
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
# To see whether a submodule's files have changed, git would run in it, under that repository's config.
_NO_SUBMODULES = "--ignore-submodules=dirty"
_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", "--relative", _NO_SUBMODULES)
_LOG = ("log", *_DIFF, "--no-show-signature", "--date=short")


class GitArguments(Arguments):
    command: Literal["status", "diff", "log", "show"]
    revision: str | None = Field(
        None, max_length=300, description="A commit or range, such as HEAD~2 or main...HEAD. HEAD by default."
    )
    path: PathText | None = None
    stat: bool | None = Field(None, description="Show which files changed and by how much, without the lines.")
    limit: int | None = Field(None, ge=1, le=10_000, description=f"The most commits; {COMMITS} by default.")
    offset: int | None = Field(None, ge=0, description="The character at which to continue an output that was cut.")


@tool(Effect.READ)
async def read_git(bench: Workbench, arguments: GitArguments) -> str:
    """See git's status, diff or log, or show a commit with its diff. Without a revision, diff shows all uncommitted
    changes, staged or not, and names the untracked files."""
    command = _command(arguments)
    paths = await asyncio.to_thread(_pathspecs, bench, arguments.path or ".")
    if arguments.command != "status":  # A session's first request waits for that one, so it is spared a process.
        # This also fails outside a repository, where `git diff` would compare any two files.
        await _git(bench, _SETTINGS, "rev-parse", "--git-dir")
    settings = _SETTINGS | await _without_filters(bench)
    if arguments.command in ("log", "show") and paths == [":(literal)."]:
        paths = []  # With a path, git leaves out merges and empty commits.
    text = await _git(bench, settings, *command, "--", *paths)
    if arguments.command == "diff" and not arguments.revision:
        others = ("ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
        if untracked := await _git(bench, settings, *others, "--", *paths):
            text += f"[Untracked, so not in the diff:]\n{untracked}"
    return _page(text or ("No changes." if arguments.command == "diff" else "No commits."), arguments.offset or 0)


def _command(arguments: GitArguments) -> list[str]:
    revision = (arguments.revision or "HEAD").strip()
    if revision.startswith(("-", "/", ".. ", "../")) or ":" in revision or not revision.isprintable():
        raise ToolError("revision must be one commit or range, such as main...HEAD. It takes no options and no path.")
    stat, count = ["--stat=200"] * bool(arguments.stat), f"--max-count={arguments.limit or COMMITS}"
    options = {
        "diff": ["diff", *_DIFF, *stat],
        "log": [*_LOG, count, "--format=%h %ad %an:%d %s", *stat],
        "show": [*_LOG, count, "--no-walk", "--format=medium", "--diff-merges=first-parent", *(stat or ["--patch"])],
    }
    if arguments.command == "status":
        return ["status", "--short", "--branch", "--untracked-files=normal", _NO_SUBMODULES]
    return [*options[arguments.command], "--end-of-options", revision]


def _pathspecs(bench: Workbench, path: str) -> list[str]:
    with explained(path):
        real = locate(bench, path)
    if not real.is_relative_to(bench.root):
        raise ToolError(f"{path!r} is outside the workspace, so git knows nothing of it.")
    hidden = [f":(exclude,literal){each.relative_to(bench.root)}" for each in bench.hidden]
    return [f":(literal){real.relative_to(bench.root)}", *hidden]


async def _without_filters(bench: Workbench) -> dict[str, str]:
    """Git has no switch for all filters, so each one that is configured is emptied."""
    keys = (await _git(bench, _SETTINGS, "config", "--list", "--name-only", "-z")).split("\0")
    filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    if any("\ufffd" in name for name in filters):
        raise ToolError("Git's config has a filter whose name is not UTF-8, which cannot be switched off.")
    return {f"{name}.{key}": "" for name in filters for key in ("clean", "smudge", "process", "required")}


async def _git(bench: Workbench, settings: dict[str, str], *arguments: str) -> str:
    variables = {**bench.environment, **_VARIABLES, "GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    # By the worker's PATH: that of commands may begin with a folder of the repository, which would choose the program.
    variables["PATH"] = os.environ.get("PATH", os.defpath)
    argv = await asyncio.to_thread(bench.confine, ["git", "--no-pager", *arguments])
    try:
        async with slots(asyncio.get_running_loop()), asyncio.timeout(GIT_SECONDS):
            return await _output(argv, bench, variables)
    except TimeoutError:
        raise ToolError(f"Git took over {GIT_SECONDS} s. Use a narrower path or range.") from None
    except OSError as error:
        raise ToolError(f"Git did not start on this worker: {error.strerror}.") from None


async def _output(argv: list[str], bench: Workbench, variables: dict[str, str]) -> str:
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *argv, cwd=bench.root, env=variables, stdin=nothing, stdout=pipe, stderr=pipe, start_new_session=True
    )
    assert process.stdout and process.stderr
    complaint = asyncio.create_task(process.stderr.read())
    try:
        await process.stdout.readexactly(OUTPUT_BYTES)
    except asyncio.IncompleteReadError as ended:
        if await process.wait() == 0:
            return ended.partial.decode(errors="replace")
        raise ToolError(f"Git failed: {limits.shorten((await complaint).decode(errors='replace'), 1000)}") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        await asyncio.gather(process.stdout.read(), complaint, process.wait())
    raise ToolError(f"Git's output is over {OUTPUT_BYTES // limits.MIB} MiB. Use stat, or a narrower path or range.")


def _page(text: str, start: int) -> str:
    if start >= len(text):
        raise ToolError(f"The offset is past the end of the output, which has {len(text)} characters.")
    end = start + PAGE_CHARACTERS
    note = f"\n[Cut: it has {len(text)} characters. Continue with offset={end}, or use stat and then path.]"
    return text[start:end].removesuffix("\n") + (note if end < len(text) else "")
