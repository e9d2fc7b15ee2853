"""Makes the flags of the commands that start sessions from the fields of `Options`.

A boolean is a switch, a tuple is a flag that may be repeated, a dict is a JSON object (or `@FILE`, a file that holds
one), and a literal is a choice. Anything else is passed on as text. `Options` checks every value afterwards.
"""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from squad.core.options import Options
from squad.core.reports import Budget


class Finite(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        if not math.isfinite(number):
            self.fail(f"{value} is not a number{'' if self.name == 'number' else f' of {self.name}'}.", param, ctx)
        return number


class Seconds(Finite):
    name = "seconds"


def flags_of(options: type[Options]) -> list[Callable[[Any], Any]]:
    flags = []
    for name, option in options.declared().items():
        if option.flag:
            field, (flag, _, metavar) = options.model_fields[name], option.flag.partition(" ")
            how = _parsing(_without_none(field.annotation), field, metavar)
            callback = partial(_or_default, field)
            flags.append(click.option(flag, name, metavar=metavar or None, help=option.help, callback=callback, **how))
    return flags


def _parsing(kind: Any, field: FieldInfo, metavar: str) -> dict[str, Any]:
    if kind is bool:
        return {"is_flag": True, "flag_value": not field.default, "default": None}
    if get_origin(kind) is tuple:
        return _parsing(get_args(kind)[0], FieldInfo(), metavar) | {"multiple": True}
    if get_origin(kind) is Literal:
        return {"type": click.Choice(get_args(kind))}
    if get_origin(kind) is dict:
        return {"type": _json}
    if kind is Budget:
        return {"type": _Dollars()}
    if kind in (int, float):
        bounds = {name: getattr(rule, name) for rule in field.metadata for name in ("ge", "gt") if hasattr(rule, name)}
        number = click.IntRange if kind is int else Seconds if metavar == "SECONDS" else Finite
        return {"type": number(bounds.get("gt", bounds.get("ge")), min_open="gt" in bounds)}
    return {"type": str}


def _without_none(kind: Any) -> Any:
    kinds = [each for each in get_args(kind) if each is not NoneType]
    return kinds[0] if get_origin(kind) in (Union, UnionType) and len(kinds) == 1 else kind


def _or_default(field: FieldInfo, _context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
    """A flag that is left out must not change what an idempotency key compares."""
    return field.get_default(call_default_factory=True) if value is None or value == () else value


def _json(text: str) -> Any:
    try:
        return json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except OSError as error:
        raise click.BadParameter(f"Cannot read {text[1:]} ({error.strerror}).") from None
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"Not JSON ({error}). Give a JSON object, or @FILE.") from None


class _Dollars(click.types.FloatParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Budget(usd=super().convert(value, param, ctx))
