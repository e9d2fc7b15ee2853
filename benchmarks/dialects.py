"""How the model server reads a request and writes a reply, on each provider's wire."""

import json
import time
from typing import NamedTuple

_ARGUMENT_PIECE = 12


class Place(NamedTuple):
    """Where a request stands: the last message from the user, the calls since then, and the latest result."""

    task: str
    steps: int
    result: str


class Reply(NamedTuple):
    """Text in pieces, or one call. On Anthropic's wire it may have both."""

    id: str
    pieces: list[str]
    tool: str | None = None
    arguments: dict | None = None

    @property
    def text(self):
        return "".join(self.pieces)

    @property
    def argument_pieces(self):
        whole = json.dumps(self.arguments)
        return [whole[start : start + _ARGUMENT_PIECE] for start in range(0, len(whole), _ARGUMENT_PIECE)]


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _place(items, result_in, task_in):
    results = []
    for item in reversed(items):
        if (result := result_in(item)) is not None:
            results.append(result)
        elif item.get("role") == "user":
            return Place(task_in(item), len(results), results[0] if results else "")
    raise ValueError("The request has no task.")


def _event(data, name=None):
    heading = f"event: {name}\n" if name else ""
    return f"{heading}data: {json.dumps(data)}\n\n".encode()


class Chat:
    path = "v1/chat/completions"
    _usage = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}

    def place(self, body):
        def result_in(message):
            return _text(message["content"]) if message["role"] == "tool" else None

        return _place(body["messages"], result_in, lambda message: _text(message["content"]))

    def whole(self, reply):
        message = {"role": "assistant", "content": reply.text or None}
        if reply.tool:
            message["tool_calls"] = [self._call(reply, json.dumps(reply.arguments))]
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tool else "stop"}
        return self._head(reply, "chat.completion") | {"choices": [choice], "usage": self._usage}

    def events(self, reply):
        head = self._head(reply, "chat.completion.chunk")
        deltas = [{"role": "assistant"}, *({"content": piece} for piece in reply.pieces)]
        if reply.tool:
            calls = [self._call(reply, ""), *({"function": {"arguments": piece}} for piece in reply.argument_pieces)]
            deltas += [{"tool_calls": [{"index": 0, **call}]} for call in calls]
        for delta in deltas:
            yield _event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
        yield _event(head | {"choices": [last], "usage": self._usage}) + b"data: [DONE]\n\n"

    def _head(self, reply, kind):
        return {"id": f"chatcmpl-{reply.id}", "object": kind, "created": int(time.time()), "model": "scripted"}

    def _call(self, reply, arguments):
        return {"id": f"call_{reply.id}", "type": "function", "function": {"name": reply.tool, "arguments": arguments}}


class Anthropic:
    path = "v1/messages"

    def place(self, body):
        def result_in(message):
            last = message["content"][-1]
            return _text(last["content"]) if isinstance(last, dict) and last["type"] == "tool_result" else None

        def task_in(message):
            """The user's messages in a row are one here, as when a fork's note comes before its task."""
            return content if isinstance(content := message["content"], str) else _text(content[-1:])

        return _place(body["messages"], result_in, task_in)

    def whole(self, reply):
        blocks = [{"type": "text", "text": reply.text}] if reply.pieces else []
        if reply.tool:
            blocks.append({"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool, "input": reply.arguments})
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": blocks,
            "stop_reason": "tool_use" if reply.tool else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 100, "output_tokens": 50},
        }

    def events(self, reply):
        def event(kind, **fields):
            return _event({"type": kind, **fields}, kind)

        whole = self.whole(reply)
        yield event("message_start", message=whole | {"content": [], "stop_reason": None})
        stop = b""
        for index, block in enumerate(whole["content"]):
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in reply.pieces]
            if block["type"] == "tool_use":
                empty = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in reply.argument_pieces]
            yield stop + event("content_block_start", index=index, content_block=block | empty)
            for delta in deltas:
                yield event("content_block_delta", index=index, delta=delta)
            stop = event("content_block_stop", index=index)
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield stop + event("message_delta", delta=ending, usage=whole["usage"]) + event("message_stop")


class Responses:
    path = "v1/responses"

    def place(self, body):
        def result_in(item):
            return _text(item["output"]) if item.get("type") == "function_call_output" else None

        return _place(body["input"], result_in, lambda item: _text(item["content"]))

    def whole(self, reply):
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": content}
        if reply.tool:
            item = {"type": "function_call", "id": f"fc_{reply.id}", "call_id": f"call_{reply.id}"}
            item |= {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": int(time.time()),
            "model": "scripted",
            "status": "completed",
            "output": [item | {"status": "completed"}],
            "usage": {"input_tokens": 100, "output_tokens": 50, "total_tokens": 150, **details},
        }

    def events(self, reply):
        def event(kind, **fields):
            return _event({"type": f"response.{kind}", **fields}, f"response.{kind}")

        whole = self.whole(reply)
        [item] = whole["output"]
        empty, kind, pieces = {"content": []}, "output_text.delta", reply.pieces
        if reply.tool:
            empty, kind, pieces = {"arguments": ""}, "function_call_arguments.delta", reply.argument_pieces
        yield event("created", response=whole | {"status": "in_progress", "output": [], "usage": None})
        yield event("output_item.added", output_index=0, item=item | empty | {"status": "in_progress"})
        for piece in pieces:
            yield event(kind, output_index=0, content_index=0, item_id=item["id"], delta=piece)
        yield event("output_item.done", output_index=0, item=item) + event("completed", response=whole)


class Gemini:
    path = "v1beta/models/{call}"

    def place(self, body):
        def result_in(content):
            response = content["parts"][-1].get("functionResponse")
            return response and str(response["response"].get("output", ""))

        return _place(body["contents"], result_in, lambda content: _text(content["parts"]))

    def whole(self, reply):
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}} if reply.tool else {"text": reply.text}
        return self._response(part, finishReason="STOP")

    def events(self, reply):
        """A call comes whole."""
        for piece in reply.pieces[:-1]:
            yield _event(self._response({"text": piece}))
        yield _event(self.whole(reply._replace(pieces=reply.pieces[-1:])))

    def _response(self, part, **ending):
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0, **ending}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 50, "totalTokenCount": 150},
            "modelVersion": "scripted",
        }


DIALECTS = {"chat": Chat(), "Anthropic": Anthropic(), "Responses": Responses(), "Gemini": Gemini()}
