"""Whether a worker's memory stays flat. The first tenth of the turns is the warm-up."""

from benchmarks.model import model_server
from benchmarks.processes import megabytes, own_megabytes
from benchmarks.results import show
from benchmarks.stack import ROUTES, Stack, check_route, turns

# Two steps take a turn through all of its code.
_STEPS = 2
_FLAT = 1.05


def run(quick):
    count = 50 if quick else 20_000
    for route in ROUTES:
        with model_server() as model, Stack() as stack, stack.worker(model, route) as worker:
            with model.expecting(count, _STEPS):
                reports = enumerate(turns(stack.squad, count, _STEPS), 1)
                samples = [(own_megabytes(worker), megabytes(worker)) for n, _ in reports if n % (count // 10) == 0]
            check_route(model, route)
        print(f"  {route}: {count:,} turns of {_STEPS} steps, with MB after each tenth")
        for what, memory in zip(("the worker", "with its children"), zip(*samples, strict=True), strict=True):
            series = f"({' '.join(f'{each:.0f}' for each in memory)})"
            show(
                f"  {what}: the end against the first tenth", memory[-1] / memory[0], "x", at_most=_FLAT, detail=series
            )
