"""What effort and model options become on the wire."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from squad_workers.agent.model import ModelError, Request
from squad_workers.llm import open_model

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}]


def sent(name, monkeypatch, **fields):
    bodies = []

    async def refuse(request):
        bodies.append(await request.json())
        return web.json_response({"error": {"message": "Noted"}}, status=400)

    async def ask():
        app = web.Application()
        app.router.add_post("/{path:.*}", refuse)
        async with TestServer(app) as server:
            provider = name.partition("/")[0].upper()
            environ = {f"{provider}_API_KEY": "a-key", f"{provider}_API_BASE": str(server.make_url("/v1"))}
            for variable, value in environ.items():  # LiteLLM finds those of some providers by itself.
                monkeypatch.setenv(variable, value)
            with pytest.raises(ModelError, match="Noted"):
                await open_model(name, environ, timeout=60).complete(
                    Request([{"role": "user", "content": "Go"}], TOOLS, **fields)
                )

    asyncio.run(ask())
    return bodies[-1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hosted_vllm/anything", {"reasoning_effort": "high"}),
        ("openrouter/anthropic/claude-opus-4.6", {"reasoning": {"effort": "high"}}),
        ("cline/anthropic/claude-opus-4.6", {"reasoning": {"effort": "high"}}),
        ("groq/openai/gpt-oss-120b", {"reasoning_effort": "high"}),
        ("anthropic/claude-opus-4.6", {"output_config": {"effort": "high"}}),
    ],
)
def test_effort_is_put_in_each_providers_terms(name, expected, monkeypatch):
    assert expected.items() <= sent(name, monkeypatch, effort="high").items()


def test_a_model_without_reasoning_gets_only_the_options(monkeypatch):
    body = sent("groq/llama-3.3-70b-versatile", monkeypatch, effort="high", model_options={"temperature": 0})

    assert (body["temperature"], "reasoning_effort" in body) == (0, False)


@pytest.mark.parametrize("max_tokens", [500, 2000])
def test_thinking_fits_in_an_output_limit_that_a_budget_has_cut(max_tokens, monkeypatch):
    body = sent("anthropic/claude-haiku-4.5", monkeypatch, effort="high", max_tokens=max_tokens)

    assert body.get("thinking", {}).get("budget_tokens", 0) < body["max_tokens"] == max_tokens
