"""A durable Redis, a project with the workload's presets, and real `squad worker` processes."""

import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import repeat
from pathlib import Path

from benchmarks import workload
from benchmarks.processes import running
from benchmarks.results import require
from squad import Squad
from tests.harness import RedisServer, until

SQUAD = str(Path(sys.executable).with_name("squad"))
MODEL = f"openai/{workload.MODEL}"
ROUTES = {"lean": {}, "LiteLLM": {"SQUAD_FORCE_LITELLM": "true"}}


def route_environment(model, route, delay_ms=0):
    """`route` is one of `ROUTES`, or "providers" for the wires of Anthropic, OpenAI and Gemini."""
    environment = os.environ | {"OPENAI_BASE_URL": model.url(delay_ms), "OPENAI_API_KEY": "none"}
    if route in ROUTES:
        return environment | ROUTES[route]
    urls = {"ANTHROPIC_API_BASE": model.base(delay_ms), "GEMINI_API_BASE": f"{model.base(delay_ms)}/v1beta"}
    return environment | urls | {"ANTHROPIC_API_KEY": "none", "GEMINI_API_KEY": "none"}


def write_preset(project, name, tools, **fields):
    folder = project / ".squad" / "agents"
    folder.mkdir(parents=True, exist_ok=True)
    header = "".join(f"{field}: {value}\n" for field, value in {"tools": tools, **fields}.items())
    (folder / f"{name}.md").write_text(f"---\n{header}---\n{workload.SYSTEM_PROMPT}\n")


def turns(squad, count, steps=workload.STEPS, concurrency=workload.CONCURRENCY, script="steps"):
    """Yields each report, once it is known to be right."""
    tasks, preset = repeat(workload.task(steps, script), count), "coder" if script == "read" else "bench"
    for report in squad.map(tasks, preset=preset, concurrency=concurrency, max_iterations=steps):
        require(report.text == workload.ANSWER, f"a turn ended as {report.status}: {report.error}")
        yield report


def check_route(model, route):
    """LiteLLM reaches this server through OpenAI's client, which names itself."""
    client = model.opening()["client"]
    is_litellm = any(name in client.lower() for name in ("openai", "litellm"))
    require(is_litellm == (route == "LiteLLM"), f"the requests of the {route} route came from {client}.")


def check_wire(model, wire, by_squad=True):
    used = model.opening()["wire"]
    require(used == wire, f"the requests for the {wire} wire came over the {used} one.")
    if by_squad:
        check_route(model, "lean")


class Stack(ExitStack):
    def __init__(self, *redis_options):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.redis = RedisServer(self.folder / "redis", "--appendfsync", "always", *redis_options)
        self.callback(self.redis.kill)
        self.project = self.folder / "project"
        write_preset(self.project, "bench", "lookup")
        write_preset(self.project, "reader", "lookup, page")
        write_preset(self.project, "coder", "read_file")
        write_preset(self.project, "parent", "delegate")
        write_preset(self.project, "stranded", "lookup", queue="unserved")
        self.squad = self.enter_context(Squad(self.redis.url, cwd=self.project, model=MODEL))

    @contextmanager
    def worker(self, model, route, concurrency=workload.CONCURRENCY, delay_ms=0, **settings):
        command = [SQUAD, "worker", f"--concurrency={concurrency}", "--tools=benchmarks.tools"]
        environment = route_environment(model, route, delay_ms) | {"SQUAD_REDIS_URL": self.redis.url}
        others = set(self.redis.client.hkeys("squad:workers"))
        with running(command, env=environment | settings) as process:
            until(lambda: set(self.redis.client.hkeys("squad:workers")) - others, timeout=120)
            yield process

    def stored_bytes(self):
        """Redis's memory, with every index and the allocator's rounding, without the buffers of clients and file."""
        info = self.redis.client.info("memory")
        return info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"]

    def run(self, model, count, steps=workload.STEPS, concurrency=workload.CONCURRENCY):
        with model.expecting(count, steps):
            return list(turns(self.squad, count, steps, concurrency))

    def warm_up(self, model, route, count=workload.CONCURRENCY):
        self.run(model, count, steps=2)
        check_route(model, route)
