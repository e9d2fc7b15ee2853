import asyncio
import json
import sys
from types import SimpleNamespace

import pytest

from squad_workers.agent.model import Request
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.wires.chat_format.messages import outgoing
from squad_workers.llm.wires.event_stream import EventStream
from squad_workers.llm.wires.openai_chat import OpenAIChatWire
from squad_workers.llm.wires.upload import Upload

LOCAL = {"OPENAI_BASE_URL": "http://localhost/v1"}

pytestmark = pytest.mark.parametrize("route", ["lean"], indirect=True)


@pytest.mark.parametrize(
    ("response", "events"),
    [
        (b'\n: busy\r\n\r\nevent: a\ndata: {"a":\ndata: 1}\n\ndata: 2\r\n\r\ndata: cut', [b'{"a":\n1}', b"2"]),
        (b'\n\n{\n"a": 1}\n\n', [b'{\n"a": 1}']),
    ],
)
def test_events_do_not_depend_on_where_the_network_splits_them(response, events):
    for size in range(1, len(response) + 1):
        stream, blocks = EventStream(), [response[start : start + size] for start in range(0, len(response), size)]
        assert [event.strip() for block in [*blocks, b""] for event in stream.feed(block)] == events


def body_of(url, messages, memo):
    wire = OpenAIChatWire(Endpoint.of("openai/small", {"OPENAI_BASE_URL": url}), 30)
    body = json.loads(b"".join(asyncio.run(wire.prepare(Request(messages, memo=memo)))[0]))  # Nothing is sent.
    assert body["messages"] == outgoing(messages, wire.endpoint)
    return body


def test_a_body_follows_a_transcript_that_grows_shrinks_and_changes():
    messages = [{"role": ("user", "assistant")[number % 2], "content": str(number)} for number in range(7)]
    changed = [*messages[:2], {"role": "user", "content": "new"}, *messages[3:]]
    memo = {}
    for shown in (messages[:1], messages[:5], messages, messages[:3], changed, messages):
        body_of("http://localhost/v1", shown, memo)


def test_a_message_that_was_sent_keeps_no_encoded_copy_of_its_text():
    message = {"role": "user", "content": "→" * 10_000}
    size = sys.getsizeof(message["content"])
    asyncio.run(OpenAIChatWire(Endpoint.of("openai/small", LOCAL), 30).prepare(Request([message])))
    assert (message["content"], sys.getsizeof(message["content"])) == ("→" * 10_000, size)


def test_a_body_goes_out_whole_in_blocks_no_larger_than_they_must_be():
    pieces, blocks = [b"{", *(b"%09999d" % number for number in range(60)), b"", b"x" * 300_000, b"}"], []

    async def write(block):
        blocks.append(block)

    upload = Upload(pieces)
    asyncio.run(upload.write(SimpleNamespace(write=write)))
    assert (b"".join(blocks), upload.size) == (b"".join(pieces), sum(map(len, pieces)))
    assert list(map(len, blocks)) == [259_975, 259_974, 79_992, 300_000, 1]


def test_a_call_to_another_machine_is_always_streamed():
    task = [{"role": "user", "content": "Go"}]
    assert [body_of(f"http://{host}/v1", task, {}).get("stream") for host in ("a.invalid", "[::1]")] == [True, None]
