"""Models behind real providers. Importing this does not import LiteLLM."""

from squad_workers.llm.facts import Facts, model_facts
from squad_workers.llm.litellm_model import open_model
from squad_workers.llm.loading import preload

__all__ = ["Facts", "model_facts", "open_model", "preload"]
