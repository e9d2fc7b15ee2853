"""The workers' settings. They are in this package so that local mode can check them before it starts one."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from squad.config import routes
from squad.config.fetch_rules import Exemption, Host
from squad.config.settings import CommaList, Environment, Seconds, split_commas
from squad.core import limits, tool_names

SandboxMode = Literal["auto", "required", "off"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RateLimit(_Strict):
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)
    concurrent: int | None = Field(None, gt=0)


class ModelFacts(_Strict):
    """Prices are in US dollars per million tokens."""

    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)
    window: int | None = Field(None, ge=1000)
    max_output: int | None = Field(None, gt=0)
    vision: bool | None = None
    """Whether it takes images and PDFs."""

    @model_validator(mode="after")
    def _both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price")
        return self


def _concrete(name: str) -> str:
    """The spelling that sessions carry, for a model or for a provider alone."""
    if "/" in name:
        return routes.resolve(name, routes.PROVIDERS, replaceable=False).model
    return _concrete(f"{name}/vendor/model").partition("/")[0]


def _whole(name: str) -> str:
    return _concrete(routes.qualify(name))


class WorkerSettings(Environment):
    concurrency: int = Field(64, ge=1, le=10_000)
    drain_seconds: float = Field(20, ge=0, le=24 * 3600)
    model_timeout_seconds: Seconds = 600
    model_attempts: int = Field(8, ge=1, le=1000)
    force_litellm: bool = False
    model_facts: dict[Annotated[str, AfterValidator(_whole)], ModelFacts] = {}
    rate_limits: dict[Annotated[str, AfterValidator(_concrete)], RateLimit] = {}
    workspace_roots: CommaList = []
    setup_command: str | None = None
    check_timeout_seconds: float = Field(600, gt=0, le=limits.LONGEST_COMMAND_SECONDS)
    command_env: CommaList = []
    command_memory_mib: int | None = Field(None, ge=0)
    """Here and in the next, None is the sandbox's default. In these and the third, 0 means no limit."""
    command_processes: int | None = Field(None, ge=0, le=10**9)
    command_temp_mib: int = Field(10_240, ge=0)
    sandbox: SandboxMode = "auto"
    sandbox_network: bool = False
    sandbox_hosts: CommaList = []
    sandbox_readable: CommaList = []
    sandbox_forbid: CommaList = []
    approve: CommaList = []
    ask_expiry_seconds: float = Field(24 * 3600, gt=0, le=365 * 24 * 3600)
    fetch_allow: CommaList = []
    tools: CommaList = []
    tools_directory: Path = Path()
    tool_env: CommaList = []
    tool_processes: int = Field(32, ge=1, le=1000)
    mcp_config: Path | None = None
    archive_after_seconds: Seconds = 3600
    log_format: Literal["text", "json"] = "text"

    _split = field_validator("command_env", "workspace_roots", "sandbox_readable", "fetch_allow", mode="before")(
        split_commas
    )
    _split_own_tools = field_validator("tools", "tool_env", mode="before")(split_commas)
    _split_asks = field_validator("sandbox_forbid", "approve", mode="before")(split_commas)

    @field_validator("sandbox_forbid")
    @classmethod
    def _ways_out(cls, ways: list[str]) -> list[str]:
        if not set(ways) <= {"unsandboxed", "hosts"}:
            raise ValueError("give unsandboxed, hosts or both, separated by a comma")
        return ways

    @field_validator("approve")
    @classmethod
    def _tool_names(cls, names: list[str]) -> list[str]:
        return [tool_names.checked(name) for name in names]

    _split_hosts = field_validator("sandbox_hosts", mode="before")(split_commas)

    @field_validator("sandbox_hosts")
    @classmethod
    def _hosts(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            Host.parse(host)
        return hosts

    @field_validator("fetch_allow")
    @classmethod
    def _places(cls, places: list[str]) -> list[str]:
        for place in places:
            Exemption.parse(place)
        return places

    @field_validator("workspace_roots", "sandbox_readable")
    @classmethod
    def _absolute(cls, roots: list[str]) -> list[str]:
        if not all(Path(root).is_absolute() for root in roots):
            raise ValueError("give absolute paths, separated by commas")
        return roots
