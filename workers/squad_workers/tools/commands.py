"""run_command, and check_command for those that it leaves in the background."""

import asyncio
import math
import shutil
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field

from squad.config.fetch_rules import Host
from squad.core import limits
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad_workers.processes import CommandResult, CommandStartError
from squad_workers.processes.background import Job
from squad_workers.processes.output import Output
from squad_workers.sandbox.landlock import explain_refusal
from squad_workers.sandbox.proxy import open_proxy
from squad_workers.sandbox.workbench import Workbench

COMMAND_BYTES = 100_000  # Linux allows 128 KiB in one argument.
HEAD_CHARACTERS = limits.TOOL_OUTPUT_CHARACTERS // 3
TAIL_CHARACTERS = limits.TOOL_OUTPUT_CHARACTERS - HEAD_CHARACTERS - 2000  # The rest is room for notes.
FIRST_OUTPUT_SECONDS = 1
WAIT_FOR_SECONDS = 30


def _one_host(host: str) -> str:
    if "*" in host:
        raise ValueError("give one host, such as pypi.org or example.com:8443")
    Host.parse(host)
    return host


class RunArguments(Arguments):
    command: str
    timeout: float | None = Field(
        None, gt=0, le=limits.LONGEST_COMMAND_SECONDS, description=f"Seconds; {limits.COMMAND_SECONDS} by default."
    )
    background: bool = Field(False, description="Leave it running, as for a server or a watcher. Do not add `&`.")
    wait_for: str | None = Field(None, description="With background: return once it has printed this text.")
    # The tool never reads these. Once a person approves, turn/approvals.py hands it a wider workbench.
    hosts: list[Annotated[str, AfterValidator(_one_host)]] = Field(
        [], max_length=20, description="Hosts that the sandbox refused it, as host or host:port. Needs approval."
    )
    unsandboxed: bool = Field(False, description="Run it outside the sandbox, as a last resort. Needs approval.")
    reason: str | None = Field(None, max_length=2000, description="For the person who approves: why it is needed.")


class CheckArguments(Arguments):
    id: int = Field(description="The background command's number.")
    wait_for: str | None = Field(None, description="Wait until its new output holds this text.")
    timeout: float | None = Field(
        None, ge=0, le=limits.LONGEST_COMMAND_SECONDS, description="The most seconds to wait for that, or for its end."
    )
    stop: bool = Field(False, description="Kill it.")


@tool(Effect.ONCE)
async def run_command(bench: Workbench, arguments: RunArguments) -> str:
    """Run a shell command in the workspace and return its output, stdout and stderr together. Each call is a new
    shell with no input. Whatever it starts is killed when it ends. A background command runs on until you stop
    it or give your answer, and later commands can reach its ports on localhost."""
    if not arguments.command.strip():
        raise ToolError("The command is empty.")
    if len(arguments.command.encode(errors="replace")) > COMMAND_BYTES:
        raise ToolError(f"The command is over the limit of {COMMAND_BYTES:,} bytes. Write a script and run that.")
    if arguments.wait_for and not arguments.background:
        raise ToolError("wait_for is for background commands. Set background to true, or leave wait_for out.")
    timeout = arguments.timeout or limits.COMMAND_SECONDS
    try:
        if arguments.background:
            return await run_in_background(bench, arguments)
        result = await run_shell(bench, arguments.command, timeout)
    except CommandStartError as error:
        raise ToolError(str(error)) from None
    output = await fitted(bench, result.output) or "(no output)"
    if result.exit_code != 0:
        if bench.backend == "Landlock":
            output += explain_refusal(output)
        raise ToolError(f"{describe_failure(result, timeout)}\n{output}")
    return output


# Not a mere read: an isolated checkout is saved after it, with whatever the command has written meanwhile.
@tool(Effect.ONCE)
async def check_command(bench: Workbench, arguments: CheckArguments) -> str:
    """Get a background command's state and its output since you last looked. It can also wait for it, or stop it."""
    if not (job := bench.background.jobs.get(arguments.id)):
        known = ", ".join(map(str, bench.background.jobs)) or "none"
        raise ToolError(f"There is no background command {arguments.id} now. You have: {known}.")
    usual = WAIT_FOR_SECONDS if arguments.wait_for else 0
    await job.wait(usual if arguments.timeout is None else arguments.timeout, arguments.wait_for)
    if arguments.stop:
        await job.stop()
    return await describe_job(bench, job, arguments.wait_for)


async def run_in_background(bench: Workbench, arguments: RunArguments) -> str:
    if bench.loopback:
        await asyncio.to_thread(bench.loopback.open)
    job = bench.background.start(partial(_run_into, bench, arguments.command, math.inf))
    seconds = (arguments.timeout or WAIT_FOR_SECONDS) if arguments.wait_for else FIRST_OUTPUT_SECONDS
    await job.wait(seconds, arguments.wait_for)
    has_failed = job.task.done() and job.task.result().exit_code != 0
    description = await describe_job(bench, job, arguments.wait_for)
    if has_failed:
        raise ToolError(description)
    return description


async def describe_job(bench: Workbench, job: Job, awaited: str | None) -> str:
    state = job.tell()
    if awaited and not job.output.holds(awaited):
        state += " Its new output lacks the text that you waited for."
    return f"{state}\n{await fitted(bench, await job.output.take()) or '(no new output)'}"


async def fitted(bench: Workbench, output: str) -> str:
    """The start and the end of long output, with the way to the rest between them."""
    if len(output) <= HEAD_CHARACTERS + TAIL_CHARACTERS:
        return output
    head, tail = output[:HEAD_CHARACTERS], output[-TAIL_CHARACTERS:]
    first, last = head.count("\n") + 1, output.count("\n", 0, -TAIL_CHARACTERS) + 1
    remedy = "To see them, send the output to a file."
    if bench.temp:
        try:
            remedy = f"read_file can page through the whole in {await asyncio.to_thread(bench.temp.save, output)}"
        except OSError as error:
            remedy = f"They could not be saved: {error.strerror}."
    missing = len(output) - len(head) - len(tail)
    return f"{head}\n[{missing:,} characters left out, in lines {first} to {last}. {remedy}]\n{tail}"


async def run_shell(bench: Workbench, command: str, timeout: float) -> CommandResult:
    output = Output()
    result = await _run_into(bench, command, timeout, output)
    return replace(result, output=await output.take())


async def _run_into(bench: Workbench, command: str, timeout: float, output: Output) -> CommandResult:
    async with AsyncExitStack() as stack:
        confine, environment = bench.confine, bench.environment
        if bench.proxy_rules:
            approved = [Host.parse(host) for host in bench.approved_hosts]
            proxy = await stack.enter_async_context(open_proxy(bench.proxy_rules, approved, bench.loopback))
            confine, environment = partial(confine, proxy_port=proxy.port), {**environment, **proxy.variables()}
            output.notes = proxy.news
        argv = await asyncio.to_thread(lambda: confine([shutil.which("bash") or "/bin/sh", "-c", command]))
        return await bench.runner.run_into(
            output,
            argv,
            cwd=bench.root,
            environment=environment,
            timeout=timeout,
            guard=bench.guard,
            limits=bench.limits,
        )


def describe_failure(result: CommandResult, timeout: float) -> str:
    if result.interrupted:
        return (
            "The command was stopped part-way, because its worker stalled or shut down. "
            "Its effects are unknown: check them before you run it again. Output so far:"
        )
    if result.limit:
        return f"The command met {result.limit} It was killed if it was still running. Output so far:"
    if result.exit_code is None:
        return (
            f"The command timed out after {timeout:g} s and was killed. "
            f"A timeout can be up to {limits.LONGEST_COMMAND_SECONDS} s. Output so far:"
        )
    if result.exit_code < 0:
        return f"The command was killed by signal {-result.exit_code}."
    return f"The command failed with exit status {result.exit_code}."
