"""The program that runs the user's functions, one call at a time. One JSON message a line:

out:  {"tools": [...]} or {"error": ...}, once
in:   [NAME, ARGUMENTS_AS_JSON]
out:  {"text": ...} or {"error": ...}
"""

import asyncio
import inspect
import json
import os
import sys
import traceback
from collections.abc import Sequence
from typing import IO, Any

from pydantic import ValidationError
from pydantic_core import to_json

from squad.core.errors import SettingsError
from squad.core.limits import TOOL_OUTPUT_CHARACTERS, shorten
from squad.core.tool import describe
from squad_workers.extensions.modules import Function, explain, load


def serve(modules: Sequence[str], requests: IO[bytes], replies: IO[bytes]) -> None:
    def send(message: dict[str, Any]) -> None:
        replies.write(json.dumps(message).encode() + b"\n")
        replies.flush()

    try:
        functions = load(modules)
    except SettingsError as error:
        send({"error": str(error)})
        return
    send({"tools": [function.manifest for function in functions.values()]})
    # One loop for all calls, so that a module may keep an async client between them.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    for line in requests:
        name, arguments = json.loads(line)
        if name in functions:
            kind, text = _call(functions[name], arguments, loop)
        else:
            kind, text = "error", f"{name} has been removed since the worker started."
        send({kind: _fit(text)})


def _call(function: Function, arguments: str, loop: asyncio.AbstractEventLoop) -> tuple[str, str]:
    try:
        try:
            checked = function.arguments.model_validate_json(arguments)
        except ValidationError as error:
            accepted = ", ".join(function.manifest["parameters"]["properties"]) or "no arguments"
            return "error", f"Bad arguments for {function.name}: {describe(error)}. It takes: {accepted}."
        result = function.apply(checked)
        if inspect.iscoroutine(result):
            result = loop.run_until_complete(result)
    except BaseException as error:
        traceback.print_exc()
        return "error", f"{function.name} raised {explain(error)}"
    try:
        return "text", result if isinstance(result, str) else "" if result is None else to_json(result).decode()
    except Exception as error:
        return "error", f"{function.name} ran, but its result is not JSON ({shorten(str(error), 200)})."


def _fit(text: str) -> str:
    if len(text) > TOOL_OUTPUT_CHARACTERS:
        text = f"{text[: TOOL_OUTPUT_CHARACTERS - 200]}\n[Cut: the output has {len(text)} characters.]"
    return text.encode(errors="replace").decode()


def main() -> None:
    # The pipes move out of the way, so that `print` and `input` in a tool cannot reach them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    modules, sys.argv[1:] = sys.argv[1:], []
    try:
        serve(modules, requests, replies)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # Without waiting for any threads that the modules started.


if __name__ == "__main__":
    main()
