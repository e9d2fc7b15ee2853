"""A typed review of every Python file in the current git repository, under one budget.

python review_repo.py --max-cost 5

Run it again after a crash, or with a larger budget: it reviews only the files that are unfinished or have changed.
"""

import argparse
import hashlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from squad import Budget, Squad


class Finding(BaseModel):
    line: int = Field(ge=1)
    severity: Literal["high", "medium", "low"]
    problem: str


class Review(BaseModel):
    findings: list[Finding]


def tasks() -> Iterator[dict[str, Any]]:
    tracked = subprocess.check_output(["git", "ls-files", "-z", "*.py"], text=True).split("\0")
    for path in filter(Path.is_file, map(Path, tracked)):
        # Items are matched by content, so the hash makes an edited file a new item.
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        yield {"task": f"Read this file and list its bugs: {path}", "metadata": {"path": str(path), "sha256": digest}}


def main(key: str, max_cost: float) -> int:
    unfinished = 0
    with Squad() as squad:
        for report in squad.map(tasks(), output=Review, key=key, budget=Budget(usd=max_cost), concurrency=8):
            path = report.metadata["path"]
            if report.output is None:
                unfinished += 1
                print(f"{path}: not reviewed: {report.error}", file=sys.stderr)
                continue
            for finding in report.output.findings:
                print(f"{path}:{finding.line}: {finding.severity}: {finding.problem}")
    return 1 if unfinished else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    repo = hashlib.sha256(bytes(Path.cwd())).hexdigest()[:12]
    parser.add_argument("--key", default=f"review-{repo}", help="a new key starts afresh")
    parser.add_argument("--max-cost", type=float, default=5, help="US dollars, over all runs with this key")
    sys.exit(main(**vars(parser.parse_args())))
