"""Adds a session's effort and model options to its requests."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from squad_workers.agent.model import Failure, Model, ModelError, Reply, Request
from squad_workers.llm.failures import UnavailableError

Efforts = dict[tuple[str | None, ...], str | None]
"""For one model: what it took instead, by the effort and the names of the options that it refused together."""

_NEAREST = {"max": "high", "xhigh": "high", "minimal": "low", "none": "low"}
_ABOUT_EFFORT = re.compile(
    r"(reasoning|thinking|output_config)[_. ]?(effort|level)|effort\W{0,3} ?(is |parameter|level|=)"
    r"|not support\w* \W?(thinking|reasoning)|(thinking|reasoning)\W? is not (supported|enabled)"
    r"|when thinking is enabled|reasoning is mandatory",
    re.IGNORECASE,
)


@dataclass
class Tuned:
    """No list says what every server takes, so an effort that is refused gives way to the nearest, and then to none."""

    model: Model
    effort: str | None
    options: Mapping[str, Any]
    learned: Efforts
    announce: Callable[[str, str], Awaitable[None]]

    async def complete(self, request: Request) -> Reply:
        # A request without tools is for a summary, which has an output limit of its own and needs no deep thought.
        if not request.tools or not (self.effort or self.options):
            return await self.model.complete(request)
        options = dict(self.options)
        request = replace(request, max_tokens=options.pop("max_tokens", request.max_tokens), model_options=options)
        wanted = (self.effort, *options)
        effort = first = self.learned.get(wanted, None if self.effort == "default" else self.effort)
        while True:
            try:
                reply = await self.model.complete(replace(request, effort=effort))
            except ModelError as error:
                if effort is None or not _is_about_effort(error):
                    raise
                refused, effort = effort, _NEAREST.get(effort)
                await self.announce("effort", f"Going on with effort {effort or 'unset'}, not {refused}. {error}")
            else:
                if effort != first:
                    self.learned[wanted] = effort
                return reply


def _is_about_effort(error: ModelError) -> bool:
    is_bad_request = error.failure is Failure.REFUSED and not isinstance(error, UnavailableError)
    return is_bad_request and bool(_ABOUT_EFFORT.search(str(error)))
