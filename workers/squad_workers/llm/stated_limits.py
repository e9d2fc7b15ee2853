"""Tells a server the limits that it would otherwise choose itself, and often too low."""

from dataclasses import dataclass, replace

from squad_workers.agent.model import Model, Reply, Request

OLLAMA_WINDOW = 32_768
"""Most models with tools hold this much, and a small one still fits a laptop's memory with it."""


@dataclass
class StatingLimits:
    model: Model
    max_output: int | None
    ollama_window: int | None
    """The same in every request, summaries too, since Ollama loads the model again when it changes."""

    async def complete(self, request: Request) -> Reply:
        if self.max_output:
            most = min(request.max_tokens or self.max_output, self.max_output)
            request = replace(request, max_tokens=request.fit_output(most))
        if self.ollama_window:
            request = replace(request, model_options={"num_ctx": self.ollama_window, **request.model_options})
        return await self.model.complete(request)
