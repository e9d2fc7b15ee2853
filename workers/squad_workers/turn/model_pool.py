"""The models that this worker has opened, with the operator's facts and limits for each."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache

from squad.config.worker_settings import WorkerSettings
from squad.store.admission import Pace
from squad_workers import llm
from squad_workers.agent.attachments import Sight
from squad_workers.agent.model import Model
from squad_workers.llm.quirks import Accommodating
from squad_workers.llm.stated_limits import OLLAMA_WINDOW, StatingLimits
from squad_workers.llm.tuning import Efforts
from squad_workers.turn.admission_gate import paces_for

_MILLION = 1_000_000


class Opened(NamedTuple):
    model: Model
    facts: llm.Facts
    paces: list[Pace]
    efforts: Efforts


class Models:
    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings
        self._opened: LRUCache[str, Opened] = LRUCache(256)
        self._opening = asyncio.Lock()

    async def open(self, name: str) -> Opened:
        if name in self._opened:
            return self._opened[name]
        async with self._opening:
            if name not in self._opened:
                self._opened[name] = await asyncio.to_thread(self._open, name)
            return self._opened[name]

    def _open(self, name: str) -> Opened:
        facts, own_prices = llm.model_facts(name), None
        if given := self._settings.model_facts.get(name):
            if given.input_price is not None and given.output_price is not None:
                prices = given.input_price / _MILLION, given.output_price / _MILLION
                facts = own_prices = llm.Facts(facts.window, facts.max_output, *prices, sight=facts.sight)
            facts = replace(facts, window=given.window or facts.window, max_output=given.max_output or facts.max_output)
            if given.vision is not None:
                facts = replace(facts, sight=Sight(given.vision, given.vision and not name.startswith("ollama")))
        timeout, force_litellm = self._settings.model_timeout_seconds, self._settings.force_litellm
        model = llm.open_model(name, timeout=timeout, facts=own_prices, force_litellm=force_litellm)
        ollama_window = None
        if name.startswith("ollama"):
            ollama_window = facts.window or OLLAMA_WINDOW
            facts = replace(facts, window=ollama_window)
        model = StatingLimits(Accommodating(model), given.max_output if given else None, ollama_window)
        return Opened(model, facts, paces_for(name, self._settings.rate_limits), {})
