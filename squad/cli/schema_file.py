"""Reads the JSON Schema file of `--output`. What would trip a worker is refused here, before a model is paid."""

import json
import re
from typing import Any

import click

from squad.core import limits
from squad.core.output_types import JsonSchema

_EXAMPLE = '{"type": "object", "properties": {"verdict": {"type": "string"}}}'


def read_schema(path: str) -> JsonSchema:
    try:
        with open(path, "rb") as file:
            data = file.read(limits.TEXT_BYTES + 1)
        if len(data) > limits.TEXT_BYTES:
            raise click.BadParameter(f"{path} is larger than the limit of 1 MiB. Use a smaller schema.")
        schema = json.loads(data)
        text = json.dumps(schema, allow_nan=False)
        problem = _problem(schema)
    except OSError as error:
        raise click.BadParameter(f"Cannot read the JSON Schema {path} ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise click.BadParameter(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise click.BadParameter(f"{path} is not JSON ({error}). Give a JSON Schema, such as {_EXAMPLE}.") from None
    except RecursionError:
        problem = "it is nested too deeply. Use a flatter one"
    if problem:
        raise click.BadParameter(f"{path} is not a JSON Schema (draft 2020-12) that squad can use: {problem}.")
    return JsonSchema(text)


def _problem(schema: Any) -> str | None:
    # Here, because they are slow to import.
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict) or not schema.keys() & Draft202012Validator.VALIDATORS.keys():
        return f"it asks nothing of the answer. Describe one, as in {_EXAMPLE}"
    formats = FormatChecker(())
    formats.checks("regex", re.error)(_is_pattern)
    try:
        Draft202012Validator.check_schema(schema, format_checker=formats)
    except SchemaError as error:
        return f"at {error.json_path}, {limits.shorten(error.message, 200)}"
    root = DRAFT202012.create_resource(schema)
    return _unenforceable(root, Registry().resolver_with_root(root))


def _is_pattern(pattern: object) -> bool:
    """Workers also know classes such as \\p{L}, which Python does not."""
    return not isinstance(pattern, str) or bool(re.compile(re.sub(r"\\[pP]\{[\w=]+\}", r"\\w", pattern)))


def _unenforceable(resource: Any, resolver: Any) -> str | None:
    from referencing.exceptions import Unresolvable

    keywords = resource.contents if isinstance(resource.contents, dict) else {}
    if "dependencies" in keywords:
        return "`dependencies` is from an older draft. Write `dependentRequired` or `dependentSchemas`"
    try:
        resolver.lookup(keywords.get("$ref", "#"))
    except Unresolvable:
        return f"the $ref {keywords.get('$ref')!r} is not in this file. Put what it names under $defs"
    problems = (_unenforceable(inner, resolver.in_subresource(inner)) for inner in resource.subresources())
    return next(filter(None, problems), None)
