"""A model's window and prices, from the map that ships inside LiteLLM."""

import functools
import importlib.util
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from squad.config.routes import vendor_name
from squad_workers.agent.attachments import Sight

_PRICES = {
    "input_price": "input_cost_per_token",
    "output_price": "output_cost_per_token",
    "cache_read_price": "cache_read_input_token_cost",
    "cache_write_price": "cache_creation_input_token_cost",
}
_TIER = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")


@dataclass(frozen=True)
class Facts:
    """Sizes in tokens and prices in dollars per token. None is unknown."""

    window: int | None = None
    max_output: int | None = None
    input_price: float | None = None
    output_price: float | None = None
    cache_read_price: float | None = None
    cache_write_price: float | None = None
    tiers: tuple[tuple[int, "Facts"], ...] = ()
    """The prices of a whole call whose prompt is longer than so many tokens, in rising order."""
    sight: Sight = Sight()
    """An unknown model is tried, and its provider says if it cannot see."""

    @property
    def priced(self) -> bool:
        return self.input_price is not None and self.output_price is not None

    def cost(self, input_tokens: int, output_tokens: int, cache_reads: int = 0, cache_writes: int = 0) -> float | None:
        """The price of one call. `input_tokens` includes those read from and written to the cache."""
        for threshold, tier in reversed(self.tiers):
            if input_tokens > threshold:
                return tier.cost(input_tokens, output_tokens, cache_reads, cache_writes)
        if self.input_price is None or self.output_price is None:
            return None
        return (
            max(input_tokens - cache_reads - cache_writes, 0) * self.input_price
            + cache_reads * (self.input_price if self.cache_read_price is None else self.cache_read_price)
            + cache_writes * (self.input_price if self.cache_write_price is None else self.cache_write_price)
            + output_tokens * self.output_price
        )


def model_facts(name: str) -> Facts:
    """What is known about a concrete model. The first call reads a large file, unless `preload` has run."""
    if name.startswith(("ollama/", "ollama_chat/")):
        # Ollama's window is a setting of the server, whatever the model could hold.
        # Its protocol has no place for a PDF, which would be dropped in silence.
        return Facts(input_price=0.0, output_price=0.0, sight=Sight(pdfs=False))
    entry = map_entry(vendor_name(name)) or map_entry(name) or map_entry(name.removeprefix("cline/"))
    base = Facts(entry.get("max_input_tokens"), entry.get("max_output_tokens"), **_prices(entry))
    thresholds = sorted(int(match[1]) for key in entry if (match := _TIER.fullmatch(key)))
    tiers = tuple((k * 1000, replace(base, **_prices(entry, f"_above_{k}k_tokens"))) for k in thresholds)
    sight = Sight(bool(entry.get("supports_vision")), bool(entry.get("supports_pdf_input"))) if entry else Sight()
    return replace(base, tiers=tiers, sight=sight)


def lacks_reasoning(name: str) -> bool:
    """False of a model that the map does not know."""
    entry = map_entry(vendor_name(name))
    return bool(entry) and not entry.get("supports_reasoning")


@functools.cache
def model_map() -> dict[str, dict[str, Any]]:
    """Empty if a release of LiteLLM has moved the file."""
    spec = importlib.util.find_spec("litellm")
    assert spec and spec.origin, "LiteLLM is a required dependency"
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def map_entry(name: str) -> dict[str, Any]:
    """Empty for a model that the map does not know."""
    name = name.replace("openai/responses/", "openai/")
    if name in model_map():
        return model_map()[name]
    provider, _, model = name.partition("/")
    entry = model_map().get(model, {})
    return entry if entry.get("litellm_provider", "").startswith(provider) else {}


def _prices(entry: dict[str, Any], suffix: str = "") -> dict[str, Any]:
    return {field: entry[key + suffix] for field, key in _PRICES.items() if key + suffix in entry}
