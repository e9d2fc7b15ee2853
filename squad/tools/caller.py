"""Who calls a delegation, skill or handoff tool: a producer, or an agent on a worker."""

from typing import Any, NamedTuple, Protocol

from squad.catalog import Catalog
from squad.core.options import Options
from squad.core.reports import Report
from squad.store.conversations import Terms
from squad.store.store import Store
from squad.store.turns import Actor


class Started(NamedTuple):
    report: Report
    tools: tuple[str, ...]


class Caller(Protocol):
    @property
    def terms(self) -> Terms: ...

    @property
    def actor(self) -> Actor | None:
        """None for a producer."""

    def sees_whole(self, result: dict[str, Any]) -> bool:
        """Whether a tool's result reaches its model uncut."""

    async def store(self) -> Store: ...

    async def catalog(self) -> Catalog: ...

    async def start(self, task: str, options: Options) -> Started: ...

    async def apply(self, session: str) -> list[str]: ...

    async def message(self, session: str, text: str, *, notify: bool | None, conversation: str | None) -> Report: ...
