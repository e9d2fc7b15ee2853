"""Times on the command line: a date, a date with a time, or an age."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import click

from squad.core.limits import shorten

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Moment(click.ParamType[datetime]):
    """With `whole_days`, only its date means anything, so a time of day is refused rather than ignored."""

    def __init__(self, *, whole_days: bool = False) -> None:
        self._whole_days = whole_days
        self.name = "day" if whole_days else "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            if age := re.fullmatch(f"([0-9]+)([{'dw' if self._whole_days else 'smhdw'}])", value):
                return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
            if self._whole_days:
                return datetime.combine(date.fromisoformat(value), time(), UTC)
            return datetime.fromisoformat(value)
        except (OverflowError, ValueError):
            ages = "or an age such as 7d" if self._whole_days else "2026-01-31T09:30, or an age such as 90m, 2h or 7d"
            self.fail(f"'{shorten(value, 60)}' is not a {self.name}. Write 2026-01-31, {ages}.", param, ctx)
