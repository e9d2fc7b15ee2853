"""Background LLM subagents on a Celery fleet.

The public API is the names below, `squad.events` and `squad.testing`. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from squad.core.errors import (
    ConflictError,
    InvalidInputError,
    NoRouteError,
    NotFoundError,
    SettingsError,
    SquadError,
    StoreError,
    StoreUnavailableError,
)
from squad.core.tool_decorator import tool
from squad.core.version import __version__ as __version__

if TYPE_CHECKING:
    from squad.catalog import Preset, Skill
    from squad.client.async_client import AsyncSquad, AsyncSteer, AsyncSubagent
    from squad.client.batch_reports import AsyncReports, Reports
    from squad.client.outside_tools import AsyncTools
    from squad.client.sync_client import Squad, Steer, Subagent, Tools
    from squad.core.asks import Ask
    from squad.core.queries import SessionPage, Spending
    from squad.core.reports import Attempt, Budget, Check, Report, Usage
    from squad.events import Event
    from squad.store.fleet import WorkerInfo

__all__ = [
    "Ask",
    "AsyncReports",
    "AsyncSquad",
    "AsyncSteer",
    "AsyncSubagent",
    "AsyncTools",
    "Attempt",
    "Budget",
    "Check",
    "ConflictError",
    "Event",
    "InvalidInputError",
    "NoRouteError",
    "NotFoundError",
    "Preset",
    "Report",
    "Reports",
    "SessionPage",
    "SettingsError",
    "Skill",
    "Spending",
    "Squad",
    "SquadError",
    "Steer",
    "StoreError",
    "StoreUnavailableError",
    "Subagent",
    "Tools",
    "Usage",
    "WorkerInfo",
    "tool",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Loaded on first use, so that the small helper processes in this package start quickly.
        if name in __all__:
            for module in ("core.reports", "events", "catalog", "client.async_client", "client.sync_client"):
                if found := getattr(import_module(f"squad.{module}"), name, None):
                    return found
        raise AttributeError(f"module 'squad' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
