"""Background LLM subagents on a Celery fleet.

The public API is the names below, `squad.events` and `squad.testing`. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from squad.errors import (
    ConflictError,
    InvalidInputError,
    NoRouteError,
    NotFoundError,
    SettingsError,
    SquadError,
    StoreError,
    StoreUnavailableError,
)
from squad.function_tools import tool

if TYPE_CHECKING:
    from squad.async_client import AsyncSquad, AsyncSteer, AsyncSubagent
    from squad.catalog import Preset, Skill
    from squad.client import Squad, Steer, Subagent, Tools
    from squad.events import Event
    from squad.models import Budget, Report, Usage
    from squad.tools.outside import AsyncTools

__version__ = "0.1.0"

__all__ = [
    "AsyncSquad",
    "AsyncSteer",
    "AsyncSubagent",
    "AsyncTools",
    "Budget",
    "ConflictError",
    "Event",
    "InvalidInputError",
    "NoRouteError",
    "NotFoundError",
    "Preset",
    "Report",
    "SettingsError",
    "Skill",
    "Squad",
    "SquadError",
    "Steer",
    "StoreError",
    "StoreUnavailableError",
    "Subagent",
    "Tools",
    "Usage",
    "tool",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Loaded on first use, so that the small helper processes in this package start quickly.
        if name in __all__:
            for module in ("models", "events", "catalog", "async_client", "client"):
                if found := getattr(import_module(f"squad.{module}"), name, None):
                    return found
        raise AttributeError(f"module 'squad' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
