"""A fast model server for every wire, at http://127.0.0.1:PORT/DELAY_IN_MS. The last user message is its script.

steps N [P] N - 1 tool calls, then the answer. The first P calls are of `page`, and the rest of `lookup`
read N      N - 1 times a remark and a call that reads the next source file, then the answer
work N S    the same at a real model's pace: each call takes about S seconds, silent at first and then streaming
talk N      N pieces of text, at a real model's pace
child       the answer, once the parent has had time to begin waiting
parent [P]  starts a child, of preset P if given, then ends its reply
(any other) the answer
"""

import asyncio
import gc
import itertools
import re
import sys
import time
from functools import partial

from aiohttp import web
from pydantic_core import from_json

from benchmarks.dialects import DIALECTS, Reply
from benchmarks.sources import numbered, sources
from benchmarks.workload import ANSWER, CODING_STEPS, PIECES_A_SECOND, RESULT, WORD

_CHILD_SECONDS = 0.03
# Of a call at a real pace, this part is silent. Then come the pieces of text, and about this many other events.
_SILENT_PART, _OTHER_EVENTS = 0.6, 7
# Events that came all together would cost a client one read, and a real stream costs it one for each.
_EVENT_SECONDS = 0.001
_ANSWER = re.findall(r"\S+ ?", ANSWER)
_REMARK = (
    "That file does not settle how the error reaches the caller, so I will read {} next and follow the call there."
)


class Server:
    def __init__(self):
        self.counters = {"calls": 0, "finals": 0, "results": 0}
        self.traffic = {"events": 0, "request_bytes": 0, "all_request_bytes": 0}
        self.asked, self.answered = {}, {}
        self.opening = None
        self.ids = itertools.count()
        self.files = [(path, numbered(text)) for path, text in sources(CODING_STEPS).items()]
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def complete(self, wire, request):
        arrived, dialect = time.monotonic(), DIALECTS[wire]
        body = from_json(raw := await request.read())
        place = dialect.place(body)
        script, *arguments = place.task.split()
        self.asked[script], self.traffic["request_bytes"] = arrived, len(raw)
        self.traffic["all_request_bytes"] += len(raw)
        if not place.steps:
            self.opening = {"body": body, "client": request.headers.get("User-Agent"), "wire": wire}
        if delay := _silence(script, arguments) or int(request.match_info["delay"]) / 1000:
            await asyncio.sleep(delay)
        reply = self._reply(script, arguments, place.steps)
        self.counters["calls"] += 1
        self.counters["finals"] += not reply.tool
        self.counters["results"] += self._has_right_result(script, place)
        if not reply.tool:
            await self.may_answer.wait()
        if body.get("stream") or request.path.endswith(":streamGenerateContent"):
            pause = 1 / PIECES_A_SECOND if script in ("talk", "work") else _EVENT_SECONDS
            response = await self._stream(request, dialect.events(reply), pause)
        else:
            response = web.json_response(dialect.whole(reply))
        self.answered[script] = time.monotonic()
        return response

    async def state(self, _):
        moments = {"asked": self.asked, "answered": self.answered}
        return web.json_response({"counters": self.counters, "traffic": self.traffic, **moments})

    async def last_opening(self, _):
        return web.json_response(self.opening)

    async def hold(self, _):
        self.may_answer.clear()
        return web.json_response(None)

    async def release(self, _):
        self.may_answer.set()
        return web.json_response(None)

    def _has_right_result(self, script, place):
        if script in ("read", "work") and place.steps:
            return place.result == self.files[place.steps - 1][1]
        return place.result.startswith(RESULT)

    async def _stream(self, request, events, pause):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        began = time.monotonic()
        for number, event in enumerate(events):
            await asyncio.sleep(began + number * pause - time.monotonic())
            await response.write(event)
            self.traffic["events"] += 1
        return response

    def _reply(self, script, arguments, steps_done):
        id = str(next(self.ids))
        if script == "steps" and steps_done + 1 < int(arguments[0]):
            tool = "page" if arguments[1:] and steps_done < int(arguments[1]) else "lookup"
            return Reply(id, [], tool, {"q": f"{steps_done:05} " + "ab " * 46})  # A repeated call would be stopped.
        if script in ("read", "work") and steps_done + 1 < int(arguments[0]):
            path, _ = self.files[steps_done]
            pieces = re.findall(r"\S+ ?", _REMARK.format(path))
            if script == "work":
                count = round(float(arguments[1]) * (1 - _SILENT_PART) * PIECES_A_SECOND) - _OTHER_EVENTS
                pieces = list(itertools.islice(itertools.cycle(pieces), count))
            return Reply(id, pieces, "read_file", {"path": path})
        if script == "parent" and not steps_done:
            return Reply(id, [], "start_subagent", {"task": "child", "preset": next(iter(arguments), "bench")})
        return Reply(id, [WORD] * int(arguments[0]) if script == "talk" else _ANSWER)


def _silence(script, arguments):
    if script == "work":
        return float(arguments[1]) * _SILENT_PART
    return _CHILD_SECONDS if script == "child" else 0


def main(port):
    server, app = Server(), web.Application(client_max_size=2**26)
    for wire, dialect in DIALECTS.items():
        app.router.add_post(f"/{{delay}}/{dialect.path}", partial(server.complete, wire))
    app.router.add_get("/state", server.state)
    app.router.add_get("/opening", server.last_opening)
    app.router.add_get("/hold", server.hold)
    app.router.add_get("/release", server.release)
    gc.freeze()
    web.run_app(app, host="127.0.0.1", port=port, backlog=4096, access_log=None, print=None, shutdown_timeout=1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
