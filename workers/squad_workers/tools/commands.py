"""run_command."""

import asyncio
import shutil

from pydantic import Field

from squad.core import limits
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad_workers.processes import CommandResult, CommandStartError
from squad_workers.sandbox.workbench import Workbench

COMMAND_BYTES = 100_000  # Linux allows 128 KiB in one argument.


class RunArguments(Arguments):
    command: str
    timeout: float | None = Field(
        None, gt=0, le=limits.LONGEST_COMMAND_SECONDS, description=f"Seconds; {limits.COMMAND_SECONDS} by default."
    )


@tool(Effect.ONCE)
async def run_command(bench: Workbench, arguments: RunArguments) -> str:
    """Run a shell command in the workspace and return its output, stdout and stderr together. Each call is a new
    shell with no input. Whatever it starts is killed when it ends, so start a server and use it in one command."""
    if not arguments.command.strip():
        raise ToolError("The command is empty.")
    if len(arguments.command.encode(errors="replace")) > COMMAND_BYTES:
        raise ToolError(f"The command is over the limit of {COMMAND_BYTES:,} bytes. Write a script and run that.")
    timeout = arguments.timeout or limits.COMMAND_SECONDS
    try:
        result = await run_shell(bench, arguments.command, timeout)
    except CommandStartError as error:
        raise ToolError(str(error)) from None
    output = result.output or "(no output)"
    if result.exit_code != 0:
        raise ToolError(f"{describe_failure(result, timeout)}\n{output}")
    return output


async def run_shell(bench: Workbench, command: str, timeout: float) -> CommandResult:
    argv = await asyncio.to_thread(lambda: bench.confine([shutil.which("bash") or "/bin/sh", "-c", command]))
    return await bench.runner.run(
        argv, cwd=bench.root, environment=bench.environment, timeout=timeout, guard=bench.guard
    )


def describe_failure(result: CommandResult, timeout: float) -> str:
    if result.interrupted:
        return (
            "The command was stopped part-way, because its worker stalled or shut down. "
            "Its effects are unknown: check them before you run it again. Output so far:"
        )
    if result.exit_code is None:
        return (
            f"The command timed out after {timeout:g} s and was killed. "
            f"A timeout can be up to {limits.LONGEST_COMMAND_SECONDS} s. Output so far:"
        )
    if result.exit_code < 0:
        return f"The command was killed by signal {-result.exit_code}."
    return f"The command failed with exit status {result.exit_code}."
