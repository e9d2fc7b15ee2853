"""Questions about all that the store holds, and their answers: which sessions there are, and what was spent."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self, TypedDict, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from squad.core import limits
from squad.core.errors import InvalidInputError
from squad.core.reports import SETTLED, Record, Report, Status, Usage

Grouping = Literal["day", "model", "preset"]


class SessionPage(Record):
    reports: list[Report]
    """Newest first."""
    next_cursor: str | None = None
    """Gives the next page, as `cursor` with the same filters. None if this is the last."""


class Spending(Record):
    """What the model calls of one day, model or preset used."""

    group: str
    """The day in UTC, as 2026-01-31; or the name of the model or preset."""
    usage: Usage
    known_cost: float
    """US dollars, for the calls whose price is known. It is `usage.cost` unless there are `unpriced_calls`."""
    unpriced_calls: int


class SessionFilters(TypedDict, total=False):
    """The filters of `SessionQuery`, for type checkers."""

    status: Status | Sequence[Status] | None
    settled: bool | None
    preset: str | None
    label: str | None
    metadata: Mapping[str, Any] | None
    since: datetime | None
    until: datetime | None
    conversation: str | None
    tree: str | None
    roots: bool
    search: str | None


class _Query(Record):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def checked(cls, **given: Any) -> Self:
        try:
            return cls(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            name = limits.shorten(str(problem["loc"][0]), 60)
            if problem["type"] == "extra_forbidden":
                raise InvalidInputError(f"There is no filter '{name}'. Use {', '.join(cls.model_fields)}.") from None
            raise InvalidInputError(f"`{name}` is not valid. {problem['msg'].removeprefix('Value error, ')}.") from None


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except (OverflowError, ValueError):
        raise ValueError("Give a time between the years 2 and 9998") from None


def _as_cursor(text: str) -> str:
    if not (text.isascii() and text.isalnum() and text[:13].isdigit() and 13 < len(text) < 100):
        raise ValueError("Pass the cursor that came with the page before")
    return text


_Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
_Moment = Annotated[datetime, AfterValidator(_in_utc)]
_Statuses = Annotated[frozenset[Status], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class SessionQuery(_Query):
    """A session must pass every filter that is given."""

    status: _Statuses | None = None
    """Any one of these."""
    settled: bool | None = None
    preset: _Name | None = None
    label: _Name | None = None
    metadata: dict[str, JsonValue] | None = None
    """Its metadata has each of these keys, with an equal value."""
    since: _Moment | None = None
    """Created then or later. A time without a zone is local."""
    until: _Moment | None = None
    """Created before then."""
    conversation: _Name | None = None
    tree: _Name | None = None
    """This session and its descendants."""
    roots: bool = False
    """Only sessions that have no parent."""
    search: _Name | None = None
    """Each of its words is in the task, the label or the id, in any case. It may have to read every session."""
    limit: int = Field(20, ge=1, strict=True)
    cursor: Annotated[str, AfterValidator(_as_cursor)] | None = None
    patches: bool = False

    @property
    def statuses(self) -> frozenset[Status]:
        """Those that both `status` and `settled` allow."""
        named = get_args(Status) if self.status is None else self.status
        return frozenset(status for status in named if self.settled in (None, status in SETTLED))


class SpendingQuery(_Query):
    by: Grouping = "day"
    since: date | None = None
    until: date | None = None
    """The first day that is left out."""
