"""The fleet's state as Prometheus metrics. Redis holds the totals, so one exporter covers any number of workers."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from squad.core.errors import SquadError
from squad.core.reports import FinishReason
from squad.monitoring.memory import Memory
from squad.store.address import Address
from squad.store.archive_chores import ArchiveState, archive_state
from squad.store.broker import DEFAULT_QUEUE
from squad.store.fleet import Backlog, FleetState
from squad.store.store import Store

log = logging.getLogger("squad")


class FleetCollector(Collector):
    def __init__(self, address: Address) -> None:
        self._address = address

    def collect(self) -> Iterator[Metric]:
        """Without Redis there is only `up`: a zero would tell an autoscaler that no work is left."""
        found = asyncio.run(self._read())
        yield GaugeMetricFamily("squad_redis_up", "Whether this scrape could read the store.", found is not None)
        yield from found or ()

    async def _read(self) -> list[Metric] | None:
        store = Store(self._address, patience=0)
        try:
            state, archive = await store.fleet.state(), await archive_state(store.connection)
            found = [*_queues(state), *_capacity(state), *_totals(state.counters), *_archive(archive, state.counters)]
            with suppress(SquadError):  # This user may not be allowed INFO.
                found += _memory(Memory.of(await store.connection.server_facts()))
            return found
        except SquadError as error:
            log.warning("%s", error)
            return None
        finally:
            await store.close()


def _queues(state: FleetState) -> Iterator[Metric]:
    backlogs = {queue: state.queued.get(queue, Backlog()) for queue in sorted({DEFAULT_QUEUE, *state.queues})}
    depth = GaugeMetricFamily("squad_queue_depth", "Turns that wait for a slot.", labels=["queue"])
    age = GaugeMetricFamily("squad_queue_oldest_seconds", "How long the oldest of them has waited.", labels=["queue"])
    unsettled = GaugeMetricFamily("squad_sessions_unsettled", "Sessions that have not ended.", labels=["queue"])
    for queue, backlog in backlogs.items():
        depth.add_metric([queue], backlog.depth)
        age.add_metric([queue], backlog.age_seconds)
        unsettled.add_metric([queue], state.unsettled.get(queue, 0))
    yield from (depth, age, unsettled)


def _capacity(state: FleetState) -> Iterator[Metric]:
    slots = sum(worker.concurrency for worker in state.workers)
    yield GaugeMetricFamily("squad_turns_running", "Turns that hold a lease.", state.running)
    yield GaugeMetricFamily("squad_turns_delayed", "Turns put off for a retry or a limit.", state.delayed)
    yield GaugeMetricFamily("squad_workers", "Live workers.", len(state.workers))
    yield GaugeMetricFamily("squad_slots", "Turns that the live workers can run at once.", slots)


def _memory(memory: Memory | None) -> Iterator[Metric]:
    if memory:
        yield GaugeMetricFamily("squad_redis_used_bytes", "The memory that Redis uses.", memory.used)
        yield GaugeMetricFamily("squad_redis_limit_bytes", "Its maxmemory, or half of its machine's.", memory.limit)


def _archive(state: ArchiveState, counters: Mapping[str, int]) -> Iterator[Metric]:
    if not state.is_used:
        return
    is_up = state.is_served and not state.problem
    yield GaugeMetricFamily("squad_archive_up", "Whether a live worker has the archive, and can use it.", is_up)
    yield GaugeMetricFamily("squad_archive_lag_seconds", "How far behind archiving is.", state.lag_seconds)
    for name, meaning in (
        ("archived_sessions", "Sessions that moved to the archive."),
        ("archived_bytes", "What was written there."),
        ("returned_sessions", "Sessions that were brought back."),
        ("archive_failures", "Times that a worker could not use it."),
    ):
        yield CounterMetricFamily(f"squad_{name}", meaning, counters.get(name, 0))


def _totals(counters: Mapping[str, int]) -> Iterator[Metric]:
    def total(name: str) -> int:
        return counters.get(name, 0)

    turns = CounterMetricFamily("squad_turns", "Turns that ended.", labels=["outcome"])
    # A newer worker may count reasons that this release does not know.
    counted = {name.removeprefix("turns ") for name in counters if name.startswith("turns ")}
    for reason in dict.fromkeys((*get_args(FinishReason), *sorted(counted))):
        turns.add_metric([reason], total(f"turns {reason}"))
    tokens = CounterMetricFamily("squad_tokens", "Tokens. The cached ones are a part of the input.", labels=["kind"])
    for kind in ("input", "output", "cached"):
        tokens.add_metric([kind], total(f"{kind}_tokens"))
    yield from (turns, tokens)
    yield CounterMetricFamily("squad_model_requests", "Model calls that were answered.", total("requests"))
    yield CounterMetricFamily("squad_unpriced_requests", "Those of them with no known price.", total("unpriced"))
    yield CounterMetricFamily("squad_cost_dollars", "The cost of the others.", total("nanodollars") / 1e9)
    yield CounterMetricFamily("squad_recoveries", "Turns taken back from a silent worker.", total("recoveries"))
