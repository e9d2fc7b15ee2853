"""Makes the flags of the commands that start sessions from the fields of `Options`.

A boolean is a switch, a tuple is a flag that may be repeated, a dict is a JSON object (or `@FILE`, a file that holds
one), and a literal is a choice. Anything else is passed on as text. `Options` checks every value afterwards.
A flag that is left out is not passed at all, so it changes no default, nor what an idempotency key compares.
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
            kind = _without_none(field.annotation)
            if kind is Budget:
                flags += _budget_flags(flag, metavar, option.help)
            else:
                how = _parsing(kind, field, flag, metavar)
                flags.append(optional(flag, name, metavar=metavar or None, help=option.help, **how))
    return flags


def optional(*names: str, **how: Any) -> Callable[[Any], Any]:
    """A flag that the command gets only if it is given."""
    return click.option(*names, expose_value=False, callback=_pass_on, **how)


def _pass_on(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    if value is not None and value != ():
        context.params[parameter.name or ""] = value


def _budget_flags(flag: str, metavar: str, help: str) -> list[Callable[[Any], Any]]:
    cap = partial(click.option, expose_value=False, callback=_add_to_budget)
    count = partial(cap, type=click.IntRange(1), metavar="N")
    return [
        cap(flag, "usd", type=float, metavar=metavar, help=help),
        count("--max-requests", "requests", help="A hard cap on model calls, over all turns and subagents."),
        count("--max-total-tokens", "tokens", help="A hard cap on tokens, over all turns and subagents."),
    ]


def _add_to_budget(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    if value is not None:
        caps = vars(context.params["budget"]) if "budget" in context.params else {}
        context.params["budget"] = Budget(**{**caps, parameter.name or "": value})


def _parsing(kind: Any, field: FieldInfo, flag: str, metavar: str) -> dict[str, Any]:
    if kind is bool:
        return {"is_flag": True, "default": None} | ({} if "/" in flag else {"flag_value": not field.default})
    if get_origin(kind) is tuple:
        return _parsing(get_args(kind)[0], FieldInfo(), flag, metavar) | {"multiple": True}
    if get_origin(kind) is Literal:
        return {"type": click.Choice(get_args(kind))}
    if get_origin(kind) is dict:
        return {"type": json_value}
    if kind in (int, float):
        bounds = {name: getattr(rule, name) for rule in field.metadata for name in ("ge", "gt") if hasattr(rule, name)}
        number = click.IntRange if kind is int else Seconds if metavar == "SECONDS" else Finite
        return {"type": number(bounds.get("gt", bounds.get("ge")), min_open="gt" in bounds)}
    return {"type": str}


def _without_none(kind: Any) -> Any:
    kinds = [each for each in get_args(kind) if each is not NoneType]
    return kinds[0] if get_origin(kind) in (Union, UnionType) and len(kinds) == 1 else kind


def json_value(text: str) -> Any:
    try:
        return json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except OSError as error:
        raise click.BadParameter(f"Cannot read {text[1:]} ({error.strerror}).") from None
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"Not JSON ({error}). Give a JSON object, or @FILE.") from None
