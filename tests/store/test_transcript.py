"""`transcript()` gives what the first release gave, however a message is stored now."""

import json

from squad.core.messages import CHAT, keeping

CALL = {"id": "c", "type": "function", "function": {"name": "read_file", "arguments": "{}"}}


def test_a_reply_shows_its_reasoning_and_signatures(hub, squad, model):
    model.script = ["Done."]
    agent = squad.start("Go")
    agent.wait(30)
    reasoning, signature = {"reasoning_content": "Let me look."}, {"extra_content": {"signature": "s"}}
    reply = keeping({"role": "assistant", "tool_calls": [CALL]}, CHAT, {"fields": reasoning, "calls": {"c": signature}})
    hub.redis.client.lset(f"squad:transcript:{agent.id}", 1, json.dumps(reply))

    assert agent.transcript()[1] == {"role": "assistant", "tool_calls": [CALL | signature], **reasoning}
