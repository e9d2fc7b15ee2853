"""A user's module. It runs in the worker's directory, where it leaves its traces."""

import asyncio
import ctypes
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

import squad


class Line(BaseModel):
    item: str
    count: int = 1


@squad.tool
def order(lines: list[Line], json: Annotated[int, Field(description="Table", gt=0)], note: str | None = None) -> dict:
    """Place an order."""
    print("not part of the result")
    return {"lines": lines, "table": json, "note": note}


@squad.tool(safe_to_repeat=True)
async def variable(name: str) -> str:
    await asyncio.sleep(0)
    return os.environ.get(name, "unset")


@squad.tool
def plain_variable(name: str) -> str:
    return os.environ.get(name, "unset")


@squad.tool(timeout=4)
def misbehave(how: str) -> object:
    return {
        "raise": lambda: 1 / 0,
        "exit": lambda: sys.exit(3),
        "vanish": lambda: os._exit(7),
        "segfault": lambda: ctypes.string_at(0),
        "spin": lambda: sum(itertools.repeat(1)),
        "input": input,
        "junk": object,
        "flood": lambda: "x" * 20_000_000,
        "surrogate": lambda: "a\ud800",
    }[how]()


def _hang_the_first_time(name):
    with Path(f"{name}.ran").open("a") as effects:
        effects.write("ran\n")
    if Path(f"{name}.ran").read_text() == "ran\n":
        Path(f"{name}.pids").write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '300']).pid}")
        time.sleep(300)
    return "again"


@squad.tool
def charge() -> str:
    return _hang_the_first_time("charge")


@squad.tool(safe_to_repeat=True)
def look_up() -> str:
    return _hang_the_first_time("look_up")
