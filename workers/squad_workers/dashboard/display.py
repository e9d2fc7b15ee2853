"""Makes Celery's tasks read as turns."""

import re
from pathlib import Path
from typing import Any

from tornado.template import DictLoader

from squad.store.broker import TASK_NAME


def retold(event: dict[str, Any]) -> dict[str, Any]:
    match event:
        # Celery uses a task's shadow name only once a worker has it.
        case {"type": "task-sent", "name": name, "kwargs": str(kwargs)} if name == TASK_NAME:
            return event | {"name": f"squad.{kwargs.partition('preset=')[2]}"}
        case {"type": "task-succeeded", "result": "'cancelled'"}:
            return event | {"type": "task-revoked", "result": "cancelled"}
        case {"type": "task-succeeded", "result": str(result)}:
            return event | {"result": result.strip("'")}
        case {"type": "task-failed", "exception": str(error)} if reason := re.match(r"TurnFailedError\('(\w+)", error):
            return event | {"result": reason[1], "traceback": None}
    return event


def templates(folder: str) -> DictLoader:
    """Flower offers Revoke only for a task that a worker holds, and squad's workers hold none that they do not run."""
    held, queued = 'task.state == "RECEIVED"', 'task.state in ("PENDING", "RECEIVED")'
    pages = Path(folder).glob("*.html")
    return DictLoader({page.name: page.read_text(encoding="utf-8").replace(held, queued) for page in pages})
