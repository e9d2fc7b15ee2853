import asyncio
import sys
from contextlib import aclosing, suppress
from pathlib import Path

import click

from squad.cli.commands.serve import DEFAULT_ADDRESS, DEFAULT_PORT
from squad.cli.connect import connect
from squad.cli.follow import conclude
from squad.cli.launch import run_to_the_end
from squad.cli.output import Exit, say, show
from squad.core.reports import Report

_PAUSE_SECONDS = 0.4


@click.command()
@click.option("--serve", is_flag=True, help="Show a fleet at work on the web page instead, until Ctrl-C.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help=f"The port for --serve. Default: {DEFAULT_PORT}."
)
def demo(serve: bool, port: int | None) -> Exit:
    """Watch four agents fix a sample repo. Needs no key."""
    if port is not None and not serve:
        raise click.UsageError("--port needs --serve.")
    say("Only the model is scripted. Redis, Celery, the tools and the files are real.")
    return _on_the_page(DEFAULT_PORT if port is None else port) if serve else _in_the_terminal()


def _in_the_terminal() -> Exit:
    # Here, because `squad --help` loads this module, and the model's server is slow to import.
    from squad.demo import sample, script, stage
    from squad.testing import ScriptedModel

    # A script answers faster than anyone can watch.
    model = ScriptedModel(script.paced(_PAUSE_SECONDS if sys.stderr.isatty() else 0))
    with stage.private_stack(model) as folder:
        repo = sample.create(folder / "sample")
        before = sample.run_tests(repo)
        if before.passed:
            say("The demo failed: the sample's tests pass before any change.")
            return Exit.FAILED
        say(f"Before: the sample's tests fail: {before.verdict}")
        say(f'Running: squad run --check "{sample.CHECK}" --protect "{sample.PROTECTED}" "{script.TASK}"')
        report, handoffs = asyncio.run(_run(repo, script.TASK, sample.CHECK, sample.PROTECTED))
        if conclude(report) != Exit.OK:
            return Exit.FAILED
        show(f"\nHandoffs: {', '.join(handoffs)}\n\n{sample.diff(repo)}")
        after = sample.run_tests(repo)
    if not after.passed:
        say(f"The demo failed: the sample's tests still fail: {after.verdict}")
        return Exit.FAILED
    show(f"After: the sample's tests pass: {after.verdict}")
    show('The model was scripted. For a real one, set a key and use `squad run "TASK"`.')
    return Exit.OK


async def _run(repo: Path, task: str, check: str, protected: str) -> tuple[Report, list[str]]:
    async with connect(cwd=str(repo), no_project_files=True) as squad:
        report = await run_to_the_end(squad, task, preset="lead", check=check, protect=[protected])
        return report, await squad.handoffs()


def _on_the_page(port: int) -> Exit:
    from squad.demo import scene_script, scenes, stage
    from squad.demo.slow_model import SlowModel
    from squad.servers.http import server

    def announce(link: str) -> None:
        say(f"Open {link}")
        say("The prices there are made up. Ctrl-C ends the demo, and removes all that it made.")

    async def serve(folder: Path) -> None:
        repo = str(scenes.create_repo(folder))
        for task, options in scenes.sessions(folder).items():
            # A client for each, so that each is a conversation of its own.
            async with connect(cwd=repo) as squad:
                agent = await squad.start(task, **options)
                # Asking once makes the whole tree stream, so that text flows in whichever session is opened.
                async with aclosing(agent.events(descendants=True, text=True)) as events:
                    await anext(events)
        async with connect(cwd=repo) as squad:
            await server.serve(squad, DEFAULT_ADDRESS, port, announce)

    model = SlowModel(scene_script.answer)
    with suppress(KeyboardInterrupt), stage.private_stack(model, **scenes.SETTINGS) as folder:
        asyncio.run(serve(folder))
    return Exit.OK
