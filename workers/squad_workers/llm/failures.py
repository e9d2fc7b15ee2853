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


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context[_ ]?(length|window|size)[_ ]?(has been |is )?exceeded|(prompt|input) (is )?too long|request_too_large",
    r"exceed\w* ([\w']+ ){0,4}context[_ ](length|window|size|limit)|maximum (context|prompt|input) (length|limit)",
    r"reduce the length of the messages|input tokens exceed the configured limit",  # OpenAI, Groq
    r"exceeds the maximum number of tokens|input token count.{0,40}exceeds",  # Gemini
    r"(longer|greater|larger) than the (model's |maximum )?(context|model) length|max_model_len",  # vLLM, LM Studio
    r"max_(completion_)?tokens must be at least 1, got -",  # vLLM, once the prompt has left no room
    r"exceeds the maximum allowed (input )?length",  # SGLang
    r"when context (the )?overflows|n_keep.{0,20}>= n_ctx|reached context length",  # LM Studio
    r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",  # TGI
    r"too large for model with|exceeded model token limit|prompt exceeds max length",  # Mistral, Moonshot, Z.ai
    r"range of input length should be|context window exceeds limit|too many (input )?tokens[:.]",
    r"prompt token count of \d+ exceeds|prompt tokens limit exceeded",  # Copilot, OpenRouter
)
_OVER_A_MINUTES_LIMIT = _any_of(r"request too large")
# Not "exceeded your current quota", which Gemini also says of a limit per minute.
_OUT_OF_CREDIT = _any_of(
    r"insufficient[_ ](quota|credits?|balance|funds)|credit[_ ]balance|credits are depleted|out of credits",
    r"billing_(hard_limit|error|not_active)|spend(ing)?[_ ](limit|cap)|usage_limit_(exceeded|reached)|API usage limits",
    r"\blimit: 0\b|quotaId\W+[\w-]{0,100}PerDay|free-models-per-day",
)
# OpenRouter holds credit for each request under way, and gives it back when that ends.
_CREDIT_IS_HELD = _any_of(r"in_flight_budget_exhausted|in-flight requests")
_BAD_SAMPLE = _any_of(r"tool_use_failed|output_parse_failed")
"""Groq refuses the request when it is the model's reply that it cannot parse."""

_NUMBER_IN_BODY = re.compile(r'"(?:code|status)":\s*"?([45]\d\d)\b')
_NAME_IN_BODY = re.compile(r'"(?:code|type|status)":\s*"(\w+)"')
_NAMES = {
    429: {"rate_limit_error", "rate_limit_exceeded", "too_many_requests", "RESOURCE_EXHAUSTED"},
    500: {"server_error", "api_error", "overloaded_error", "timeout_error"},
    400: {
        *("invalid_request_error", "authentication_error", "permission_error", "not_found_error", "invalid_prompt"),
        *("invalid_image", "INVALID_ARGUMENT", "FAILED_PRECONDITION", "PERMISSION_DENIED", "UNAUTHENTICATED"),
    },
}
_WAIT_IN_BODY = re.compile(r'(?:"retryDelay":\s*"|try again in )(\d+(?:\.\d+)?)(m?s)\b')
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=[?&]key=)[^&\s'\"]+")


class UnavailableError(ModelError):
    """The model is down or out of credit, so another might still answer the same request."""


def model_error(
    endpoint: Endpoint,
    body: str,
    *,
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
    failure: Failure | None = None,
) -> ModelError:
    """`status` and `headers` are the provider's own, if it answered. `failure` overrides what they suggest."""
    headers, failure = headers or {}, failure or classify(status, body)
    code = status or _status_in(body) or 0
    is_out_of_credit = failure is Failure.REFUSED and (code == 402 or _OUT_OF_CREDIT.search(body))
    if not is_out_of_credit:
        failure = _as_advised(failure, _header(headers, "x-should-retry"))
    is_down = failure is Failure.REFUSED and (code == 429 or code >= 500)
    outcome = f"answered {status}" if status else "failed"
    message = f"{endpoint.name} {outcome}: {_one_line(scrub(_cause(body), endpoint.secrets))}"
    if status == 401 and endpoint.provider in PROVIDERS:
        message += f" (check {PROVIDERS[endpoint.provider].keys[0]})"
    kind = UnavailableError if is_out_of_credit or is_down else ModelError
    return kind(message, failure, status=status, retry_after=retry_after(headers, body))


def classify(status: int | None, body: str) -> Failure:
    """Without a `status`, as for an error inside a stream, it goes by the code or the type in the body."""
    status = status or _status_in(body)
    if _CREDIT_IS_HELD.search(body):
        return Failure.RATE_LIMITED
    if _OUT_OF_CREDIT.search(body):
        return Failure.REFUSED
    if status == 429:
        return Failure.OVERFLOW if _OVER_A_MINUTES_LIMIT.search(body) else Failure.RATE_LIMITED
    if status == 413 or _OVERFLOW.search(body) or _OVER_A_MINUTES_LIMIT.search(body):
        return Failure.OVERFLOW
    if status is None or status in (408, 409, 425, 499) or (status >= 500 and status != 501):
        return Failure.TRANSIENT
    return Failure.TRANSIENT if _BAD_SAMPLE.search(body) else Failure.REFUSED


def _status_in(body: str) -> int | None:
    if number := _NUMBER_IN_BODY.search(body):
        return int(number[1])
    names = _NAME_IN_BODY.findall(body)
    return next((status for status, known in _NAMES.items() if known.intersection(names)), None)


def _as_advised(failure: Failure, should_retry: str | None) -> Failure:
    if should_retry == "true" and failure is Failure.REFUSED:
        return Failure.TRANSIENT
    return Failure.REFUSED if should_retry == "false" and failure is not Failure.OVERFLOW else failure


def _header(headers: Mapping[str, str], wanted: str) -> str | None:
    return next((value for name, value in headers.items() if name.lower() == wanted), None)


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """How many seconds the provider asked us to wait. Gemini says it in the body, as OpenAI does in a stream."""
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", milliseconds := _header(headers, "retry-after-ms") or ""):
        return float(milliseconds) / 1000
    value = _header(headers, "retry-after")
    if value is None:
        match = _WAIT_IN_BODY.search(body)
        return float(match[1]) / (1000 if match[2] == "ms" else 1) if match else None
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
        parsed = parsed[0] if isinstance(parsed, list) else parsed
        error = parsed.get("response", parsed).get("error", parsed)
        if isinstance(error, str):
            return error
        return f"{error['message']} {(error.get('metadata') or {}).get('raw', '')}"
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return body


def _one_line(text: str) -> str:
    line = " ".join("".join(each if each.isprintable() else " " for each in text[: 8 * _LONGEST_CAUSE]).split())
    return line[:_LONGEST_CAUSE] + "..." if len(line) > _LONGEST_CAUSE else line or "no reason given"
