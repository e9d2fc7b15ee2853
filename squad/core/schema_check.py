"""Checks a JSON Schema for an answer. What would trip a worker is refused here, before a model is paid."""

import re
from typing import Any

from squad.core import limits

EXAMPLE = '{"type": "object", "properties": {"verdict": {"type": "string"}}}'


def problem_with(schema: Any) -> str | None:
    # Here, because they are slow to import.
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict) or not schema.keys() & Draft202012Validator.VALIDATORS.keys():
        return f"it asks nothing of the answer. Describe one, as in {EXAMPLE}"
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
