"""What really happened, dug out of the exceptions that LiteLLM raises."""

import re
from collections.abc import Iterator
from typing import Any

from squad_workers.agent.model import Failure, ModelError
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.failures import classify, model_error

_CLASS_NAMES = re.compile(r"litellm\.\w+: |\w+Exception - ")
_UNREADABLE_REPLY = 422
"""The status that LiteLLM makes up for a successful response that it cannot parse."""
_UNREADABLE_CHUNK = "Got unexpected response from"
"""Its words for a piece of a stream that it cannot parse. The status that it makes up there is 400."""


def translate(error: Exception, endpoint: Endpoint) -> ModelError:
    """LiteLLM invents a status for a broken connection and rewrites real ones, so look for the response itself."""
    chain = list(_chain(error))
    if (response := _error_response(chain)) is not None:
        body = _body(response) or _describe(error)
        return model_error(endpoint, body, status=response.status_code, headers=response.headers)
    if broken := [each for each in chain if type(each).__module__.startswith("aiohttp")]:
        return model_error(endpoint, str(broken[0]) or type(broken[0]).__name__)
    if any(isinstance(each, ImportError) for each in chain):
        return model_error(endpoint, _describe(error), failure=Failure.REFUSED)
    # An error inside a 200 reply, or one that LiteLLM found before it sent anything.
    statuses = [getattr(each, "status_code", None) for each in chain]
    is_unreadable = _UNREADABLE_REPLY in statuses or _UNREADABLE_CHUNK in _describe(error)
    guess = classify(None if is_unreadable else statuses[0], _describe(error))
    return model_error(endpoint, _describe(error), failure=guess)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _error_response(chain: list[BaseException]) -> Any:
    for error in reversed(chain):
        is_real = type(error).__name__.endswith("HTTPStatusError") or type(error).__module__.startswith("openai")
        if is_real and (response := getattr(error, "response", None)) is not None:
            return response
    return None


def _body(response: Any) -> str:
    try:
        return str(response.text)
    except RuntimeError:  # A streamed response that was never read.
        return ""


def _describe(error: Exception) -> str:
    message = str(getattr(error, "message", error)).partition("\nTraceback")[0]
    return _CLASS_NAMES.sub("", message) or type(error).__name__
