from collections import Counter

import click

from squad.cli import flags, phrases
from squad.cli.connect import connect
from squad.cli.output import Exit, one_line, say, show, show_json
from squad.monitoring.doctor import examine


@click.command()
@flags.together(flags.project, flags.as_json, flags.asynchronous)
async def doctor(cwd: str | None, no_project_files: bool, as_json: bool) -> Exit:
    """Check Redis, the workers, the models and the presets. Exit 1 on a problem."""
    async with connect(cwd=cwd, no_project_files=no_project_files) as squad:
        findings = examine(await squad.diagnostics())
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
