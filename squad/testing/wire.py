"""Answers in OpenAI's wire format."""

import json
import math
import re
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from aiohttp import web

from squad.testing.answers import Call, Cut, Fault, Reply
from squad.testing.request import Request

_CHARACTERS_PER_TOKEN = 4


def prompt_tokens(request: Request) -> int:
    return _tokens(json.dumps([request.messages, request.body.get("tools") or []], ensure_ascii=False))


def error_response(fault: Fault, code: str | None = None) -> web.Response:
    kind = "server_error" if fault.status >= 500 else "invalid_request_error"
    error = {"message": fault.message, "type": kind, "param": None, "code": code}
    headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
    return web.json_response({"error": error}, status=fault.status, headers=headers)


def overflow_response(window: int, tokens: int) -> web.Response:
    message = (
        f"This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
    )
    return error_response(Fault(400, message), "context_length_exceeded")


def reply_response(request: Request, reply: Reply) -> web.Response:
    completion = _completion(request, reply)
    if not request.body.get("stream"):
        return web.json_response(completion)
    events = "".join(map(_event, _chunks(request, completion))) + "data: [DONE]\n\n"
    return web.Response(text=events, content_type="text/event-stream")


async def cut_response(http: web.Request, request: Request, cut: Cut) -> web.StreamResponse:
    completion = _completion(request, Reply(cut.text))
    if request.body.get("stream"):
        unfinished = (each for each in _chunks(request, completion) if each["choices"])
        start = "".join(_event(each) for each in unfinished if not each["choices"][0]["finish_reason"])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    else:
        whole = json.dumps(completion)
        start = whole[: len(whole) // 2]
        response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": str(len(whole))})
    await response.prepare(http)
    await response.write(start.encode())
    if http.transport:
        http.transport.close()
    return response


def _tokens(text: str) -> int:
    return math.ceil(len(text) / _CHARACTERS_PER_TOKEN)


def _output_tokens(reply: Reply) -> int:
    if reply.output_tokens is not None:
        return reply.output_tokens
    return _tokens(reply.text + "".join(each.arguments for each in reply.calls))


def _cut_to(reply: Reply, tokens: int) -> Reply:
    room = tokens * _CHARACTERS_PER_TOKEN
    text = reply.text[:room]
    room -= len(text)
    calls = []
    for each in reply.calls:
        if room > 0:
            calls.append(replace(each, arguments=each.arguments[:room]))
        room -= len(each.arguments)
    return replace(reply, text=text, calls=calls, finish_reason="length", output_tokens=tokens)


def _tool_call(call: Call) -> dict[str, Any]:
    id = f"call_{uuid.uuid4().hex[:24]}" if call.id is None else call.id
    return {"id": id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _completion(request: Request, reply: Reply) -> dict[str, Any]:
    limit = request.body.get("max_completion_tokens") or request.body.get("max_tokens")
    if limit and _output_tokens(reply) > limit:
        reply = _cut_to(reply, limit)
    message: dict[str, Any] = {"role": "assistant", "content": reply.text or None, **(reply.extra or {})}
    if reply.calls:
        message["tool_calls"] = [_tool_call(each) for each in reply.calls]
    finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
    read = prompt_tokens(request) if reply.input_tokens is None else reply.input_tokens
    written = _output_tokens(reply)
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(request.at),
        "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _deltas(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {key: value for key, value in message.items() if key not in ("content", "tool_calls")}
    for piece in re.findall(r".{1,16}", message["content"] or "", re.DOTALL):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls", ())):
        arguments = call["function"]["arguments"]
        half = len(arguments) // 2
        yield {
            "tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": arguments[:half]}}]
        }
        yield {"tool_calls": [{"index": index, "function": {"arguments": arguments[half:]}}]}


def _chunks(request: Request, completion: dict[str, Any]) -> Iterator[dict[str, Any]]:
    head = {key: completion[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    (choice,) = completion["choices"]
    for delta in _deltas(choice["message"]):
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (request.body.get("stream_options") or {}).get("include_usage"):
        yield {**head, "choices": [], "usage": completion["usage"]}


def _event(chunk: dict[str, Any]) -> str:
    return f"data: {json.dumps(chunk)}\n\n"
