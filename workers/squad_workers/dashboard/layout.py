"""Edits the installed Flower's templates as they load: squad's parts go in, and controls that cannot work come out."""

import re
from pathlib import Path

from tornado.template import DictLoader

_MORE_FILTERS = "".join(
    f'<button class="task-state-filter" type="button" data-task-state="{state}" aria-pressed="false">{title}</button>'
    for state, title in (("PENDING", "Queued"), ("WAITING", "Waiting"), ("REVOKED", "Cancelled"))
)


def _cut(tag: str, mark: str) -> tuple[str, str]:
    """The innermost element with that tag around the mark."""
    return rf"<{tag}\b(?:(?!<{tag}\b).)*?{mark}.*?</{tag}>", ""


def _after(pattern: str, addition: str) -> tuple[str, str]:
    return pattern, rf"\g<0>{addition}"


EDITS = {
    "base.html": [
        _after(r"<main [^>]*>", '{% include "notice.html" %}'),
        (r"(?=</head>)", """<link rel="stylesheet" href="{{ reverse_url('main') }}squad/additions.css">"""),
        (r"(?=</body>)", """<script src="{{ reverse_url('main') }}squad/additions.js"></script>"""),
    ],
    "tasks.html": [_after(r'data-task-state="RETRY".*?</button>', _MORE_FILTERS)],
    "task.html": [
        # Flower offers Revoke only for a task that a worker holds, and squad's workers hold none that they do not run.
        (r'task.state == "RECEIVED" or task.state == "RETRY"', "task.is_open"),
        (r"getattr\(task, 'result', ''\)", "task.result or ''"),
        _after(r'<dl class="detail-list">', '{% include "turn.html" %}'),
        _after(r"if name not in \[", "'session', 'label', 'lead', 'lead_session', 'root', 'root_id', 'children', "),
    ],
    "worker.html": [
        _after(r'<h1 id="workername">.*?</h1>', '<p id="worker-status" class="page-description">{{ status }}</p>'),
        _cut("li", 'id="worker-pool-restart"'),
        _cut("section", "worker-controls-panel"),
        _cut("li", 'id="worker-tab-limits"'),
        (r'<div class="tab-pane fade" id="tab-limits".*?end limits tab -->', ""),
        # The page refreshes itself.
        _cut("li", 'id="worker-refresh"'),
        _cut("li", 'id="worker-refresh-all"'),
        # Nothing is scheduled or reserved on a worker, and the store does the revoking.
        *(_cut("table", f"{kind} tasks</caption>") for kind in ("Scheduled", "Reserved", "Revoked")),
    ],
}


def loader(flowers_folder: str) -> DictLoader:
    files = [*Path(flowers_folder).glob("*.html"), *Path(__file__).with_name("templates").glob("*.html")]
    pages = {file.name: file.read_text(encoding="utf-8") for file in files}
    for name, edits in EDITS.items():
        for pattern, replacement in edits:
            pages[name] = re.sub(pattern, replacement, pages[name], count=1, flags=re.DOTALL)
    return DictLoader(pages)
