"""A fast OpenAI-compatible server, at http://127.0.0.1:PORT/DELAY_IN_MS/v1. The last user message is its script.

steps N     N - 1 calls of `lookup`, then the answer
child       the answer, once the parent has had time to begin waiting
parent [P]  starts a child, of preset P if given, then ends its reply
(any other) the answer
"""

import asyncio
import gc
import itertools
import json
import sys
import time

from aiohttp import web

from benchmarks.workload import ANSWER, RESULT

_CHILD_SECONDS = 0.03
_USAGE = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}


class Server:
    def __init__(self):
        self.counters = {"calls": 0, "finals": 0, "results": 0}
        self.asked, self.answered = {}, {}
        self.opening = None
        self.ids = itertools.count()

    async def complete(self, request):
        arrived = time.monotonic()
        body = json.loads(await request.read())
        messages = body["messages"]
        since = next(place for place, message in enumerate(reversed(messages)) if message["role"] == "user")
        script, _, argument = messages[-1 - since]["content"].partition(" ")
        self.asked[script] = arrived
        if not since:
            self.opening = {"body": body, "client": request.headers.get("User-Agent")}
        if delay := _CHILD_SECONDS if script == "child" else int(request.match_info["delay"]) / 1000:
            await asyncio.sleep(delay)
        message = self._message(script, argument, since // 2)
        self.counters["calls"] += 1
        self.counters["finals"] += "tool_calls" not in message
        self.counters["results"] += messages[-1]["role"] == "tool" and messages[-1]["content"].startswith(RESULT)
        response = web.json_response(self._completion(body["model"], message))
        self.answered[script] = time.monotonic()
        return response

    async def state(self, _):
        return web.json_response({"counters": self.counters, "asked": self.asked, "answered": self.answered})

    async def last_opening(self, _):
        return web.json_response(self.opening)

    def _message(self, script, argument, steps_done):
        if script == "steps" and steps_done + 1 < int(argument):
            return self._call("lookup", q=f"{steps_done:05} " + "ab " * 46)  # The same call each time would be stopped.
        if script == "parent" and not steps_done:
            return self._call("start_subagent", task="child", preset=argument or "bench")
        return {"role": "assistant", "content": ANSWER}

    def _call(self, name, **arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{next(self.ids)}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    def _completion(self, model, message):
        finish = "tool_calls" if "tool_calls" in message else "stop"
        return {
            "id": f"chatcmpl-{next(self.ids)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": _USAGE,
        }


def main(port):
    server, app = Server(), web.Application(client_max_size=2**26)
    app.router.add_post("/{delay}/v1/chat/completions", server.complete)
    app.router.add_get("/state", server.state)
    app.router.add_get("/opening", server.last_opening)
    gc.freeze()
    web.run_app(app, host="127.0.0.1", port=port, backlog=4096, access_log=None, print=None, shutdown_timeout=1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
