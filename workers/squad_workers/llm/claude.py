"""What each family of Claude models takes, by LiteLLM's model list. One too new for the list counts as the newest."""

import re
from collections.abc import Mapping
from typing import Any

from squad_workers.llm.facts import model_map

_NEWEST = {
    "max_output_tokens": 128_000,
    "supports_adaptive_thinking": True,
    "supports_max_reasoning_effort": True,
    "supports_sampling_params": False,
    "supports_xhigh_reasoning_effort": True,
    "thinking_always_on": True,
}
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")
_FIRST_LISTED, _FIRST_TO_SIGN_THE_PREFIX = (4, 5), (5, 1)
_UNKNOWN_OUTPUT = 8192
_LEAST_BUDGET = 1024
_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 4096, "high": 16_000, "xhigh": 24_000, "max": 32_000}


def signs_the_prefix(model_id: str) -> bool:
    """Whether a thinking block is refused once the system prompt, the tools or an earlier message has changed."""
    return "claude" in model_id.lower() and _version(model_id) >= _FIRST_TO_SIGN_THE_PREFIX


class Claude:
    """A model on Anthropic's protocol, which other servers speak too."""

    def __init__(self, model_id: str) -> None:
        is_recent = "claude" in model_id.lower() and _version(model_id) >= _FIRST_LISTED
        self._entry: Mapping[str, Any] = model_map().get(model_id) or (_NEWEST if is_recent else {})
        self.max_output: int = self._entry.get("max_output_tokens") or _UNKNOWN_OUTPUT
        self.takes_sampling = bool(self._entry.get("supports_sampling_params", True))

    def thinking(self, effort: str | None, max_tokens: int) -> dict[str, Any]:
        """The parameters for an effort, or for the nearest one that the model has."""
        has = self._entry.get
        if effort in (None, "default"):
            return {}
        if effort == "none":
            if has("supports_between_tools_thinking"):
                return {"thinking": {"type": "between_tools"}}
            if not has("thinking_always_on"):
                return {"thinking": {"type": "disabled"}} if has("thinking_on_by_default") else {}
        if has("supports_adaptive_thinking"):
            if effort in ("xhigh", "max") and not has(f"supports_{effort}_reasoning_effort"):
                effort = "high"
            level = "low" if effort in ("none", "minimal") else effort
            return {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}
        # Thinking counts against the output limit, and must leave room for the answer.
        budget = min(_BUDGETS[effort], max_tokens // 2)
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _LEAST_BUDGET else {}


def _version(model_id: str) -> tuple[int, int]:
    match = _VERSION.search(model_id.lower())
    return (int(match[1]), int(match[2] or 0)) if match else _FIRST_TO_SIGN_THE_PREFIX
