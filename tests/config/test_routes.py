import pytest

from squad.config.routes import BUNDLED_MODELS, DEFAULT_MODEL, available_routes, is_provider_variable, qualify, resolve
from squad.core.errors import InvalidInputError, NoRouteError

KEYS = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "CLINE_API_KEY"]
OPUS = "cline/anthropic/claude-opus-4.6"


@pytest.mark.parametrize(
    ("model_id", "provider_id", "name"),
    [
        (" ollama/qwen3:8b\n", None, "ollama/qwen3:8b"),
        ("anthropic/claude-opus-4.6", "cline", OPUS),
        (OPUS, "cline", OPUS),
        ("x", "anthropic", "anthropic/x"),
        ("anthropic/x", "anthropic", "anthropic/x"),
        ("google/x", "gemini", "google/x"),
        ("openrouter/auto", "openrouter", "openrouter/openrouter/auto"),
        ("Qwen/Qwen3-8B", "hosted_vllm", "hosted_vllm/Qwen/Qwen3-8B"),
        ("hosted_vllm//models/qwen", None, "hosted_vllm//models/qwen"),
    ],
)
def test_qualify(model_id, provider_id, name):
    assert qualify(model_id, provider_id) == name


@pytest.mark.parametrize(
    "name",
    ["", "gpt-5.5", "openai/", "/x", "a/b c", "a/b\nc", "a/\x1b[2J", "a/../b", "a/b?c", "cline/x", "http://host/v1"],
)
def test_a_bad_name_is_refused_with_an_example(name):
    with pytest.raises(InvalidInputError, match="such as") as caught:
        qualify(name)
    assert str(caught.value).isprintable()


def test_routes_come_from_keys_and_from_an_openai_url():
    assert available_routes({"ANTHROPIC_API_KEY": " ", "CLINE_API_BASE": "http://localhost"}) == set()
    assert available_routes({"GOOGLE_API_KEY": "k", "OPENAI_API_BASE": "http://localhost"}) == {"gemini", "openai"}


@pytest.mark.parametrize(
    ("name", "routes", "model"),
    [
        (OPUS, {"cline", "anthropic", "openrouter"}, OPUS),
        (OPUS, {"anthropic", "openrouter"}, "anthropic/claude-opus-4-6"),
        (OPUS, {"openai", "openrouter"}, "openrouter/anthropic/claude-opus-4.6"),
        ("cline/anthropic/claude-opus-4-6", {"cline"}, OPUS),
        ("cline/x-ai/grok-4", {"openrouter"}, "openrouter/x-ai/grok-4"),
        ("anthropic/claude-opus-4.6", {"anthropic"}, "anthropic/claude-opus-4-6"),
        ("google/gemini-3.1-pro-preview", {"gemini"}, "gemini/gemini-3.1-pro-preview"),
        ("ollama/qwen3:8b", set(), "ollama_chat/qwen3:8b"),
        ("bedrock/anthropic.claude-sonnet-4-6", set(), "bedrock/anthropic.claude-sonnet-4-6"),
    ],
)
def test_resolve_takes_the_first_route_and_is_stable(name, routes, model):
    assert resolve(name, routes, replaceable=False) == (model, False)
    assert resolve(model, routes, replaceable=False) == (model, False)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_any_one_key_runs_every_bundled_model(key, name):
    (route,) = routes = available_routes({key: "k"})
    resolved = resolve(name, routes, replaceable=True)
    assert resolved.model.startswith(f"{route}/")
    assert resolved.replaced == (route not in ("cline", "openrouter") and route not in name)


def test_a_named_model_is_never_replaced():
    with pytest.raises(NoRouteError, match="ANTHROPIC_API_KEY, OPENROUTER_API_KEY, CLINE_API_KEY") as caught:
        resolve(OPUS, {"openai"}, replaceable=False)
    assert "squad demo" not in str(caught.value)
    with pytest.raises(NoRouteError, match=r"name it as openrouter/anthropic/claude-opus-4\.6"):
        resolve("anthropic/claude-opus-4-6", {"openrouter"}, replaceable=False)


def test_without_any_route_the_error_names_every_key_and_the_demo():
    with pytest.raises(NoRouteError) as caught:
        resolve(DEFAULT_MODEL, set(), replaceable=True)
    assert all(word in str(caught.value) for word in [*KEYS, "squad demo"])


def test_provider_variables_leave_out_unrelated_secrets():
    theirs = [*KEYS, "CLINE_API_BASE", "OPENAI_BASE_URL", "GROQ_API_KEY", "AWS_SECRET_ACCESS_KEY", "VERTEXAI_PROJECT"]
    others = ["STRIPE_API_KEY", "GITHUB_TOKEN", "DATABASE_URL", "AZURE_STORAGE_KEY", "CLINE_DATA_DIR", "APP_BASE_URL"]
    assert list(filter(is_provider_variable, theirs + others)) == theirs
