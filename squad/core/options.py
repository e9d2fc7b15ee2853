"""What a caller may ask of a new session."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

from pydantic import Field, JsonValue, ValidationError, model_validator

from squad.core.errors import InvalidInputError
from squad.core.output_types import schema_of
from squad.core.reports import Budget, Record
from squad.core.tool import describe


class StartOptions(TypedDict, total=False):
    """The keyword arguments of `start`."""

    preset: str | None
    instructions: str | None
    label: str | None
    model: str | None
    cwd: str | os.PathLike[str] | None
    max_iterations: int | None
    notify_parent: bool
    timeout: float | None
    queue: str | None
    budget: Budget | None
    isolation: Literal["worktree"] | None
    base: str | None
    repo: str | None
    ref: str | None
    metadata: Mapping[str, Any] | None
    inbox: str | None
    stream: bool


class Options(Record):
    preset: str | None = None
    instructions: str | None = None
    label: str | None = None
    model: str | None = None
    cwd: Path | None = None
    max_iterations: int | None = Field(None, ge=1, le=1_000_000)
    notify_parent: bool = True
    timeout: float | None = Field(None, gt=0, le=365 * 24 * 3600)
    queue: str | None = None
    budget: Budget | None = None
    isolation: Literal["worktree"] | None = None
    base: str | None = Field(None, max_length=200)
    repo: str | None = None
    ref: str | None = None
    metadata: dict[str, JsonValue] | None = None
    inbox: str | None = None
    stream: bool = False
    output_schema: str | None = None

    # A model's choices, which count for less than the user's `model` and `cwd`.
    by_model: bool = False
    provider_id: str | None = None
    model_id: str | None = None
    working_directory: str | None = None

    @model_validator(mode="after")
    def _one_source_of_files(self) -> Self:
        if sum(source is not None for source in (self.repo, self.base, self.cwd or self.working_directory or None)) > 1:
            raise ValueError("a repo, a base and a directory each say where the files come from; give only one")
        if self.ref is not None and self.repo is None:
            raise ValueError("ref needs repo")
        return self

    @classmethod
    def checked(cls, **options: object) -> "Options":
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise InvalidInputError(f"Bad option: {describe(error)}.") from None

    @classmethod
    def from_keywords(cls, keywords: StartOptions, output: object = None) -> "Options":
        if unknown := sorted(keywords.keys() - StartOptions.__optional_keys__):
            known = ", ".join(StartOptions.__annotations__)
            raise InvalidInputError(f"There is no option {unknown[0]!r}. The options are: {known}.")
        return cls.checked(**keywords, output_schema=None if output is None else schema_of(output))

    def identity(self, without: Collection[str] = ()) -> dict[str, Any]:
        """What an idempotency key compares. Leaving defaults out keeps it the same when a release adds an option."""
        return self.model_dump(exclude_defaults=True, exclude=set(without))
