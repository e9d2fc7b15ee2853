"""Tells a model from a name without a provider, such as `gpt-5` or `Claude Sonnet 4.6 (copilot)`."""

import re

_FAMILIES = {
    "anthropic": r"claude-((opus|sonnet|haiku)-\d[\w.-]*|\d[\d.-]*-(opus|sonnet|haiku)(-\w+)?)",
    "openai": r"(gpt-\d|o\d\b)[\w.-]*",
    "google": r"gemini-\d[\d.]*-\w[\w.-]*",
    "x-ai": r"grok-(code-fast-)?\d[\w.-]*",
}


def identify(name: str) -> tuple[str, str] | None:
    """Its vendor, as the gateways call it, and its id. None unless the name plainly tells both."""
    model = "-".join(re.sub(r"\([^()]*\)", " ", name).lower().split())
    model = re.sub(r"^(?=(opus|sonnet|haiku)-\d)", "claude-", model)
    # Since version 4, the number comes last in Anthropic's ids.
    model = re.sub(r"^claude-([4-9](?:[.-]\d)?)-(opus|sonnet|haiku)", r"claude-\2-\1", model)
    if model.startswith("gemini-") and "(preview)" in name.lower():
        model += "-preview"
    return next(((vendor, model) for vendor, ids in _FAMILIES.items() if re.fullmatch(ids, model, re.ASCII)), None)
