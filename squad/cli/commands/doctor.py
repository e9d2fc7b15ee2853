import uuid
from collections import Counter

import click

from squad.cli import flags, phrases
from squad.cli.connect import connect
from squad.cli.output import Exit, one_line, say, show, show_json
from squad.monitoring.doctor import examine
from squad.monitoring.live_checks import try_models


@click.command()
@click.option("--live", is_flag=True, help="Also call a cheap model on each route, which may cost a cent or so.")
@click.option("--model", "models", multiple=True, metavar="PROVIDER/ID", help="With --live, call this one. Repeatable.")
@flags.together(flags.project, flags.as_json, flags.asynchronous)
async def doctor(cwd: str | None, no_project_files: bool, as_json: bool, live: bool, models: tuple[str, ...]) -> Exit:
    """Check Redis, the workers, the models and the presets. Exit 1 on a problem."""
    if models and not live:
        raise click.UsageError("--model needs --live.")
    async with connect(cwd=cwd, no_project_files=no_project_files) as squad:
        facts = await squad.diagnostics()
    findings = examine(facts)
    if live:
        # The project's own files would only make the calls dearer.
        async with connect(cwd=cwd, no_project_files=True, conversation=f"doctor-{uuid.uuid4().hex}") as squad:
            findings += [("live", finding) for finding in await try_models(squad, facts, models)]
    totals = Counter(finding.status for _, finding in findings)
    if as_json:
        listed = [{"check": check, **finding._asdict()} for check, finding in findings]
        show_json({"healthy": not totals["problem"], "findings": listed})
    else:
        # Not aligned by `columns`, which would clip a remedy to the terminal.
        for check, finding in findings:
            show(f"{finding.status:9}{check:13}{one_line(finding.text)}")
            if finding.remedy:
                show(f"{'':22}{one_line(finding.remedy)}")
        say(f"{phrases.count(totals['problem'], 'problem')}, {phrases.count(totals['warning'], 'warning')}.")
    return Exit.FAILED if totals["problem"] else Exit.OK
