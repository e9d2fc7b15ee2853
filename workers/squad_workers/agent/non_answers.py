"""Recognises text that is no answer: reasoning and tool calls that a server failed to take out of a model's reply."""

import json
import re
from collections.abc import Collection

_REASONING_MARKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
# Some chat templates end the prompt with the opening mark, so the reply has only the closing one.
_LONE_END = re.compile(r"^</think>|</think>$", re.MULTILINE)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_CALL_MARK = re.compile(
    r"<(\w+:)?(tool_call|function_call|tool_use|tool_code)s?>|<function[= ]|<invoke name=|\[TOOL_(CALLS|REQUEST)\]"
    r"|<\|(python_tag|tool_call\w*)\|?>|<\uff5ctool\u2581call|\bto=functions\."
)
_NAME_FOLLOWS_WITHIN = 200
_JSON_START = re.compile(r"^ *[\[{]", re.MULTILINE)
_MOST_JSON_STARTS = 20


def without_reasoning(text: str) -> str:
    """Only reasoning at the start counts, so that an answer may speak of these marks."""
    for opening, closing in _REASONING_MARKS.items():
        if text.lstrip().startswith(opening):
            return text.partition(closing)[2].lstrip()
    if "</think>" in text and (end := _LONE_END.search(text)):
        before = text[: end.start()]
        if "<think>" not in before and before.count("```") % 2 == 0:
            return text[end.end() :].lstrip()
    return text


def is_written_call(text: str, tools: Collection[str]) -> bool:
    """Whether it holds a model's own markup for a call, or ends with a bare call to one of the tools."""
    prose = _CODE.sub("", text).strip()
    for mark in _CALL_MARK.finditer(prose):
        after = prose[mark.end() : mark.end() + _NAME_FOLLOWS_WITHIN]
        if mark.start() == 0 or (not re.match(r" [a-z]", after) and any(tool in after for tool in tools)):
            return True
    bare = text.strip().removesuffix("```").rstrip()
    in_python = re.fullmatch(r"(?:```\w*\s+)?\[?(?:print\()?(?:default_api\.)?([\w-]+)\(\w+=.*\)\]?", bare, re.DOTALL)
    if in_python:
        return in_python[1] in tools
    return _is_call(_closing_json(bare), tools)


def _closing_json(text: str) -> object:
    if text.endswith(("}", "]")):
        for start in list(_JSON_START.finditer(text))[:_MOST_JSON_STARTS]:
            try:
                return json.loads(text[start.start() :], strict=False)
            except (ValueError, RecursionError):
                continue
    return None


def _is_call(value: object, tools: Collection[str]) -> bool:
    match value:
        case {"description": _}:  # A tool's definition.
            return False
        case [dict(call), *_] | {"tool_calls": [dict(call), *_]} | {"function": dict(call)}:
            return _is_call(call, tools)
        case {"name": str(name), **rest} | {"tool": str(name), **rest} | {"function": str(name), **rest}:
            return name in tools and not {"arguments", "parameters", "args", "input"}.isdisjoint(rest)
    return False
