"""What the tools must know of a parent that runs outside squad. None of it is an argument: a model may not say."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from squad.core.scheduling import Priority


@dataclass(frozen=True)
class OutsideParent:
    asks: bool = False
    """Whether a person will answer the subagents that it starts."""
    sees_whole: Callable[[dict[str, Any]], bool] = lambda result: True
    """Whether its host passes a result on without cutting it."""
    patience: float | None = None
    """How many seconds it can wait for the local worker to start. After that its work is queued all the same."""
    priority: Priority = "normal"
    """That of the subagents that it starts."""
