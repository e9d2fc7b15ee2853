"""What a person waits for: imports, `squad ls`, the MCP tools, a cold local start, and `start` among many presets."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial

import psutil

from benchmarks.model import model_server
from benchmarks.processes import ROOT, output_of
from benchmarks.results import require, show, show_median
from benchmarks.stack import MODEL, ROUTES, SQUAD, Stack, check_route, check_wire, route_environment, write_preset
from benchmarks.steps import OFFLINE
from benchmarks.workload import squad_name
from squad import Squad

_LIST_DEPENDENCIES = """
import sys
before = set(sys.modules)
{statement}
for name, module in list(sys.modules.items()):
    is_real = getattr(getattr(module, "__spec__", None), "name", None) == name
    if is_real and name not in before and name.partition(".")[0] != "squad":
        print(name)
"""


def run(quick):
    for statement in ("import squad", "from squad import Squad"):
        _import(statement, 1 if quick else 9)
    mcp_tools(quick)
    with model_server() as model:
        for route in ROUTES:
            _local(model, route, 1 if quick else 3)
    _presets(5 if quick else 300)


def cold_run(quick):
    """Each round has a new home, and runs in squad's own repository. The first only compiles the bytecode."""
    starts, imports = [], []
    with model_server() as model:
        for _ in range(2 if quick else 4):
            with _local_command(model, "providers") as command, model.expecting(1, steps=1):
                began = time.monotonic()
                command("run", "hello", "--model", squad_name("Anthropic"), cwd=ROOT)
            starts.append(model.moments()[0]["hello"] - began)
            # It leaves as soon as the import is done, because Python takes a while to shut down.
            bare = [sys.executable, "-P", "-c", "import litellm, os; os._exit(0)"]
            imports.append(_seconds(partial(output_of, *bare, env=os.environ | OFFLINE)))
        check_wire(model, "Anthropic")
    ours = show_median("A cold `squad run` to its first Anthropic request", starts[1:], "s")
    theirs = show_median("A bare `import litellm`", imports[1:], "s")
    show("The run against the import", ours / theirs, "x", at_most=1.4)


def mcp_tools(quick):
    """From the start of `squad mcp` to its list of tools. The first round only compiles the bytecode."""
    with tempfile.TemporaryDirectory() as home:
        _, *rounds = (_list_tools(home) for _ in range(2 if quick else 10))
    waits, work = zip(*rounds, strict=True)
    show_median("`squad mcp` to its list of tools", waits, "s", under=0.6)
    show_median("The processor time of that", work, "s")


def _list_tools(home):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    began = time.monotonic()
    with subprocess.Popen(
        [SQUAD, "mcp"], cwd=home, env=os.environ | {"SQUAD_HOME": home}, text=True, **pipes
    ) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
            if "id" in message:
                answer = server.stdout.readline()
        seconds, used = time.monotonic() - began, psutil.Process(server.pid).cpu_times()
        server.kill()
    require('"wait_subagents"' in answer, "`squad mcp` did not list its tools.")
    return seconds, used.user + used.system


def _interleaved(actions, rounds):
    """The seconds that each action took in each round, after one round of warm-up."""
    return zip(*[[_seconds(action) for action in actions] for _ in range(rounds + 1)][1:], strict=True)


def _seconds(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def _import(statement, rounds):
    python = partial(output_of, sys.executable, "-P", "-c")
    modules = python(_LIST_DEPENDENCIES.format(statement=statement)).split()
    programs = statement, "\n".join(f"__import__({module!r})" for module in modules)
    ours, theirs = _interleaved([partial(python, program) for program in programs], rounds)
    ours = show_median(f"python -c '{statement}'", [1000 * each for each in ours], "ms")
    theirs = show_median(f"The {len(modules)} other modules that it loads", [1000 * each for each in theirs], "ms")
    show(f"`{statement}` against its dependencies", ours / theirs, "x", at_most=1.3)


@contextmanager
def _local_command(model, route):
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        command = partial(output_of, SQUAD, cwd=project, env=route_environment(model, route) | {"SQUAD_HOME": home})
        try:
            yield command
        finally:
            command("down")


def _local(model, route, rounds):
    """Each round has a new home, so it starts a Redis and a worker. The first only compiles the bytecode."""
    starts = []
    for number in range(rounds + 1):
        with _local_command(model, route) as command:
            began = time.monotonic()
            with model.expecting(1, steps=1):
                session = command("start", "hello", "--model", MODEL)
                command("wait", session)
            starts.append(model.moments()[0]["hello"] - began)
            if number == rounds:
                require(session[:6] in command("ls"), "`squad ls` does not show the session.")
                [listings] = _interleaved([partial(command, "ls")], 2 * rounds - 1)
    check_route(model, route)
    target = {"under": 3} if route == "lean" else {}
    show_median(f"{route}: cold `squad start` to the model's request", starts[1:], "s", **target)
    show_median(f"{route}: `squad ls` on a running local stack", listings, "s", under=0.6)


def _presets(rounds):
    with Stack() as stack:
        starts = []
        for count in (5, 500):
            project = stack.folder / str(count)
            for number in range(count):
                write_preset(project, f"preset-{number}", "explore")
            squad = stack.enter_context(Squad(stack.redis.url, cwd=project, model=MODEL))
            starts.append(partial(squad.start, "hello", preset="preset-0"))
        few, many = _interleaved(starts, rounds)
    few = show_median("A warm start() with five presets", [1000 * each for each in few], "ms")
    many = show_median("A warm start() with 500 presets", [1000 * each for each in many], "ms")
    # The aim is no slower; the rest allows for noise.
    show("500 presets against five", many / few, "x", at_most=1.1)
