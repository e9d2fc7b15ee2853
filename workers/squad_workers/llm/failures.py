"""A provider's failure, as plain values, turned into a `ModelError`."""

import email.utils
import json
import math
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC

from squad.config.routes import PROVIDERS
from squad_workers.agent.model import Failure, ModelError
from squad_workers.llm.endpoint import Endpoint

_LONGEST_CAUSE = 500
_SHORTEST_REAL_KEY = 8

_OVERFLOW = re.compile(
    r"context[_ ]?(length|window)[_ ]?exceeded|maximum context length|(prompt|input) is too long|request_too_large"
    r"|exceed\w* (\w+ ){0,4}context (length|window|size|limit)|exceeds the maximum number of tokens"
    r"|maximum prompt length|reduce the length of the messages|longer than the (model's context|maximum model) length"
    r"|input tokens exceed the configured limit",
    re.IGNORECASE,
)
# Not "exceeded your current quota", which Gemini also says of a limit per minute.
_OUT_OF_CREDIT = re.compile(
    r"insufficient[_ ](quota|credits?|balance|funds)|credit balance|credits are depleted|out of credits"
    r"|billing_hard_limit|spend(ing)? (limit|cap)|\blimit: 0\b",
    re.IGNORECASE,
)
_RETRY_DELAY_IN_BODY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=[?&]key=)[^&\s'\"]+")


def model_error(
    endpoint: Endpoint,
    body: str,
    *,
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
    failure: Failure | None = None,
) -> ModelError:
    """`status` and `headers` are the provider's own, if it answered. `failure` overrides what they suggest."""
    failure = failure or classify(status, body)
    outcome = f"answered {status}" if status else "failed"
    message = f"{endpoint.name} {outcome}: {_one_line(scrub(_cause(body), endpoint.secrets))}"
    if status == 401 and endpoint.provider in PROVIDERS:
        message += f" (check {PROVIDERS[endpoint.provider].keys[0]})"
    return ModelError(message, failure, status=status, retry_after=retry_after(headers or {}, body))


def classify(status: int | None, body: str) -> Failure:
    if status == 429:
        return Failure.REFUSED if _OUT_OF_CREDIT.search(body) else Failure.RATE_LIMITED
    if status == 413 or _OVERFLOW.search(body):
        return Failure.OVERFLOW
    if status is None or status in (408, 409, 425, 499) or (status >= 500 and status != 501):
        return Failure.TRANSIENT
    return Failure.REFUSED


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """How many seconds the provider asked us to wait. Gemini says it in the body."""
    value = next((value for name, value in headers.items() if name.lower() == "retry-after"), None)
    if value is None:
        return float(match[1]) if (match := _RETRY_DELAY_IN_BODY.search(body)) else None
    with suppress(ValueError):
        return max(float(value), 0.0) if math.isfinite(float(value)) else None
    with suppress(ValueError, OverflowError):
        date = email.utils.parsedate_to_datetime(value)
        return max(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time(), 0.0)
    return None


def scrub(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        # A stand-in key such as "x" is hidden only where it is a whole word.
        pattern = re.escape(secret) if len(secret) >= _SHORTEST_REAL_KEY else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "[key]", text)
    return _CREDENTIALS_IN_URL.sub("[key]", text)


def _cause(body: str) -> str:
    """The sentence inside a JSON error, with the vendor's own words where a gateway passes them on."""
    try:
        parsed = json.loads(body)
        error = parsed.get("error", parsed)
        if isinstance(error, str):
            return error
        return f"{error['message']} {(error.get('metadata') or {}).get('raw', '')}"
    except (ValueError, AttributeError, KeyError, TypeError):
        return body


def _one_line(text: str) -> str:
    line = " ".join("".join(each if each.isprintable() else " " for each in text[: 8 * _LONGEST_CAUSE]).split())
    return line[:_LONGEST_CAUSE] + "..." if len(line) > _LONGEST_CAUSE else line or "no reason given"
