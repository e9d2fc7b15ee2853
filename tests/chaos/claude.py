"""Plays the same script on Anthropic's wire. A reply's stream is open while the script waits, so faults land in it."""

import json
import uuid
from contextlib import suppress

from aiohttp import web

from squad.testing.answers import play
from squad.testing.background import BackgroundServer
from squad.testing.request import Request

NAME = "anthropic/claude-sonnet-4-6"
_THOUGHT = {"type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmVk"}


class Claude(BackgroundServer):
    """It logs each request among those of `model`, in the chat format, so that one audit covers both wires."""

    def __init__(self, model):
        super().__init__(self._answer)
        self._model = model

    async def _answer(self, http):
        body = await http.json()
        if not body["stream"] or any(m["content"][0] != _THOUGHT for m in body["messages"] if m["role"] == "assistant"):
            return web.json_response({"error": {"message": "No stream, or a reply lost its thinking."}}, status=400)
        messages = [{"role": "system", "content": ""}, *(each for turn in body["messages"] for each in _as_chat(turn))]
        request = Request({"model": NAME, "messages": messages}, http.headers)
        self._model.requests.append(request)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionResetError):  # Its worker was killed.
            await response.prepare(http)
            await self._stream(request, response)
        return response

    async def _stream(self, request, response):
        start = _event("message_start", message={"role": "assistant", "content": [], "usage": {"input_tokens": 100}})
        await response.write(start + _block(0, _THOUGHT))
        reply = await play(self._model.script, request)
        for index, call in enumerate(reply.calls, 1):
            use = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call.name, "input": {}}
            await response.write(_block(index, use, {"type": "input_json_delta", "partial_json": call.arguments}))
        if not reply.calls:
            await response.write(_block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
        ending = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
        await response.write(
            _event("message_delta", delta=ending, usage={"output_tokens": 20}) + _event("message_stop")
        )


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def _block(index, start, delta=None):
    middle = _event("content_block_delta", index=index, delta=delta) if delta else b""
    opening = _event("content_block_start", index=index, content_block=start)
    return opening + middle + _event("content_block_stop", index=index)


def _as_chat(turn):
    blocks = turn["content"]
    if turn["role"] == "assistant":
        calls = [_as_call(block) for block in blocks if block["type"] == "tool_use"]
        return [{"role": "assistant", "content": _text(blocks), **({"tool_calls": calls} if calls else {})}]
    return [
        {"role": "tool", "tool_call_id": block["tool_use_id"], "content": _text(block["content"])}
        if block["type"] == "tool_result"
        else {"role": "user", "content": block["text"]}
        for block in blocks
    ]


def _as_call(use):
    function = {"name": use["name"], "arguments": json.dumps(use["input"])}
    return {"id": use["id"], "type": "function", "function": function}


def _text(blocks):
    return "".join(block.get("text", "") for block in blocks)
