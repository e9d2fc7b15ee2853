"""`squad worker --processes`."""

import asyncio
import os
import re
import signal

import pytest
from click.testing import CliRunner

from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from squad.testing import Gate, call
from squad_workers import health
from squad_workers.runtime import supervisor
from tests.harness import is_alive, pid_in, until


@pytest.fixture
def supervise(fleet, spawn):
    def supervise(*options, **settings):
        return spawn("supervisor", ["squad", "worker", "--processes=2", *options], fleet.environment | settings)

    return supervise


def pid_of(worker):
    return int(worker.id.rsplit("-", 2)[1])


def serving(squad, process, readies):
    """The two workers, once so many have been ready in all."""
    until(lambda: process.log.read_text().count(" ready.") == readies, timeout=90)

    def live():
        workers = [worker for worker in squad.workers() if is_alive(pid_of(worker))]
        return len(workers) == 2 and sorted(workers, key=lambda worker: worker.supervision.number)

    return until(live)


def test_workers_are_replaced_checked_and_drained(fleet, supervise, monkeypatch):
    monkeypatch.setenv("SQUAD_REDIS_URL", fleet.redis.url)
    process, squad = supervise("--concurrency=1"), fleet.squad()

    def check(*options):
        return CliRunner().invoke(health.main, options)

    first, second = serving(squad, process, 2)
    assert first.celery_name != second.celery_name
    assert re.findall(r"(\S+) ready\. +worker=(\d)", process.log.read_text()) == [
        (first.celery_name, "1"),
        (second.celery_name, "2"),
    ]
    assert (first.concurrency, second.concurrency) == (1, 1)
    assert (check().exit_code, check(f"--pid={process.pid}").exit_code) == (0, 0)

    os.kill(pid_of(second), signal.SIGSTOP)
    try:
        until(lambda: "Only 1 of the 2 workers" in check().output)
        assert (check(f"--pid={process.pid}").exit_code, check(f"--pid={pid_of(first)}").exit_code) == (1, 0)
    finally:
        os.kill(pid_of(second), signal.SIGKILL)
    with celery_app("operator", set_as_current=False) as app:
        app.conf.update(celery_settings(Address.parse(fleet.redis.url)))
        app.control.shutdown(destination=[first.celery_name])
    workers = serving(squad, process, 4)
    assert "Worker 1 was shut down" in process.log.read_text()
    assert "Worker 2 was killed by signal 9" in process.log.read_text()
    until(lambda: check().exit_code == 0)

    gate = Gate()
    fleet.model.script = [gate.then("Done.")]
    agents = [squad.start("Go") for _ in workers]
    until(lambda: len(fleet.model.requests) == 2)
    process.terminate()
    until(lambda: [worker.draining for worker in squad.workers()] == [True, True])
    gate.open()

    assert process.wait(30) == 0
    assert [agent.get().text for agent in agents] == ["Done.", "Done."]
    assert not any(is_alive(pid_of(worker)) for worker in workers)


def test_nothing_outlives_a_killed_supervisor(fleet, supervise):
    process, squad = supervise(), fleet.squad()
    workers = serving(squad, process, 2)
    fleet.model.script = [[call("run_command", command="echo $$ > pid; exec sleep 300")]]
    squad.start("Go", preset="anvil")
    pids = [pid_in(fleet.workspace / "pid"), *map(pid_of, workers)]

    process.kill()

    until(lambda: not any(map(is_alive, pids)), timeout=10)


def test_a_wrong_setting_is_reported_once(supervise):
    process = supervise("--tools=no_such_module")

    assert process.wait(60) == 2
    [line] = [line for line in process.log.read_text().splitlines() if line.startswith("squad: ")]
    assert "no_such_module" in line


def test_a_worker_that_keeps_dying_is_replaced_ever_more_slowly(monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "_FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(supervisor, "_LONGEST_PAUSE_SECONDS", 0.04)

    async def four_deaths():
        running = asyncio.create_task(supervisor.Supervisor([["sh", "-c", "echo >&0; exit 3"]], 0).run())
        await asyncio.to_thread(until, lambda: len(caplog.messages) >= 4)
        signal.raise_signal(signal.SIGTERM)
        await running

    asyncio.run(four_deaths())

    expected = [f"Worker 1 exited with 3. Another takes its place in {pause} s" for pause in (0.01, 0.02, 0.04, 0.04)]
    assert caplog.messages[:4] == expected


def test_a_worker_that_will_not_drain_is_killed(monkeypatch):
    monkeypatch.setattr(supervisor, "_OVERDUE_SECONDS", 0.1)
    stubborn = ["sh", "-c", "trap '' TERM; echo >&0; kill $PPID; exec sleep 60"]

    assert asyncio.run(supervisor.Supervisor([stubborn], 0).run()) == 1
