import json
import signal

import pytest
from prometheus_client.parser import text_string_to_metric_families

from squad.testing import Fault, Gate, Hang, Reply
from tests.harness import by_task, until

MEMORY = ("redis_used_bytes", "redis_limit_bytes")


def scrape(exporter):
    families = text_string_to_metric_families(exporter.text("/metrics"))
    samples = [sample for family in families for sample in family.samples]
    return {" ".join([s.name.removeprefix("squad_"), *s.labels.values()]): s.value for s in samples}


def shows(exporter, expected):
    until(lambda: expected.items() <= scrape(exporter).items())


def test_the_values_follow_a_run_from_no_workers_through_a_crash_to_an_outage(fleet, serve):
    gate = Gate()
    answer = Reply("Done.", input_tokens=1000, output_tokens=200)
    fleet.model.script = by_task(
        slow=[gate.then(answer)], quick=[answer], bad=[Fault(400)], stuck=[Hang()], later=[Fault(429, retry_after=600)]
    )
    prices = {"SQUAD_MODEL_FACTS": json.dumps({fleet.model.name: {"input_price": 2, "output_price": 10}})}
    exporter, squad = serve(fleet.environment, "metrics", "--port=0"), fleet.squad()
    assert exporter.url.startswith("http://127.0.0.1:")
    assert {name for name, value in scrape(exporter).items() if value} == {"redis_up", *MEMORY}

    slow, quick, bad = (squad.start(task) for task in ("slow", "quick", "bad"))
    unserved = squad.start("stuck", queue="gpu")
    shows(exporter, {"queue_depth default": 3, "queue_depth gpu": 1, "sessions_unsettled default": 3, "workers": 0})
    earlier = scrape(exporter)["queue_oldest_seconds gpu"]

    doomed = fleet.worker(concurrency=3, queues="default,idle", **prices)
    quick.wait(30), bad.wait(30)
    shows(exporter, {"workers": 1, "slots": 3, "turns_running": 1, "queue_depth default": 0, "queue_depth idle": 0})
    assert earlier < scrape(exporter)["queue_oldest_seconds gpu"] < 100
    assert scrape(exporter)["queue_oldest_seconds default"] == 0

    fleet.worker(concurrency=2, **prices)
    doomed.kill()
    gate.open()
    unserved.cancel()
    assert slow.wait(30).status == "completed"
    squad.start("later")
    shows(exporter, {"turns_delayed": 1, "workers": 1, "turns_running": 0})
    assert {name: value for name, value in scrape(exporter).items() if value and name not in MEMORY} == {
        "redis_up": 1,
        "workers": 1,
        "slots": 2,
        "turns_delayed": 1,
        "sessions_unsettled default": 1,
        "turns_total completed": 2,
        "turns_total error": 1,
        "turns_total cancelled": 1,
        "model_requests_total": 2,
        "tokens_total input": 2000,
        "tokens_total output": 400,
        "cost_dollars_total": pytest.approx(0.008),
        "recoveries_total": 1,
    }

    fleet.redis.kill()
    assert scrape(exporter) == {"redis_up": 0}
    fleet.redis.start()
    shows(exporter, {"redis_up": 1, "turns_total completed": 2})
    exporter.process.send_signal(signal.SIGTERM)
    assert exporter.process.wait(10) == 0


@pytest.mark.parametrize("command", ["metrics", "flower"])
def test_a_port_in_use_is_one_line(fleet, command):
    refused = fleet.command(command, "--port", fleet.redis.port)
    assert refused.returncode == 2
    [line] = refused.stderr.splitlines()
    assert f"Cannot listen on 127.0.0.1:{fleet.redis.port}" in line
