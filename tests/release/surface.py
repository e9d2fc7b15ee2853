"""The public surface, as one line for each fact that a user's program may rely on.

`python -m tests.release.surface` adds today's facts to surface.txt. Nothing ever takes one out.
"""

import dataclasses
import inspect
import json
import re
import typing
from pathlib import Path

import click
from pydantic import BaseModel

import squad
import squad.events
import squad.testing
from squad.cli.app import _squad
from squad.config.server_settings import ServerSettings
from squad.config.settings import Settings
from squad.config.worker_settings import WorkerSettings
from squad.core.options import StartOptions
from squad.servers.http import mcp_route
from squad.servers.http.app import create_app
from squad.store.broker import DEFAULT_QUEUE, TASK_NAME
from squad_workers.celery import run_turn
from squad_workers.dashboard.settings import Links
from squad_workers.tools import CODING_TOOLS, COMPANIONS

PINNED = Path(__file__).with_name("surface.txt")
# Users are handed these, and never make them.
HANDED_OUT = {"AsyncReports", "AsyncSteer", "AsyncSubagent", "AsyncTools", "Reports", "Steer", "Subagent", "Tools"}
PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__", "__call__", "__add__", "__iter__", "__aiter__"}


def pinned():
    return set(PINNED.read_text().splitlines())


def facts():
    return {*_exports(), *_commands(), *_tools(), *_settings(), *_tasks(), *_routes()}


def _exports():
    yield from (f"option {name}" for name in StartOptions.__annotations__)
    yield f"export squad.__version__ is a {type(squad.__version__).__name__}"
    for module, also in ((squad, []), (squad.events, ["Record", "Usage"]), (squad.testing, [])):
        for name in (*module.__all__, *also):
            value, place = getattr(module, name), f"{module.__name__}.{name}"
            yield f"export {place}"
            if inspect.isclass(value):
                yield from _class(place, value)
            elif inspect.isfunction(value):
                yield from _function(place, value)


def _class(place, cls):
    yield from (f"class {place} is a {base.__name__}" for base in cls.__mro__[1:] if issubclass(base, Exception))
    for name in _fields(cls):
        if not name.startswith("_"):
            yield f"attribute {place}.{name}"
    for name, member in inspect.getmembers(cls):
        is_public = not name.startswith("_") or name in PROTOCOLS
        if is_public and inspect.isfunction(member) and member.__module__.startswith("squad"):
            yield from _function(f"{place}.{name}", member)
        elif is_public and isinstance(member, property) and not hasattr(BaseModel, name):
            yield f"attribute {place}.{name}"
    if issubclass(cls, BaseModel):
        for name, field in cls.model_fields.items():
            yield from (f"value {place}.{name} may be {value}" for value in _literals(field.annotation))
    elif inspect.isfunction(cls.__init__) and cls.__name__ not in HANDED_OUT:
        yield from _function(place, cls.__init__)


def _fields(cls):
    if issubclass(cls, BaseModel):
        return list(cls.model_fields)
    return [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def _literals(annotation):
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return list(arguments)
    return [value for argument in arguments for value in _literals(argument)]


def _function(place, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    kind = "coroutine" if inspect.iscoroutinefunction(function) else "function"
    yield f"{kind} {place} needs ({', '.join(required)})"
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"parameter {place} {parameter.name} is at {position}"
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            is_plain = isinstance(parameter.default, bool | int | float | str | None)
            yield f"parameter {place} {parameter.name}{f' = {parameter.default!r}' if is_plain else ''}"


def _commands():
    context = click.Context(_squad)
    for name in _squad.list_commands(context):
        parameters = _squad.get_command(context, name).params
        yield f"command {name} needs {sum(parameter.required for parameter in parameters)} arguments"
        arguments = [parameter for parameter in parameters if isinstance(parameter, click.Argument)]
        yield from (f"command {name} takes argument {at}, nargs {each.nargs}" for at, each in enumerate(arguments))
        for option in (parameter for parameter in parameters if isinstance(parameter, click.Option)):
            for flag in (*option.opts, *option.secondary_opts):
                yield f"flag {name} {flag}{'' if option.is_flag else ' VALUE'}"
            if option.envvar:
                yield f"setting {option.envvar}"


def _tools():
    shared = squad.AsyncSquad("redis://127.0.0.1:1").tools().schemas
    coding = [*CODING_TOOLS.values(), *(tool for tools in COMPANIONS.values() for tool in tools)]
    for function in (schema["function"] for schema in (*shared, *(tool.schema for tool in coding))):
        name, parameters = function["name"], function["parameters"]
        yield f"tool {name} needs ({', '.join(sorted(parameters.get('required', ())))})"
        yield from (f"tool {name} takes {key}: {value.get('type')}" for key, value in parameters["properties"].items())


def _settings():
    fields = Settings.model_fields | WorkerSettings.model_fields | ServerSettings.model_fields | Links.model_fields
    for name, field in fields.items():
        alias = field.validation_alias or f"SQUAD_{name.upper()}"
        yield from (f"setting {variable}" for variable in getattr(alias, "choices", [alias]))


def _routes():
    schema = create_app(shared=None).openapi()
    # HTTP has a Steer of its own, and a batch's Item holds the options again.
    pinned_elsewhere = {*squad.__all__, "Item"} - {"Steer"}
    yield from (f"route POST /mcp takes query {name}" for name in mcp_route._Query.model_fields)

    def fields(place, part, outer=""):
        """Those of a body or a reply, whichever model holds them."""
        for name in re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(part)):
            if not (outer and name in pinned_elsewhere):
                for field, inner in schema["components"]["schemas"][name].get("properties", {}).items():
                    yield f"{place} {outer}{field}"
                    yield from fields(place, inner, f"{outer}{field}.")

    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            status = min(operation["responses"])
            yield f"{route} answers {status}"
            yield from (f"{route} takes {each['in']} {each['name']}" for each in operation.get("parameters", ()))
            yield from fields(f"{route} takes field", operation.get("requestBody"))
            yield from fields(f"{route} gives field", operation["responses"][status])


def _tasks():
    yield f"task {TASK_NAME}({', '.join(inspect.signature(run_turn.__wrapped__).parameters)}) on {DEFAULT_QUEUE}"


if __name__ == "__main__":
    PINNED.write_text("".join(f"{fact}\n" for fact in sorted(facts() | (pinned() if PINNED.exists() else set()))))
