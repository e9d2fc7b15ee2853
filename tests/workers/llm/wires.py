"""Strict loopback servers that speak each provider's wire format.

Each one thinks and calls `read_file`, and then answers "Done" only if its reasoning came back intact.
"""

import json
from typing import NamedTuple

from aiohttp import web

from squad.testing.background import BackgroundServer
from squad.testing.transcript import find_flaw

KEY = "sk-wire-0123456789abcdef"
SIGNATURE = "c2lnbmVkLXRob3VnaHQ="
ARGUMENTS = {"path": "a.py"}


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict


class Wire:
    """Set `fault` to (status, JSON body, headers) to fail, or `truncate` to end streams early but cleanly."""

    format_1_fields = format_1_call_fields = ()

    @property
    def format_1(self):
        """Its first reply, as store format 1 holds it."""
        function = {"name": "read_file", "arguments": json.dumps(ARGUMENTS)}
        call = {"id": "call_1", "type": "function", "function": function, **dict(self.format_1_call_fields)}
        return {"role": "assistant", "tool_calls": [call], **dict(self.format_1_fields)}

    def __init__(self):
        self.requests = []
        self.fault = None
        self.truncate = False
        self.server = BackgroundServer(self.handle)
        self.environment = {self.url_variable: self.server.url + self.base}
        if self.key_variable:
            self.environment[self.key_variable] = KEY

    async def handle(self, http):
        seen = Seen(http.path, http.headers, await http.json())
        self.requests.append(seen)
        if self.fault:
            status, body, headers = self.fault
            return web.json_response(body, status=status, headers=headers)
        try:
            answer = self.answer(seen)
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            return web.json_response({"error": {"message": f"Refused {error!r} in {seen.body}"}}, status=400)
        if isinstance(answer, dict):
            return web.json_response(answer)
        events = answer[:2] if self.truncate else answer
        return web.Response(text="".join(map(self.frame, events)), content_type="text/event-stream")

    def frame(self, event):
        return f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


class Anthropic(Wire):
    name = "anthropic/claude-opus-4-6"
    key_variable, url_variable, base = "ANTHROPIC_API_KEY", "ANTHROPIC_API_BASE", ""
    thinking = (
        {"type": "thinking", "thinking": "Let me look.", "signature": SIGNATURE},
        {"type": "redacted_thinking", "data": "c2VjcmV0"},
        {"type": "thinking", "thinking": "", "signature": SIGNATURE[::-1]},
    )
    format_1_fields = (("thinking_blocks", list(thinking)),)

    def answer(self, seen):
        body = seen.body
        assert (seen.path, seen.headers["x-api-key"], body["model"]) == ("/v1/messages", KEY, "claude-opus-4-6")
        blocks = [block for message in body["messages"] for block in message["content"]]
        assert all(block["text"].strip() for block in blocks if block["type"] == "text"), "blank text"
        assert json.dumps(body).count('"cache_control"') <= 4, "too many cache marks"
        if len(body["messages"]) == 1:
            use = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": ARGUMENTS}
            return self.reply(body, [*self.thinking, use], "tool_use")
        *thinking, use = body["messages"][1]["content"]
        assert thinking == list(self.thinking), "thinking was changed"
        assert isinstance(use["input"], dict) and body["messages"][2]["content"][0]["tool_use_id"] == use["id"]
        return self.reply(body, [{"type": "text", "text": "Done"}], "end_turn")

    def reply(self, body, content, stop):
        usage = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        if not body.get("stream"):
            return {**message, "content": content, "stop_reason": stop, "usage": {**usage, "output_tokens": 20}}
        events = [{"type": "message_start", "message": {**message, "content": [], "usage": usage}}]
        for index, block in enumerate(content):
            start, deltas = self.split(block)
            events.append({"type": "content_block_start", "index": index, "content_block": {**block, **start}})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        end = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
        return [*events, end, {"type": "message_stop"}]

    def split(self, block):
        if block["type"] == "thinking":
            deltas = [{"type": "thinking_delta", "thinking": part} for part in halves(block["thinking"]) if part]
            signature = {"type": "signature_delta", "signature": block["signature"]}
            return {"thinking": "", "signature": ""}, [*deltas, signature]
        if block["type"] == "tool_use":
            parts = halves(json.dumps(block["input"]))
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in parts]
        if block["type"] == "text":
            return {"text": ""}, [{"type": "text_delta", "text": part} for part in halves(block["text"])]
        return {}, []

    def frame(self, event):
        return f"event: {event['type']}\n{super().frame(event)}"


class Gemini(Wire):
    name = "gemini/gemini-3-flash-preview"
    key_variable, url_variable, base = "GEMINI_API_KEY", "GEMINI_API_BASE", "/v1beta"
    format_1_fields = (
        ("reasoning_content", "Let me look."),
        ("provider_specific_fields", {"thought_signatures": [SIGNATURE]}),
    )
    format_1_call_fields = (
        ("id", f"call_1__thought__{SIGNATURE}"),
        ("provider_specific_fields", {"thought_signature": SIGNATURE}),
    )

    def answer(self, seen):
        path, _, method = seen.path.partition(":")
        assert (path, seen.headers["x-goog-api-key"]) == ("/v1beta/models/gemini-3-flash-preview", KEY)
        contents = seen.body["contents"]
        if len(contents) == 1:
            thoughts = [{"text": part, "thought": True} for part in halves("Let me look.")]
            use = {"functionCall": {"name": "read_file", "args": ARGUMENTS}, "thoughtSignature": SIGNATURE}
            parts = [*thoughts, use]
        else:
            use, result = contents[1]["parts"][-1], contents[2]["parts"][0]
            assert use["thoughtSignature"] == SIGNATURE, "the signature was changed"
            assert isinstance((use.get("functionCall") or use["function_call"])["args"], dict)
            assert (result.get("functionResponse") or result["function_response"])["name"] == "read_file"
            parts = [{"text": part} for part in halves("Done")]
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 15}
        usage |= {"thoughtsTokenCount": 5, "totalTokenCount": 120}
        if method == "generateContent":
            return {**self.candidate(parts, finishReason="STOP"), "usageMetadata": usage}
        last = {**self.candidate(parts[-1:], finishReason="STOP"), "usageMetadata": usage}
        return [*(self.candidate([part]) for part in parts[:-1]), last]

    def candidate(self, parts, **fields):
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **fields}]}


class OpenAI(Wire):
    name = "openai/gpt-5.5"
    key_variable, url_variable, base = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    reasoning = reasoning_pieces = ()
    cost = None

    def answer(self, seen):
        body = seen.body
        assert (seen.path, seen.headers["Authorization"]) == (f"{self.base}/chat/completions", f"Bearer {KEY}")
        assert body["model"] == self.name.partition("/")[2]
        assert not find_flaw(body["messages"])
        known = {"role", "content", "tool_calls", "tool_call_id", "reasoning_details"}
        assert all(set(message) <= known for message in body["messages"]), "unknown field"
        earlier = [message for message in body["messages"] if message["role"] == "assistant"]
        if earlier:
            assert earlier[0].get("reasoning_details", []) == list(self.reasoning), "reasoning was changed"
            assert isinstance(json.loads(earlier[0]["tool_calls"][0]["function"]["arguments"]), dict)
            return self.reply(body, {"content": "Done"}, [{"content": part} for part in halves("Done")], "stop")
        function = {"name": "read_file", "arguments": json.dumps(ARGUMENTS)}
        calls = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
        message = {"content": None, "refusal": None, "reasoning_details": list(self.reasoning) or None, **calls}
        deltas = [{"content": ""}, *({"reasoning_details": [piece]} for piece in self.reasoning_pieces), calls]
        return self.reply(body, message, deltas, "tool_calls")

    def reply(self, body, message, deltas, finish):
        head = {"id": "gen-1", "created": 1, "model": body["model"]}
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        usage["prompt_tokens_details"] = {"cached_tokens": 60}
        if self.cost is not None:
            usage["cost"] = self.cost
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
            return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        head["object"] = "chat.completion.chunk"
        choices = [{"index": 0, "delta": {"role": "assistant", **delta}} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        return [*({**head, "choices": [each]} for each in choices), {**head, "choices": [], "usage": usage}, "[DONE]"]


class OpenRouter(OpenAI):
    name = "openrouter/anthropic/claude-opus-4.6"
    key_variable, url_variable, base = "OPENROUTER_API_KEY", "OPENROUTER_API_BASE", "/api/v1"
    cost = 0.125
    reasoning = (
        {"type": "reasoning.text", "index": 0, "text": "Let me look.", "signature": SIGNATURE},
        {"type": "reasoning.encrypted", "index": 1, "data": "c2VjcmV0"},
    )
    reasoning_pieces = (
        {"type": "reasoning.text", "index": 0, "text": "Let me "},
        {"type": "reasoning.text", "index": 0, "text": "look."},
        {"type": "reasoning.text", "index": 0, "signature": SIGNATURE},
        reasoning[1],
    )
    format_1_fields = (("reasoning_details", list(reasoning)),)


class Cline(OpenRouter):
    name = "cline/anthropic/claude-opus-4.6"
    key_variable, url_variable = "CLINE_API_KEY", "CLINE_API_BASE"

    def answer(self, seen):
        answer = super().answer(seen)
        return {"success": True, "data": answer} if isinstance(answer, dict) else answer


class Ollama(Wire):
    name = "ollama_chat/squad-test:8b"
    key_variable, url_variable, base = None, "OLLAMA_API_BASE", ""

    def answer(self, seen):
        body = seen.body
        assert (seen.path, body["model"]) == ("/api/chat", "squad-test:8b")
        assert body["tools"][0]["function"]["name"] == "read_file"
        earlier = [message for message in body["messages"] if message["role"] == "assistant"]
        if earlier:
            assert isinstance(earlier[0]["tool_calls"][0]["function"]["arguments"], dict)
            assert body["messages"][-1]["role"] == "tool"
            message = {"content": "Done"}
        else:
            message = {"tool_calls": [{"function": {"name": "read_file", "arguments": ARGUMENTS}}]}
        end = {"done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20}
        if not body.get("stream"):
            return self.line(message, **end)
        return [self.line({}, done=False), self.line(message, done=False), self.line({}, **end)]

    def line(self, message, **fields):
        return {"model": "squad-test:8b", "message": {"role": "assistant", "content": "", **message}, **fields}

    def frame(self, event):
        return json.dumps(event) + "\n"


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


WIRES = {wire.__name__.lower(): wire for wire in (Anthropic, Gemini, OpenAI, OpenRouter, Cline, Ollama)}
