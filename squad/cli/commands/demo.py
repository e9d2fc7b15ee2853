import asyncio
import sys
from pathlib import Path

import click

from squad.cli.connect import connect
from squad.cli.follow import conclude
from squad.cli.launch import run_to_the_end
from squad.cli.output import Exit, say, show
from squad.core.reports import Report

_PAUSE_SECONDS = 0.4


@click.command()
def demo() -> Exit:
    """Watch four agents fix a sample repo. Needs no key."""
    # Here, because `squad --help` loads this module, and the model's server is slow to import.
    from squad.demo import sample, script, stage

    say("Only the model is scripted. Redis, Celery, the tools and the files are real.")
    # A script answers faster than anyone can watch.
    with stage.private_stack(script.paced(_PAUSE_SECONDS if sys.stderr.isatty() else 0)) as folder:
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
