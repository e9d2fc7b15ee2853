"""Models behind real providers. Importing this does not import LiteLLM."""

from squad_workers.llm.facts import Facts, model_facts
from squad_workers.llm.provider import is_likely_needed, open_model
from squad_workers.llm.wires.via_litellm.preload import preload

__all__ = ["Facts", "is_likely_needed", "model_facts", "open_model", "preload"]
