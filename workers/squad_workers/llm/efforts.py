"""The efforts that OpenAI's and Gemini's models take, by LiteLLM's map."""

from squad_workers.llm.facts import map_entry

_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_USUAL = ("low", "medium", "high")
_OF_THE_NEWEST = {"openai": (*_USUAL, "xhigh", "max"), "gemini": _USUAL}


def nearest_effort(name: str, effort: str | None) -> str | None:
    """None for a model that does not reason. One that the map lacks counts as the newest."""
    entry = map_entry(name)
    if effort not in _LEVELS or (entry and not entry.get("supports_reasoning")):
        return None
    listed = [level for level in _LEVELS if entry.get(f"supports_{level}_reasoning_effort", level in _USUAL)]
    taken = entry.get("reasoning_effort_levels", listed) if entry else _OF_THE_NEWEST[name.partition("/")[0]]
    wanted, middle = _LEVELS.index(effort), _LEVELS.index("medium")
    return _LEVELS[min(map(_LEVELS.index, taken), key=lambda each: (abs(each - wanted), abs(each - middle)))]
