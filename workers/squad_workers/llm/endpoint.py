"""Where a model is, and the credentials that reach it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from squad.config.routes import GATEWAYS, PROVIDERS, Provider, available_routes, is_provider_variable, resolve
from squad.core.errors import SettingsError

_CLINE_URL = "https://api.cline.bot/api/v1"
_OPENROUTER_URL = "https://openrouter.ai/api/v1"
_COMPATIBLE = {
    name: Provider((f"{name.upper()}_API_KEY",), (f"{name.upper()}_API_BASE",))
    for name in ("hosted_vllm", "llamafile", "lm_studio")
}
_OPENAIS_HOST = re.compile(r"//([\w-]+\.)*api\.openai\.com\b")
_OPENAIS_REASONING_MODEL = re.compile(r"o\d|gpt-([5-9]|\d\d)|codex")
_ONLY_RESPONSES = re.compile(r"responses/|codex|(o\d|gpt-\d).*-(codex|pro|deep-research)\b")
_ONLY_CHAT = re.compile(r"-search-|-audio\b")
_CLAUDE_HOSTS = ("anthropic", "bedrock", "vertex_ai", "azure_ai", *GATEWAYS)
_SECRET_VARIABLE = re.compile(r".*(KEY|KEY_ID|TOKEN|SECRET|JWT|PASSWORD|TOKEN_BEDROCK)")


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model_id: str
    url: str | None = field(repr=False)
    key: str | None = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    """Every provider's key in the environment, since LiteLLM finds those of other providers by itself."""

    @classmethod
    def of(cls, name: str, environ: Mapping[str, str]) -> Self:
        provider, _, model_id = resolve(name, available_routes(environ), replaceable=False).model.partition("/")
        variables = PROVIDERS.get(provider) or _COMPATIBLE.get(provider)
        url, key = (variables.url(environ), variables.key(environ)) if variables else (None, None)
        if variables and url and not url.lower().startswith(("http://", "https://")):
            raise SettingsError(f"The worker's {' or '.join(variables.urls)} must begin with http:// or https://.")
        secrets = frozenset(
            value.strip()
            for variable, value in environ.items()
            if value.strip() and _SECRET_VARIABLE.fullmatch(variable) and is_provider_variable(variable)
        )
        return cls(provider, model_id, url or (_CLINE_URL if provider == "cline" else None), key, secrets)

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model_id}"

    @property
    def is_gateway(self) -> bool:
        return self.provider in GATEWAYS

    @property
    def plain_url(self) -> str | None:
        """The base URL, if this is a server that takes OpenAI's chat format as it is."""
        if self.provider == "openrouter":
            return self.url or _OPENROUTER_URL
        if self.provider == "openai" and (self._is_at_openai or self.takes_responses):
            return None
        return self.url if self.provider in ("openai", *_COMPATIBLE) else None

    @property
    def takes_responses(self) -> bool:
        """Whether to use OpenAI's Responses API, which a server other than OpenAI's may not have."""
        is_offered = self._is_at_openai and not _ONLY_CHAT.search(self.model_id)
        return self.provider == "openai" and (is_offered or bool(_ONLY_RESPONSES.match(self.model_id)))

    @property
    def is_openais_reasoning_model(self) -> bool:
        return self.provider == "openai" and bool(_OPENAIS_REASONING_MODEL.match(self.model_id))

    @property
    def _is_at_openai(self) -> bool:
        return not self.url or bool(_OPENAIS_HOST.search(self.url))

    @property
    def must_stream(self) -> bool:
        """Cline's gateway wraps a reply that is not streamed in an envelope of its own."""
        return self.provider == "cline"

    @property
    def needs_cache_marks(self) -> bool:
        """Claude caches only the prefixes that a request marks."""
        return self.provider in _CLAUDE_HOSTS and "claude" in self.model_id.lower()
