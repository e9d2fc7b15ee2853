"""Each provider's words for a failure, and what squad makes of them."""

import json

import pytest

from squad_workers.agent.model import Failure
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.failures import UnavailableError, model_error

ENDPOINT = Endpoint("openai", "m", None, None, frozenset())


@pytest.fixture
def route():
    """These tests send nothing, so they need not run once for each route."""


def error(status, /, message="No.", headers=None, **fields):
    return model_error(ENDPOINT, json.dumps({"error": {"message": message, **fields}}), status=status, headers=headers)


OVERFLOWS = {
    "anthropic": (400, "prompt is too long: 213462 tokens > 200000 maximum"),
    "anthropic with output": (400, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
    "responses": (None, "Your input exceeds the context window of this model."),
    "openai per minute": (429, "Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000, Requested 41000."),
    "gemini": (400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."),
    "bedrock": (400, "Input is too long for requested model."),
    "llama.cpp": (400, "the request exceeds the available context size, try increasing it"),
    "llama.cpp while it writes": (500, "Context size has been exceeded."),
    "llama-cpp-python": (400, "Requested tokens (5000) exceed context window of 4096"),
    "vllm": (400, "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens."),
    "vllm engine": (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
    "vllm with no room": (400, "max_tokens must be at least 1, got -186."),
    "ollama": (400, "prompt too long; exceeded max context length by 120 tokens"),
    "ollama input": (500, "the input length exceeds the context length"),
    "lm studio": (400, "Trying to keep the first 15857 tokens when context the overflows."),
    "lm studio keep": (None, "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)"),
    "lm studio prompt": (
        400,
        "The number of tokens to keep from the initial prompt is greater than the context length",
    ),
    "tgi": (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."),
    "tgi input": (422, "Input validation error: `inputs` must have less than 4096 tokens. Given: 5000"),
    "sglang": (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
    "sglang scheduler": (400, "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens)."),
    "mistral": (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
    "groq": (400, "Please reduce the length of the messages or completion."),
    "groq per minute": (413, "Request too large for model `llama` on tokens per minute (TPM): Limit 6000"),
    "openrouter": (400, "This endpoint's maximum context length is 131072 tokens."),
    "xai": (400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens."),
    "moonshot": (400, "Your request exceeded model token limit: 262144"),
    "qwen": (400, "Range of input length should be [1, 129024]"),
}


@pytest.mark.parametrize("server", OVERFLOWS)
def test_an_overflow_is_recognised(server):
    assert error(*OVERFLOWS[server], headers={"x-should-retry": "false"}).failure is Failure.OVERFLOW


def quota(name):
    return {"status": "RESOURCE_EXHAUSTED", "details": [{"violations": [{"quotaId": name}]}, {"retryDelay": "33s"}]}


@pytest.mark.parametrize(
    ("status", "fields"),
    [
        (429, {"details": {"error_code": "workspace_spend_limit_reached"}}),
        (429, {"code": "insufficient_quota"}),
        (429, {"code": "credit_balance_exhausted"}),
        (429, {"code": "project_spend_limit_exceeded"}),
        (429, {"code": "organization_usage_limit_exceeded"}),
        (429, quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier")),
        (400, {"message": "Your credit balance is too low to access the Anthropic API."}),
        (402, {}),
        (None, {"code": "insufficient_quota"}),
        (None, {"code": "402"}),
        (503, {"headers": {"X-Should-Retry": "false"}}),
    ],
)
def test_what_waiting_cannot_cure_is_left_to_another_model(status, fields):
    raised = error(status, **fields)

    assert (type(raised), raised.failure) == (UnavailableError, Failure.REFUSED)


@pytest.mark.parametrize(
    ("status", "fields", "failure"),
    [
        (402, {"message": "Insufficient credits", "code": "in_flight_budget_exhausted"}, Failure.RATE_LIMITED),
        (429, quota("GenerateRequestsPerMinutePerProjectPerModel"), Failure.RATE_LIMITED),
        (429, {"message": "Too many tokens, please wait before trying again."}, Failure.RATE_LIMITED),
        (None, {"type": "rate_limit_error"}, Failure.RATE_LIMITED),
        (None, {"type": "invalid_request_error", "code": "rate_limit_exceeded"}, Failure.RATE_LIMITED),
        (None, {"code": "429"}, Failure.RATE_LIMITED),
        (None, {"type": "overloaded_error"}, Failure.TRANSIENT),
        (None, {"code": 503, "status": "UNAVAILABLE"}, Failure.TRANSIENT),
        (None, {"code": "something_new"}, Failure.TRANSIENT),
        (400, {"code": "tool_use_failed"}, Failure.TRANSIENT),
        (400, {"headers": {"x-should-retry": "true"}}, Failure.TRANSIENT),
        (None, {"type": "invalid_request_error"}, Failure.REFUSED),
        (None, {"code": "invalid_prompt"}, Failure.REFUSED),
        (401, {}, Failure.REFUSED),
    ],
)
def test_other_failures(status, fields, failure):
    raised = error(status, **fields)

    assert (raised.failure, isinstance(raised, UnavailableError)) == (failure, False)


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"headers": {"Retry-After-Ms": "250", "Retry-After": "1"}}, 0.25),
        ({"headers": {"retry-after-ms": "nan", "retry-after": "2"}}, 2),
        (quota("PerMinute"), 33),
        ({"message": "Please try again in 1.5s."}, 1.5),
        ({"message": "Please try again in 20ms."}, 0.02),
        ({}, None),
    ],
)
def test_how_long_to_wait(fields, seconds):
    assert error(429, **fields).retry_after == seconds


@pytest.mark.parametrize("body", ['[{"error": {"message": "Why"}}]', '{"response": {"error": {"message": "Why"}}}'])
def test_the_cause_is_taken_out_of_its_envelope(body):
    assert str(model_error(ENDPOINT, body)) == "openai/m failed: Why"
