"""Where traces hook into a turn, so that the turn's code need not import OpenTelemetry."""

from collections.abc import Awaitable, Iterable
from typing import Protocol, TypeVar

from squad_workers.agent.model import Model
from squad_workers.agent.toolbox import Granted, Toolbox


class CheckOutcome(Protocol):
    @property
    def problem(self) -> str | None: ...
    @property
    def exit_status(self) -> int | None: ...
    @property
    def output(self) -> str: ...


Outcome = TypeVar("Outcome", bound=CheckOutcome)


class Observer:
    """This one observes nothing."""

    def model(self, model: Model, name: str) -> Model:
        return model

    def toolbox(self, granted: Iterable[Granted]) -> Toolbox:
        return Toolbox(granted)

    async def check(self, command: str, running: Awaitable[Outcome]) -> Outcome:
        return await running
