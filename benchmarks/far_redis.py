"""A worker that reaches Redis through a proxy, which delays it or forgets its connections. The producer is near."""

import time
from contextlib import contextmanager

from benchmarks.model import model_server
from benchmarks.processes import running
from benchmarks.results import require, show, show_median
from benchmarks.stack import SQUAD, Stack, route_environment
from benchmarks.workload import ANSWER, task
from squad.config.settings import Settings
from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from tests.harness import until
from tests.harness.link import Link

_FAR_SECONDS = 0.02


def run(quick):
    pace(quick)
    silent_drop(quick)


def pace(quick):
    count, runs = (10, 1) if quick else (600, 3)
    print(f"  {count} turns of one model call, one worker of 64 slots")
    with model_server() as model, _linked_worker(model) as (stack, link):
        for delay, target in ((0, {}), (_FAR_SECONDS, {"at_least": 100})):
            link.delay = delay
            rates = [count / _seconds(stack.run, model, count, steps=1, concurrency=count) for _ in range(runs)]
            show_median(f"turns a second, with {delay * 1000:g} ms added to each round trip", rates, "", **target)


def silent_drop(quick):
    lease = 2 if quick else Settings.load().lease_seconds
    print(f"  The proxy forgets every connection, and a turn is started at once. A lease is {lease:g} s")
    with (
        model_server() as model,
        _linked_worker(model, SQUAD_LEASE_SECONDS=str(lease)) as (stack, link),
        celery_app("operator", set_as_current=False) as app,
        stack.redis.client.pubsub(ignore_subscribe_messages=True) as events,
    ):
        app.conf.update(celery_settings(Address.parse(stack.redis.url)))
        require(app.control.ping(limit=1, timeout=30), "the worker never answered a ping.")
        link.forget_connections()
        dropped = time.monotonic()
        events.psubscribe("*celeryev/worker.heartbeat")
        # Redis may give this one's wake-up to a dead connection. Then it waits for the sweeper.
        first = stack.squad.start(task(1), preset="bench")
        later = []

        def later_one_is_done():
            later.append(stack.squad.start(task(1), preset="bench"))
            return any(agent.get().text == ANSWER for agent in later)

        awaited = {
            "until that turn is done": lambda: first.get().text == ANSWER,
            "until any later turn is done": later_one_is_done,
            "until the worker answers a control message": lambda: app.control.ping(limit=1, timeout=0.2),
            "until its events arrive": events.get_message,
        }
        while awaited:
            seconds = time.monotonic() - dropped
            require(seconds < 120, f"it is still waiting {', '.join(awaited)}.")
            for what in [what for what, has_happened in awaited.items() if has_happened()]:
                show(what, time.monotonic() - dropped, "s", at_most=2 * lease)
                del awaited[what]
            time.sleep(0.2)


@contextmanager
def _linked_worker(model, **settings):
    with Stack() as stack, Link(stack.redis.port) as link:
        environment = route_environment(model, "lean") | {"SQUAD_REDIS_URL": link.url} | settings
        with running([SQUAD, "worker", "--tools=benchmarks.tools"], env=environment):
            until(lambda: stack.redis.client.hlen("squad:workers"), timeout=120)
            stack.warm_up(model, "lean")
            yield stack, link


def _seconds(function, *arguments, **options):
    began = time.monotonic()
    function(*arguments, **options)
    return time.monotonic() - began
