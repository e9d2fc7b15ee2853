"""The environment's settings, as producers and workers share them."""

import logging
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
import pydantic_settings
from pydantic import AliasChoices, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from squad.core.errors import SettingsError

Mode = Literal["auto", "hub", "local"]
Seconds = Annotated[float, Field(gt=0, le=365 * 24 * 3600)]
CommaList = Annotated[list[str], NoDecode]


def _also(own: str, clines: str, default: Any) -> Any:
    return Field(default, validation_alias=AliasChoices(own, clines))


class Environment(BaseSettings):
    """Fields read from `SQUAD_*` variables. An empty variable counts as unset."""

    model_config = SettingsConfigDict(env_prefix="SQUAD_", env_ignore_empty=True, frozen=True, extra="ignore")

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except pydantic_settings.SettingsError as error:
            field = str(error).split('"')[1]
            raise SettingsError(f"SQUAD_{field.upper()} is not valid JSON. Correct or unset it.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            field, *inside = map(str, problem["loc"])
            variable = field.upper() if field.upper().startswith(("SQUAD_", "CLINE_")) else f"SQUAD_{field.upper()}"
            place = f" at {'.'.join(inside)}" if inside else ""
            raise SettingsError(f"{variable} is not valid{place}: {problem['msg']}. Correct or unset it.") from None


def split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


class Settings(Environment):
    redis_url: str | None = Field(None, repr=False)
    mode: Mode | None = None
    cline_mode: Mode | None = Field(None, validation_alias="CLINE_SUBAGENTS_BACKEND_MODE")
    default_provider: str = _also("SQUAD_DEFAULT_PROVIDER", "CLINE_SUBAGENT_PROVIDER_ID", "cline")
    default_model: str | None = _also("SQUAD_DEFAULT_MODEL", "CLINE_SUBAGENT_MODEL_ID", None)
    """None stands for the bundled default, which may be replaced when it has no route."""
    default_preset: str = _also("SQUAD_DEFAULT_PRESET", "CLINE_SUBAGENT_DEFAULT_PRESET", "phantom")
    cwd: Path | None = _also("SQUAD_CWD", "CLINE_SUBAGENT_CWD", None)
    model: str | None = None
    model_aliases: dict[str, str] = {}
    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("squad"))
    lease_seconds: float = Field(10, ge=0.5, le=3600)
    idle_seconds: Seconds = 60
    archive_url: str | None = None
    archive_options: dict[str, str] = Field({}, repr=False)

    @field_validator("archive_url")
    @classmethod
    def _an_archive(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"file:///[^?#]+|(s3|gs|az)://[^/@:?#\s]+(/[^?#]*)?", url):
            raise ValueError("give file:///folder, or s3://, gs:// or az:// and a bucket, with no login in it")
        return url

    @field_validator("archive_options")
    @classmethod
    def _usable_options(cls, options: dict[str, str]) -> dict[str, str]:
        for name, value in options.items():
            if "endpoint" in name.lower() and not re.fullmatch(r"https?://[^/@?#\s]+(/[^?#\s]*)?", value):
                raise ValueError(f"give {name} as https://host or http://host:port, with no login in it")
        return options

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return Path(os.path.abspath(os.path.expanduser(home)))

    def hub_url(self, given: str | None = None) -> str | None:
        """The fleet's Redis, or None for local mode."""
        if given:
            return given
        if self.mode == "local":
            return None
        if self.mode == "hub" and not self.redis_url:
            raise SettingsError("SQUAD_MODE=hub needs a fleet. Set SQUAD_REDIS_URL, or unset SQUAD_MODE.")
        if self.cline_mode == "hub" and not self.redis_url:
            logging.getLogger("squad").warning(
                "CLINE_SUBAGENTS_BACKEND_MODE is hub, but SQUAD_REDIS_URL is not set, so squad runs on this machine."
            )
        return self.redis_url
