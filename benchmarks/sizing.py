"""The figures from which a fleet's size follows."""

from benchmarks.model import model_server
from benchmarks.processes import cpu_seconds
from benchmarks.results import show
from benchmarks.stack import Stack
from benchmarks.workload import STEPS

_TURNS = {"lean": 1000, "LiteLLM": 300}


def run(quick):
    for route, full_count in _TURNS.items():
        count = 20 if quick else full_count
        with model_server() as model, Stack() as stack, stack.worker(model, route) as worker:
            stack.warm_up(model, route)
            before = _totals(stack, worker)
            stack.run(model, count)
            memory, redis, working = (
                (now - then) / count for now, then in zip(_totals(stack, worker), before, strict=True)
            )
        print(f"  {route}: {count:,} sessions of {STEPS} steps, in one conversation")
        show("  Redis memory for a settled session", memory / 1000, "kB")
        show("  Redis CPU a step", redis / STEPS * 1000, "ms")
        show("  Steps that would fill Redis's core, if its disk keeps up", STEPS / redis, "/s")
        show("  Worker CPU a step", working / STEPS * 1000, "ms")
        show("  Steps that would fill a worker's core", STEPS / working, "/s")


def _totals(stack, worker):
    info = stack.redis.client.info()
    memory = info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"]
    return memory, info["used_cpu_user"] + info["used_cpu_sys"], cpu_seconds(worker)
