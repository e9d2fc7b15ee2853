"""An item that fails can get a new session on another model, whose key is made from the id of the failed one."""

from dataclasses import dataclass, field
from typing import Any

from squad.core.errors import InvalidInputError
from squad.core.options import Options
from squad.core.output_types import typed
from squad.core.reports import Report, Usage
from squad.store.batches import begun_with
from squad.store.connection import Connection
from squad.store.sessions import Retry


@dataclass
class Entry:
    """An item on its way through a batch."""

    index: int
    task: str
    options: Options
    retried_on: str | None = None
    """The `retry_model` that its latest session was started with."""
    spent: Usage = field(default_factory=Usage)
    """By its sessions before the latest."""

    def move_on(self, failed: Report, model: str) -> None:
        self.retried_on, self.spent = model, self.spent + failed.total_usage

    async def latest(self, report: Report, connection: Connection, output: Any) -> Report:
        """Follows what earlier runs did after `report`, so that an item that another model passed stays passed."""
        while report.settled and typed(report, output).status != "completed":
            if not (found := await begun_with(connection, key_after(report, "")["key"])):
                break
            self.move_on(report, found[1])
            report = found[0]
        return report

    def deserves(self, model: str | None, report: Report) -> bool:
        """Another model is no cure for a spent budget."""
        return model not in (None, self.retried_on) and report.status == "failed" and report.finish_reason != "budget"


def has_broken_check(report: Report) -> bool:
    """It could not start, which is likely a typo. So another model is paid only if the user runs the batch again."""
    return report.check is not None and not report.check.could_start


def key_after(failed: Report, model: str) -> Retry:
    return Retry(key=f"\nafter {failed.id}", fingerprint=model)


def check_retryable(protect: tuple[str, ...], *, is_isolated: bool) -> None:
    if protect and not is_isolated:
        raise InvalidInputError(
            "A retry_model would take protected files as the failed session left them. Add isolation='worktree'."
        )
