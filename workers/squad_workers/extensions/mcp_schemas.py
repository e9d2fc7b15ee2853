"""Rewrites an MCP tool's schema in the part of JSON Schema that every provider takes.

A provider refuses a whole request for one schema that it dislikes. So only what is known to be safe is kept, and the
other rules are told to the model in the description. The server still checks the arguments against its own schema.
"""

import json
import math
import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from squad.core.limits import shorten

Schema = dict[str, Any]

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_BOUNDS = ("minimum", "maximum")
_IN_WORDS = (
    *("default", "format", "pattern", "enum", "const", *_BOUNDS, "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "prefixItems", "patternProperties"),
    *("not", "if", "then", "else", "dependentRequired", "dependencies"),
)
_DEEPEST, _MOST_SCHEMAS, _MOST_CHOICES, _LONGEST_RULE, _LONGEST_NAME = 8, 1000, 250, 600, 64


class Portable(NamedTuple):
    parameters: Schema
    rules: str
    """What it leaves unsaid about the arguments as a whole, for the tool's description."""
    real_names: dict[str, str]
    """Of the arguments that had to be renamed."""


def portable(schema: Schema) -> Portable:
    rewriter = _Rewriter(schema)
    top, within = rewriter.merged(schema, ("#",))
    # No provider takes a choice at the top, so the tool takes the arguments of every alternative.
    alternatives = [rewriter.merged(each, within)[0] for each in _alternatives(top)]
    forms: dict[str, list[Any]] = {}
    for each in (top, *alternatives):
        for name, form in _mapping(each.get("properties")).items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    properties = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}
    flat = {key: value for key, value in top.items() if key in ("required", "additionalProperties")}
    parameters = rewriter.rewritten(flat | {"type": "object", "properties": properties}, within, 0)

    names = _safe_names(list(parameters.setdefault("properties", {})))
    parameters["properties"] = {names[name]: each for name, each in parameters["properties"].items()}
    if "required" in parameters:
        parameters["required"] = [names[name] for name in parameters["required"]]
    sets = [", ".join(names.get(name, name) for name in _required(each)) for each in alternatives]
    choice = f"Give one of these sets of arguments: ({'), ('.join(dict.fromkeys(sets))})." if sets and all(sets) else ""
    rules = " ".join(filter(None, [choice, _in_words(top, {})]))
    return Portable(parameters, rules, {safe: name for name, safe in names.items() if safe != name})


def well_formed(schema: Any) -> Schema:
    """With the top as the protocol wants it. The SDK refuses a server's whole list for one tool that differs."""
    top = {key: value for key, value in _mapping(schema).items() if key != "$schema"}
    properties = {name: _mapping(each) for name, each in _mapping(top.get("properties")).items()}
    return top | {"type": "object", "properties": properties, "required": _required(top)}


class _Rewriter:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._left = _MOST_SCHEMAS
        """References can make a small schema huge."""

    def merged(self, node: Any, within: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """With its `$ref` and `allOf` folded in; and the references that led there, not to be followed again."""
        node, self._left = _mapping(node), self._left - 1
        parts = _sequence(node.get("allOf"))
        if isinstance(reference := node.get("$ref"), str):
            target = _mapping(self._target(reference))
            is_endless = reference in within or self._left <= 0 or len(within) > 4 * _DEEPEST
            parts = [{"type": target.get("type")} if is_endless else target, *parts]
            within = (*within, reference)
        whole: Schema = {}
        followed = within
        for part, references in [*(self.merged(each, within) for each in parts), (node, ())]:
            properties = _mapping(whole.get("properties")) | _mapping(part.get("properties"))
            whole |= part | {"properties": properties, "required": _required(whole) + _required(part)}
            followed = tuple(dict.fromkeys((*followed, *references)))
        return {key: value for key, value in whole.items() if key not in ("$ref", "allOf")}, followed

    def rewritten(self, node: Any, within: tuple[str, ...], depth: int) -> Schema:
        node, within = self.merged(node, within)
        kinds = _kinds(node)

        def inner(each: Any) -> Schema:
            return self.rewritten(each, within, depth + 1) if depth < _DEEPEST and self._left > 0 else {}

        schema: Schema = {}
        if len(kinds) > 1:
            shared = {key: node[key] for key in ("properties", "required", "items") if key in node}
            schema["anyOf"] = [inner(shared | {"type": kind}) for kind in kinds]
        elif _alternatives(node) and not node["properties"]:
            schema["anyOf"] = [inner({"type": node.get("type")} | _mapping(each)) for each in _alternatives(node)]
        elif kinds:
            schema["type"] = kinds[0]
        if schema.get("type") == "object":
            schema["properties"] = {name: inner(each) for name, each in node["properties"].items()}
            if required := [name for name in dict.fromkeys(node["required"]) if name in schema["properties"]]:
                schema["required"] = required
            if isinstance(others := node.get("additionalProperties"), dict | bool):
                schema["additionalProperties"] = others if isinstance(others, bool) else inner(others)
        elif schema.get("type") == "array":
            items = node.get("prefixItems") or node.get("items")
            schema["items"] = inner({"anyOf": items} if isinstance(items, list) else items)
        elif schema.get("type") == "string":
            choices = _choices(node)
            if 0 < len(choices) <= _MOST_CHOICES and all(each and isinstance(each, str) for each in choices):
                schema["enum"] = list(dict.fromkeys(choices))
        elif schema.get("type") in ("integer", "number"):
            schema |= {key: node[key] for key in _BOUNDS if _is_ordinary_number(node.get(key))}
        own = node["description"] if isinstance(node.get("description"), str) else ""
        description = " ".join(filter(None, [own, _in_words(node, schema)]))
        return schema | {"description": description} if description else schema

    def _target(self, reference: str) -> Any:
        """None unless it points into this schema. Nothing is ever fetched."""
        start, *steps = unquote(reference).split("/")
        node: Any = self._root if start == "#" else None
        for step in steps:
            children = {str(index): each for index, each in enumerate(node)} if isinstance(node, list) else node
            node = _mapping(children).get(step.replace("~1", "/").replace("~0", "~"))
        return node


def _kinds(node: Schema) -> list[str]:
    stated = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    if kinds := [kind for kind in _TYPES if kind in [str(each).lower() for each in stated]]:
        return kinds
    if node["properties"] or "items" in node or "prefixItems" in node:
        return ["object" if node["properties"] else "array"]
    return ["string"] if _choices(node) and all(isinstance(each, str) for each in _choices(node)) else []


def _in_words(node: Schema, kept: Schema) -> str:
    said = {*kept, "const"} if "enum" in kept else kept
    rules = [(key, node[key]) for key in _IN_WORDS if node.get(key) is not None and key not in said]
    words = [shorten(f"{key}: {json.dumps(value, ensure_ascii=False)}", _LONGEST_RULE) for key, value in rules]
    return f"({'; '.join(words)})" if words else ""


def _safe_names(names: list[str]) -> dict[str, str]:
    """Anthropic takes no argument with a name such as `$filter` or `ids[]`."""
    safe = {name: name for name in names if re.fullmatch(rf"[\w.-]{{1,{_LONGEST_NAME}}}", name, re.ASCII)}
    for name in names:
        stem = candidate = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[: _LONGEST_NAME - 8] or "_"
        number = 1
        while name not in safe and candidate in safe.values():
            number += 1
            candidate = f"{stem}_{number}"
        safe.setdefault(name, candidate)
    return safe


def _is_ordinary_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**53 and math.isfinite(value)


def _choices(node: Schema) -> list[Any]:
    return [node["const"]] if "const" in node else _sequence(node.get("enum"))


def _alternatives(node: Schema) -> list[Any]:
    return _sequence(node.get("oneOf")) + _sequence(node.get("anyOf"))


def _required(node: Schema) -> list[str]:
    return [name for name in _sequence(node.get("required")) if isinstance(name, str)]


def _mapping(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}


def _sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
