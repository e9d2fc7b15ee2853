"""What is decided about a session when it starts, and never changes."""

from typing import Any

from pydantic import model_validator

from squad.core.options import RunOptions
from squad.core.reports import Record


class Lineage(Record):
    """The choices that hold for a session and all its descendants."""

    pinned_model: str | None = None
    default_provider: str = "cline"
    default_model: str | None = None
    default_preset: str = "phantom"
    model_aliases: dict[str, str] = {}
    project_files: bool = True
    local: bool = False
    """Sessions stay on the queue of the producer's environment, whatever queue a preset names."""
    # What a preset has tightened stays so for its descendants, or delegating would loosen it.
    sandbox_required: bool = False
    network: bool = True
    given_head: tuple[str, str] | None = None
    """The commit and tree that the caller's directory was at, before any of these sessions could change it."""


class SessionSpec(Record):
    lineage: Lineage
    cwd: str
    tools: tuple[str, ...]
    worker_tools: tuple[str, ...] = ()
    run: RunOptions
    check_is_by_model: bool = False
    model_is_replaceable: bool
    other_models: tuple[str, ...] = ()
    """Tried in order if the session's model has no route."""
    # Digests of the conversation's blobs. Only a session that can delegate needs the presets.
    prompt: str
    skills: str
    presets: str | None = None
    output_schema: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Format 1 had no `run`, and kept `max_iterations` beside the other fields."""
        return fields if "run" in fields else fields | {"run": {"max_iterations": fields.get("max_iterations")}}
