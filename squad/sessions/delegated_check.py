"""The terms on which a model may give a subagent a check. It is a command that the model wrote."""

from squad.catalog import Preset
from squad.catalog.tool_aliases import tools_named
from squad.core import tool_names
from squad.core.errors import InvalidInputError
from squad.core.options import RunOptions


def on_terms(run: RunOptions, preset: Preset, parent: RunOptions | None, *, same_directory: bool) -> RunOptions:
    """Refuses a check that `run_command` could not be. The model can only add to what is protected."""
    if set(tool_names.RUN).isdisjoint(preset.tools):
        raise InvalidInputError(
            f"A check is a command, and the preset {preset.name!r} may not run commands. "
            "Choose one that may, such as anvil, or leave the check out."
        )
    if any(tools_named(name, tool_names.RUN) for name in run.approve):
        raise InvalidInputError(
            "This subagent's commands each need a person's approval, so you cannot give it a check. "
            "Leave the check out, and name the command in the task."
        )
    # The parent's own check would fail on those files later, when it is harder to mend. Globs are relative.
    parents = parent.protect if parent and same_directory else ()
    return run.model_copy(update={"protect": tuple(dict.fromkeys((*parents, *preset.protect, *run.protect)))})
