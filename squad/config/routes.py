"""Which provider serves a model name, given the keys at hand. Plain data: no LiteLLM and no network."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from squad.core.errors import InvalidInputError, NoRouteError

DEFAULT_MODEL = "cline/anthropic/claude-sonnet-4.6"
BUNDLED_MODELS = (
    DEFAULT_MODEL,
    "cline/anthropic/claude-opus-4.6",
    "cline/openai/gpt-5.5",
    "cline/google/gemini-3-flash-preview",
)
"""In the order in which they stand in for one another."""


class Provider(NamedTuple):
    """The variables that hold a provider's key and its base URL. Of each, the first that is set counts."""

    keys: tuple[str, ...]
    urls: tuple[str, ...]

    def key(self, environ: Mapping[str, str]) -> str | None:
        return _first_set(self.keys, environ)

    def url(self, environ: Mapping[str, str]) -> str | None:
        return _first_set(self.urls, environ)


PROVIDERS = {
    "anthropic": Provider(("ANTHROPIC_API_KEY",), ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")),
    "openai": Provider(("OPENAI_API_KEY",), ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    "gemini": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), ("GEMINI_API_BASE",)),
    "openrouter": Provider(("OPENROUTER_API_KEY",), ("OPENROUTER_API_BASE",)),
    "cline": Provider(("CLINE_API_KEY",), ("CLINE_API_BASE",)),
    "ollama_chat": Provider(("OLLAMA_API_KEY",), ("OLLAMA_API_BASE",)),
}
GATEWAYS = ("cline", "openrouter")
"""Providers whose model ids are `vendor/model`."""

_NEED_A_ROUTE = ("anthropic", "openai", "gemini", "openrouter", "cline")
_VENDORS = {"anthropic": "anthropic", "openai": "openai", "gemini": "google"}
"""What the gateways call each provider."""
_ALIASES = {"google": "gemini", "ollama": "ollama_chat", "openai-native": "openai"}

_NAME = re.compile(r"[A-Za-z][\w.-]*/[\w.:@+=~/-]*[\w=]", re.ASCII)
_LONGEST_NAME = 300

_CONFIGURED_BY_PREFIX = re.compile(
    r"(ANTHROPIC|OPENAI|GEMINI|OPENROUTER|OLLAMA|LITELLM|VERTEX|VERTEXAI|BEDROCK|AWS_BEDROCK|WATSONX|WX|AICORE|GIGACHAT"
    r"|AZURE_(OPENAI|AI|AD)|GITHUB_COPILOT|CHATGPT)_\w+"
)
_CONFIGURED_BY_NAME = re.compile(
    r"\w+_API_BASE"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|(DEFAULT_)?REGION|REGION_NAME|PROFILE(_NAME)?|ROLE_(ARN|NAME)"
    r"|WEB_IDENTITY_TOKEN_FILE|BEARER_TOKEN_BEDROCK|CONFIG_FILE|SHARED_CREDENTIALS_FILE|CONTAINER_\w+)"
    r"|AZURE_(API_VERSION|API_TYPE|CLIENT_ID|CLIENT_SECRET|TENANT_ID|SCOPE|FEDERATED_TOKEN_FILE|AUTHORITY_HOST)"
    r"|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_PROJECT|CLOUD_LOCATION)"
    r"|OCI_(USER|FINGERPRINT|TENANCY|REGION|KEY|KEY_FILE|COMPARTMENT_ID)"
    r"|DATABRICKS_CLIENT_(ID|SECRET)|SNOWFLAKE_(JWT|ACCOUNT_ID)|CLOUDFLARE_ACCOUNT_ID|HF_TOKEN|OR_(SITE_URL|APP_NAME)"
)
# Named one by one, because `*_API_KEY` would also hand a worker the keys to payments, mail and monitoring.
_KEY_OF_A_PROVIDER = re.compile(
    r"(ABLITERATION|AI21|AIAND|AIHUBMIX|AIML|ALEPH_?ALPHA|AMAZON_NOVA|ANYSCALE|ARK|AZURE|BASETEN|BYTEZ|CEREBRAS"
    r"|CHARITY_ENGINE|CHUTES|CLARIFAI|CLF_AI_GATEWAY|CLINE|CLOUDFLARE|CO|CODESTRAL|COGNITION|COHERE|COMETAPI"
    r"|COMPACTIFAI|CORALBRICKS|CORTECS|CRUSOE|DARKBLOOM|DASHSCOPE|DATABRICKS|DATAROBOT|DEEPINFRA|DEEPSEEK"
    r"|DOCKER_MODEL_RUNNER|EDENAI|EMPIRIOLABS|EMPOWER|FAL_AI|FEATHERLESS(_AI)?|FIREWORKS(_?AI)?|FRIENDLI(AI)?"
    r"|GALADRIEL|GDC|GITHUB|GMI|GOOGLE|GRADIENT_AI|GROQ|HELICONE|HEROKU|HOSTED_VLLM|HOSTINGER_ROUTER|HUAWEI_MAAS"
    r"|HUGGINGFACE|HYPERBOLIC|INCEPTION|INFERENCEAPIS|KYMA|LAMBDA|LANGFLOW|LANGGRAPH|LEMONADE|LIBERTAI|LLAMA"
    r"|LLAMAFILE|LLAMAGATE|LM_STUDIO|LYCEUM|MANUS|MARITALK|META|MINIMAX|MISTRAL|MODELSCOPE|MOONSHOT|MORPH|NADIR"
    r"|NANOGPT|NEBIUS|NEOSANTARA|NLP_CLOUD|NOVITA|NSCALE|NVIDIA_NIM|OPENINFER|OR|OVHCLOUD|PALM|PARASAIL"
    r"|PERPLEXITY(AI)?|PINSTRIPES|POE|PREDIBASE|PRISM|PUBLICAI|RAGFLOW|REFUSELESS|REKA|REPLICATE|RESETDATA|SAIL"
    r"|SAMBANOVA|SARVAM|SCALEDOWN|SCX|STIMA|STREAMLAKE|SYNTHETIC|TENCENT|TENSORMESH_INFERENCE|TENSORMESH_SERVERLESS"
    r"|TOGETHER(_?AI)?|V0|VENICE|VENICE_AI|VERCEL_AI_GATEWAY|VISPARK_LAB|VLLM|VOLCENGINE|WALLY|WANDB|XAI"
    r"|XIAOMI_MIMO|XINFERENCE|ZAI|ZEROGPU|ZOOM_AI)_(API_KEY|BASE_URL)"
    r"|(REPLICATE|DATAROBOT)_API_TOKEN|(FRIENDLI|TOGETHER_AI|FIREWORKS_AI)_TOKEN"
)


class Resolved(NamedTuple):
    model: str
    replaced: bool
    """Whether this is another model than the one asked for, rather than another route to it."""


def qualify(model_id: str, provider_id: str | None = None) -> str:
    """Return a checked `provider/model-id`."""
    name = model_id.strip()
    if provider_id and not _starts_with_provider(name, provider_id.strip()):
        name = f"{provider_id.strip()}/{name}"
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name) or ".." in name.split("/"):
        raise InvalidInputError(
            f"{name[:80]!r} is not a model name. Write provider/model-id, such as anthropic/claude-sonnet-4.6."
        )
    provider, model = _split(name)
    if provider == "cline" and "/" not in model:
        raise InvalidInputError(f"{name!r} names no vendor. Write cline/vendor/model, such as {DEFAULT_MODEL}.")
    return name


def available_routes(environ: Mapping[str, str]) -> frozenset[str]:
    """The providers that this environment can reach, among those that squad checks."""
    routes = {name for name in _NEED_A_ROUTE if PROVIDERS[name].key(environ)}
    if PROVIDERS["openai"].url(environ):
        routes.add("openai")
    return frozenset(routes)


def resolve(name: str, routes: Collection[str], *, replaceable: bool, others: Sequence[str] = ()) -> Resolved:
    """Choose the concrete model for a name. `others` may stand in, and then, if `replaceable`, a bundled model."""
    name = qualify(name)
    choices = [name, *others, *(BUNDLED_MODELS if replaceable else ())]
    for choice in choices:
        for provider, model in _spellings(choice).items():
            if provider in routes or provider not in _NEED_A_ROUTE:
                return Resolved(model, replaced=choice != name)
    raise NoRouteError(_explain_no_route(name, choices, routes))


def vendor_name(name: str) -> str:
    """The name that a model has at its own vendor, where squad knows the vendor."""
    provider, model = _split(name)
    if provider in GATEWAYS and _split(model)[0] in _VENDORS:
        provider, model = _split(model)
    if provider == "anthropic" and model.startswith("claude-"):
        model = model.replace(".", "-")
    return f"{provider}/{model}"


def is_provider_variable(name: str) -> bool:
    """Whether an environment variable holds a model provider's key, endpoint or configuration."""
    return any(pattern.fullmatch(name) for pattern in (_CONFIGURED_BY_PREFIX, _CONFIGURED_BY_NAME, _KEY_OF_A_PROVIDER))


def _first_set(variables: tuple[str, ...], environ: Mapping[str, str]) -> str | None:
    return next((value for variable in variables if (value := environ.get(variable, "").strip())), None)


def _split(name: str) -> tuple[str, str]:
    provider, _, model = name.partition("/")
    return _ALIASES.get(provider.lower(), provider.lower()), model


def _starts_with_provider(name: str, provider_id: str) -> bool:
    provider, model = _split(name)
    # A gateway is also the vendor of a few models, such as OpenRouter's `openrouter/auto`.
    return provider == _split(provider_id)[0] and ("/" in model if provider in GATEWAYS else bool(model))


def _gateway_id(name: str) -> str:
    provider, model = _split(name)
    if provider == "anthropic":
        model = re.sub(r"(?<=-\d)-(?=\d\b)", ".", model)
    return f"{_VENDORS[provider]}/{model}" if provider in _VENDORS else name


def _spellings(name: str) -> dict[str, str]:
    """The concrete name at each provider that may serve `name`, best first."""
    provider, model = _split(name)
    if provider == "openrouter":
        return {provider: f"openrouter/{_gateway_id(model)}"}
    if provider != "cline":
        return {provider: vendor_name(name)}
    vendor = _split(model)[0]
    direct = {vendor: vendor_name(model)} if vendor in _VENDORS else {}
    return {"cline": f"cline/{_gateway_id(model)}", **direct, "openrouter": f"openrouter/{_gateway_id(model)}"}


def _explain_no_route(name: str, choices: list[str], routes: Collection[str]) -> str:
    wanted = {provider for choice in choices for provider in _spellings(choice)}
    variables = [PROVIDERS[provider].keys[0] for provider in _NEED_A_ROUTE if provider in wanted]
    if "openai" in wanted:
        variables.append("OPENAI_BASE_URL")
    problem = f"No key reaches {name}. Set {'one of ' if len(variables) > 1 else ''}{', '.join(variables)}"
    if not routes:
        return f"{problem}, or try `squad demo`, which needs no key."
    gateway = next((gateway for gateway in GATEWAYS if gateway in routes), None)
    if gateway and _split(name)[0] in _VENDORS:
        return f"{problem}, or name it as {gateway}/{_gateway_id(name)}."
    return f"{problem}, or choose a model from {' or '.join(sorted(routes))}."
