"""The parameters that `model_options` may hold.

They are listed one by one, because a repository's preset can set them, and LiteLLM takes hundreds of other keywords:
among them addresses, keys, headers, callbacks, prompt templates and prices.
"""

from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError, field_validator

from squad.core.reports import Record

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max", "default"]


class _Parameters(Record):
    model_config = ConfigDict(allow_inf_nan=False, str_max_length=200)

    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = None
    min_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stop: list[str] | None = Field(None, max_length=16)
    max_tokens: int | None = Field(None, ge=1, le=999_999_999)
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repetition_penalty: float | None = None
    repeat_penalty: float | None = None
    parallel_tool_calls: bool | None = None
    verbosity: Literal["low", "medium", "high"] | None = None
    # Only switches, such as `enable_thinking`: some servers take a whole template to run from here.
    chat_template_kwargs: dict[str, bool] | None = Field(None, max_length=16)

    @field_validator("stop", mode="before")
    @classmethod
    def _as_list(cls, stop: object) -> object:
        return [stop] if isinstance(stop, str) else stop


def checked_model_options(given: dict[str, Any]) -> dict[str, Any]:
    """With each value in its proper type. Raises `ValueError`."""
    if unknown := sorted(given.keys() - _Parameters.model_fields.keys()):
        raise ValueError(
            f"{unknown[0][:60]!r} is not a model option. Endpoints, keys and headers are set on the worker, and "
            f"reasoning with `effort`. The model options are: {', '.join(_Parameters.model_fields)}"
        )
    try:
        return _Parameters.model_validate(given).model_dump(exclude_none=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{first['loc'][0]}: {first['msg']}") from None
