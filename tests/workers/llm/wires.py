"""Strict loopback servers that speak each provider's wire format.

Each holds every request to its vendor's types and rules, and answers 400 to one that breaks them. By default it thinks
and calls `read_file`, and then answers "Done" only if its reasoning came back intact. A `script` replaces that.
"""

import json
from typing import NamedTuple

from aiohttp import web

from squad.testing.background import BackgroundServer
from tests.workers.llm import vendor_rules, vendor_types

KEY = "sk-wire-0123456789abcdef"
SIGNATURE = "c2lnbmVkLXRob3VnaHQ="
ARGUMENTS = {"path": "a.py"}


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict


class Say(NamedTuple):
    """A reply in no provider's format."""

    text: str = ""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments."""
    is_cut: bool = False


class Wire:
    """Set `fault` to (status, JSON body, headers) to fail, or `truncate` to end streams early but cleanly.

    `script` is a list of `Say`s, which are used up in order, or a function from a `Seen` to one.
    """

    format_1_fields = format_1_call_fields = ()

    @property
    def format_1(self):
        """Its first reply, as store format 1 holds it."""
        function = {"name": "read_file", "arguments": json.dumps(ARGUMENTS)}
        call = {"id": "call_1", "type": "function", "function": function, **dict(self.format_1_call_fields)}
        return {"role": "assistant", "tool_calls": [call], **dict(self.format_1_fields)}

    def __init__(self):
        self.requests = []
        self.refused = []
        self.script = None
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
            vendor_rules.check_unicode(seen.body)
            self.check(seen)
            answer = self.answer(seen) if self.script is None else self.say(seen, self.next_line(seen))
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            self.refused.append(repr(error))
            return web.json_response({"error": {"message": f"Refused {error!r} in {seen.body}"}}, status=400)
        if isinstance(answer, dict):
            return web.json_response(answer)
        events = answer[:2] if self.truncate else answer
        return web.Response(text="".join(map(self.frame, events)), content_type="text/event-stream")

    def next_line(self, seen):
        return self.script(seen) if callable(self.script) else self.script.pop(0)

    def numbered(self, calls):
        """Each call with a number that no other has."""
        return [(f"{len(self.requests):03}{index:02}", *call) for index, call in enumerate(calls)]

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

    def check(self, seen):
        body, betas = seen.body, seen.headers.get("anthropic-beta", "")
        assert (seen.path, seen.headers["x-api-key"]) == ("/v1/messages", KEY) and seen.headers["anthropic-version"]
        assert body["model"] == self.name.partition("/")[2]
        vendor_types.check_typed_dict(body, vendor_types.ANTHROPIC_BETA if betas else vendor_types.ANTHROPIC)
        vendor_rules.check_claude(body)
        binding = body.get("thinking", {}).get("block_binding", {})
        if binding.get("prefix_mismatch_behavior") == "drop_block" and "thinking-binding-controls" in betas:
            return
        turns = vendor_rules.claude_turns(body["messages"])
        for index, (_, blocks) in enumerate(turns):
            for block in blocks:
                if block["type"] == "thinking" and block not in self.thinking:
                    signature = self.signature(body, turns[:index], block["thinking"])
                    assert block["signature"] == signature, "Invalid `signature` in `thinking` block"

    def signature(self, body, turns, thought):
        return vendor_rules.sign(thought)

    def thought(self, body):
        text = f"Thought {len(self.requests)}."
        signature = self.signature(body, vendor_rules.claude_turns(body["messages"]), text)
        return {"type": "thinking", "thinking": text, "signature": signature}

    def say(self, seen, line):
        content = [self.thought(seen.body), *([{"type": "text", "text": line.text}] if line.text else [])]
        for number, name, arguments in self.numbered(line.calls):
            content.append({"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments})
        return self.reply(seen.body, content, "max_tokens" if line.is_cut else "tool_use" if line.calls else "end_turn")

    def answer(self, seen):
        body = seen.body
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


class NewestClaude(Anthropic):
    """A scripted reply's signature also covers the system prompt, the tools and all earlier messages."""

    name = "anthropic/claude-opus-5-5"

    def check(self, seen):
        super().check(seen)
        assert seen.body.get("thinking", {}).get("type") not in ("enabled", "disabled"), "this model always thinks"

    def signature(self, body, turns, thought):
        return vendor_rules.sign(vendor_rules.claude_prefix(body, turns), thought)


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

    def check(self, seen):
        path = f"/v1beta/models/{self.name.partition('/')[2]}"
        assert (seen.path.partition(":")[0], seen.headers["x-goog-api-key"]) == (path, KEY)
        vendor_types.check_gemini(seen.body)
        vendor_rules.check_gemini(seen.body, {SIGNATURE, *map(vendor_rules.sign, range(len(self.requests)))})

    def say(self, seen, line):
        parts = [{"text": line.text}] if line.text or not line.calls else []
        parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in line.calls]
        parts[-max(len(line.calls), 1)]["thoughtSignature"] = vendor_rules.sign(len(self.requests))
        return self.reply(seen, parts, "MAX_TOKENS" if line.is_cut else "STOP")

    def answer(self, seen):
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
        return self.reply(seen, parts, "STOP")

    def reply(self, seen, parts, finish):
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 15}
        usage |= {"thoughtsTokenCount": 5, "totalTokenCount": 120}
        if seen.path.endswith(":generateContent"):
            return {**self.candidate(parts, finishReason=finish), "usageMetadata": usage}
        last = {**self.candidate(parts[-1:], finishReason=finish), "usageMetadata": usage}
        return [*(self.candidate([part]) for part in parts[:-1]), last]

    def candidate(self, parts, **fields):
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **fields}]}


class OpenAI(Wire):
    name = "openai/gpt-5.5"
    key_variable, url_variable, base = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    reasoning = reasoning_pieces = ()
    cost = None
    extensions = ()
    """The keys that this server takes beyond OpenAI's."""

    def check(self, seen):
        body = seen.body
        assert (seen.path, seen.headers["Authorization"]) == (f"{self.base}/chat/completions", f"Bearer {KEY}")
        assert body["model"] == self.name.partition("/")[2]
        vendor_types.check_typed_dict(vendor_rules.without(body, *self.extensions), vendor_types.CHAT)
        vendor_rules.check_chat(body)

    def say(self, seen, line):
        calls = [
            {"index": index, "id": f"call{number}", "type": "function"}
            | {"function": {"name": name, "arguments": json.dumps(arguments)}}
            for index, (number, name, arguments) in enumerate(self.numbered(line.calls))
        ]
        message = {"content": line.text, "tool_calls": calls or None}
        finish = "length" if line.is_cut else "tool_calls" if calls else "stop"
        return self.reply(seen.body, message, [message], finish)

    def answer(self, seen):
        body = seen.body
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
    extensions = ("cache_control", "reasoning", "reasoning_details", "usage")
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


class Mistral(OpenAI):
    name = "openai/mistral-large-latest"

    def check(self, seen):
        super().check(seen)
        vendor_rules.check_mistral(seen.body)


class Responses(Wire):
    name = "openai/responses/gpt-5.5"
    key_variable, url_variable, base = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
    format_1_fields = (("reasoning_items", [reasoning]),)

    def check(self, seen):
        assert (seen.path, seen.headers["Authorization"]) == ("/v1/responses", f"Bearer {KEY}")
        assert seen.body["model"] == self.name.rpartition("/")[2]
        vendor_types.check_responses(seen.body)
        given_out = {f"rs_{number:03}": vendor_rules.sign(number) for number in range(len(self.requests))}
        vendor_rules.check_responses(seen.body, {"rs_1": SIGNATURE, **given_out})

    def say(self, seen, line):
        number = len(self.requests)
        output = [self.reasoning | {"id": f"rs_{number:03}", "encrypted_content": vendor_rules.sign(number)}]
        if line.text:
            output.append(self.message(line.text, "commentary" if line.calls else "final_answer"))
        output += [self.call(*call) for call in self.numbered(line.calls)]
        return self.reply(seen.body, output, "max_output_tokens" if line.is_cut else None)

    def answer(self, seen):
        items = seen.body["input"]
        if not (calls := [item for item in items if item.get("type") == "function_call"]):
            return self.reply(seen.body, [self.reasoning, self.call(1, "read_file", ARGUMENTS)])
        assert items[items.index(calls[0]) - 1].get("id") == "rs_1", "reasoning was lost"
        return self.reply(seen.body, [self.message("Done", "final_answer")])

    def message(self, text, phase):
        item = {"type": "message", "id": f"msg_{len(self.requests)}", "role": "assistant", "status": "completed"}
        return item | {"phase": phase, "content": [{"type": "output_text", "text": text, "annotations": []}]}

    def call(self, number, name, arguments):
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "status": "completed"}
        return item | {"name": name, "arguments": json.dumps(arguments)}

    def reply(self, body, output, incomplete=None):
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        usage |= {"input_tokens_details": {"cached_tokens": 60}, "output_tokens_details": {"reasoning_tokens": 5}}
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
        whole = head | {"status": "incomplete" if incomplete else "completed", "output": output, "usage": usage}
        whole["incomplete_details"] = incomplete and {"reason": incomplete}
        if not body.get("stream"):
            return whole
        events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
        for index, item in enumerate(output):
            start, deltas = self.split(item)
            events.append({"type": "response.output_item.added", "output_index": index, "item": item | start})
            events += [{"output_index": index, "item_id": item["id"], **delta} for delta in deltas]
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        events.append({"type": f"response.{whole['status']}", "response": whole})
        return [event | {"sequence_number": number} for number, event in enumerate(events)]

    def split(self, item):
        if item["type"] == "message":
            delta = {"type": "response.output_text.delta", "content_index": 0}
            return {"content": []}, [delta | {"delta": part} for part in halves(item["content"][0]["text"])]
        if item["type"] == "function_call":
            delta = {"type": "response.function_call_arguments.delta"}
            return {"arguments": ""}, [delta | {"delta": part} for part in halves(item["arguments"])]
        return {"encrypted_content": "partial"}, []

    def frame(self, event):
        return f"event: {event['type']}\n{super().frame(event)}"


class Cline(OpenRouter):
    name = "cline/anthropic/claude-opus-4.6"
    key_variable, url_variable = "CLINE_API_KEY", "CLINE_API_BASE"

    def reply(self, *details):
        answer = super().reply(*details)
        return {"success": True, "data": answer} if isinstance(answer, dict) else answer


class Ollama(Wire):
    name = "ollama_chat/squad-test:8b"
    key_variable, url_variable, base = None, "OLLAMA_API_BASE", ""

    def check(self, seen):
        assert (seen.path, seen.body["model"]) == ("/api/chat", "squad-test:8b")

    def say(self, seen, line):
        calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in line.calls]
        message = {"content": line.text, **({"tool_calls": calls} if calls else {})}
        return self.reply(seen.body, message, "length" if line.is_cut else "stop")

    def answer(self, seen):
        body = seen.body
        assert body["tools"][0]["function"]["name"] == "read_file"
        earlier = [message for message in body["messages"] if message["role"] == "assistant"]
        if earlier:
            assert isinstance(earlier[0]["tool_calls"][0]["function"]["arguments"], dict)
            assert body["messages"][-1]["role"] == "tool"
            message = {"content": "Done"}
        else:
            message = {"tool_calls": [{"function": {"name": "read_file", "arguments": ARGUMENTS}}]}
        return self.reply(body, message, "stop")

    def reply(self, body, message, finish):
        end = {"done": True, "done_reason": finish, "prompt_eval_count": 100, "eval_count": 20}
        if not body.get("stream"):
            return self.line(message, **end)
        return [self.line({}, done=False), self.line(message, done=False), self.line({}, **end)]

    def line(self, message, **fields):
        return {"model": "squad-test:8b", "message": {"role": "assistant", "content": "", **message}, **fields}

    def frame(self, event):
        return json.dumps(event) + "\n"


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


WIRES = {wire.__name__.lower(): wire for wire in (Anthropic, Gemini, OpenAI, Responses, OpenRouter, Cline, Ollama)}
"""The contract suite runs on each of these."""
SERVERS = WIRES | {"newest_claude": NewestClaude, "mistral": Mistral}
