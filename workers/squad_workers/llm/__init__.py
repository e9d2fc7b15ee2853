"""Models behind real providers. Importing this does not import LiteLLM."""

from squad_workers.llm.facts import Facts, model_facts
from squad_workers.llm.loading import is_likely_needed, preload
from squad_workers.llm.provider import open_model

__all__ = ["Facts", "is_likely_needed", "model_facts", "open_model", "preload"]
