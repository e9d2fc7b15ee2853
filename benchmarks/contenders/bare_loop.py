"""The least that an agent can do. It stores nothing."""

import json

from benchmarks.workload import lookup


async def turn(ask, opening):
    messages = list(opening)
    while calls := (reply := await ask(messages)).get("tool_calls"):
        messages.append(reply)
        for call in calls:
            result = await lookup(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return reply["content"]
