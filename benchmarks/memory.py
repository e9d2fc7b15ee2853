"""A worker's memory while it runs many long sessions that read real code, and afterwards."""

import asyncio
import json
import os
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from aiohttp import web
from pydantic_core import from_json

from benchmarks.dialects import DIALECTS, Reply
from benchmarks.model import Model
from benchmarks.processes import own_megabytes
from benchmarks.results import require, show
from benchmarks.stack import MODEL, Stack, write_preset
from benchmarks.workload import ANSWER, squad_name
from squad_workers.runtime.loop_thread import LoopThread
from tests.harness import free_port

_FILE_CHARACTERS = 40_000
_AFTERWARDS_SECONDS = 8
# Python holds a text at two bytes a character once it has one such as this arrow.
_CASES = {
    "Anthropic's wire": (squad_name("Anthropic"), ""),
    "The chat wire": (MODEL, ""),
    "Anthropic's wire, with an arrow in each file": (squad_name("Anthropic"), "# →\n"),
}


def run(quick):
    sessions, files = (2, 3) if quick else (50, 43)
    for name, (model_name, heading) in _CASES.items():
        with _reading_model() as model, Stack() as stack, stack.worker(model, "providers", sessions) as worker:
            _write_project(stack.project, files, heading)
            start = partial(stack.squad.start, preset="code", model=model_name)
            _peak_until_done(worker, [start(f"{sessions} 1") for _ in range(sessions)])
            idle = own_megabytes(worker)
            agents = [start(f"{sessions} {files}") for _ in range(sessions)]
            peak = _peak_until_done(worker, agents)
            time.sleep(0 if quick else _AFTERWARDS_SECONDS)
            afterwards = own_megabytes(worker)
            size = sum(len(json.dumps(agent.transcript(), ensure_ascii=False).encode()) for agent in agents) / 1e6
        require(size * 1e6 > sessions * files * _FILE_CHARACTERS, "the files were not read whole.")
        print(f"  {name}: {sessions} sessions of {size / sessions:.1f} MB, on a worker that idles at {idle:.0f} MB")
        show("Most memory beyond idle, against the transcripts", (peak - idle) / size, "x", at_most=4)
        show(f"Beyond idle {_AFTERWARDS_SECONDS} s after the last has ended", afterwards - idle, "MB")


def _write_project(project, files, heading):
    write_preset(project, "code", "read_file")
    sources = sorted(Path(os.__file__).parent.glob("*.py"))
    code = "".join(source.read_text(errors="ignore") for source in sources)
    for number in range(files):
        (project / f"{number}.py").write_text(heading + code[number * _FILE_CHARACTERS :][:_FILE_CHARACTERS])


def _peak_until_done(worker, agents):
    peak = 0
    for agent in agents:
        while not (report := agent.get()).settled:
            peak = max(peak, own_megabytes(worker))
            time.sleep(0.02)
        require(report.text == ANSWER, f"a session ended as {report.status}: {report.error}")
    return peak


@contextmanager
def _reading_model():
    """For the task `SESSIONS FILES`, it reads the files, and answers once all the sessions are at their longest."""
    barriers = {}

    async def complete(dialect, request):
        body = from_json(b"".join([block async for block in request.content.iter_any()]))
        place, is_streamed = dialect.place(body), body.get("stream")
        del body
        sessions, files = map(int, place.task.split())
        reply = Reply(str(place.steps), [], "read_file", {"path": f"{place.steps}.py"})
        if place.steps == files:
            await barriers.setdefault(place.task, asyncio.Barrier(sessions)).wait()
            await asyncio.sleep(0.2)  # Time for a sample.
            reply = Reply("last", [ANSWER])
        if is_streamed:
            return web.Response(body=b"".join(dialect.events(reply)), content_type="text/event-stream")
        return web.json_response(dialect.whole(reply))

    async def serve():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()

    app, port, loop = web.Application(), free_port(), LoopThread("model")
    for dialect in DIALECTS.values():
        app.router.add_post(f"/{{delay}}/{dialect.path}", partial(complete, dialect))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    loop.submit(serve()).result()
    try:
        yield Model(port)
    finally:
        loop.submit(runner.cleanup()).result()
