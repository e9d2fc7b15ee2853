"""The doctor and the metrics on Redis's memory, and on the archive that makes room in it."""

import re
from pathlib import Path

import pytest

from squad import StoreError
from squad.monitoring import redis_checks
from tests.monitoring.test_doctor import examine, has
from tests.monitoring.test_metrics import scrape, shows

MIB = 2**20


def test_both_warn_before_redis_is_full_and_still_answer_when_it_is(fleet, serve):
    client, exporter = fleet.redis.client, serve(fleet.environment, "metrics", "--port=0")
    assert has(examine(fleet)["ok"], "memory:", "half of its machine's")
    assert scrape(exporter)["redis_limit_bytes"] == client.info()["total_system_memory"] // 2

    client.setrange("ballast", 20 * MIB, "x")
    used = scrape(exporter)["redis_used_bytes"]
    client.config_set("maxmemory", limit := int(used / 0.85))
    assert (20 * MIB < used < 30 * MIB, scrape(exporter)["redis_limit_bytes"]) == (True, limit)
    assert has(examine(fleet)["warning"], "memory: Memory is 8", "SQUAD_ARCHIVE_URL", "squad rm")
    fleet.squad().start("There is room for this")

    client.config_set("maxmemory", 19 * MIB)
    with pytest.raises(StoreError):
        fleet.squad().start("But not for this")
    assert has(examine(fleet)["problem"], "memory:", "of 19 MiB", "New work is refused")
    shows(exporter, {"redis_up": 1, "redis_limit_bytes": 19 * MIB, "queue_depth default": 1})

    client.execute_command("ACL", "SETUSER", "default", "-info")
    found = scrape(exporter)
    assert (found["redis_up"], "redis_used_bytes" in found) == (1, False)


@pytest.mark.parametrize(
    ("info", "status"),
    [
        ({"used_memory": 79, "maxmemory": 100}, "ok"),
        ({"used_memory": 80, "maxmemory": 100, "total_system_memory": 120}, "warning"),
        ({"used_memory": 110, "mem_not_counted_for_evict": 40, "maxmemory": 100}, "ok"),
        ({"used_memory": 39, "maxmemory": 0, "total_system_memory": 100}, "ok"),
        ({"used_memory": 60, "maxmemory": 0, "total_system_memory": 100}, "warning"),
        ({"used_memory": 60, "maxmemory": 1000, "total_system_memory": 100}, "warning"),
        ({"used_memory": 1}, "warning"),
    ],
)
def test_the_limit_of_servers_that_are_not_at_hand(info, status):
    assert redis_checks.memory(info, has_archive=True).status == status


def test_both_follow_the_archive_through_an_outage_a_backlog_and_the_loss_of_its_workers(fleet, serve, tmp_path):
    folder, away = tmp_path / "archive", tmp_path / "unmounted"
    exporter, archive = serve(fleet.environment, "metrics", "--port=0"), {"SQUAD_ARCHIVE_URL": folder.as_uri()}
    assert "archive_up" not in scrape(exporter)
    fleet.model.script = ["Done."]
    worker = fleet.worker(**archive, SQUAD_ARCHIVE_AFTER_SECONDS="0.1")
    fleet.squad().start("Go")
    shows(exporter, {"archive_up": 1, "archived_sessions_total": 1, "archive_failures_total": 0})
    assert has(examine(fleet, **archive)["ok"], "archive: Settled sessions go to file:")
    assert has(examine(fleet, SQUAD_ARCHIVE_URL=away.as_uri())["problem"], "archive:", "not this Redis's archive")

    folder.rename(away)
    assert fleet.squad().start("Go").wait(30).text == "Done."
    shows(exporter, {"archive_up": 0, "archived_sessions_total": 1})
    assert has(examine(fleet)["problem"], "archive: On a worker:")
    away.rename(folder)
    shows(exporter, {"archive_up": 1, "archived_sessions_total": 2})
    found = scrape(exporter)
    assert min(found["archive_failures_total"], found["archived_bytes_total"]) > 0
    page = (Path(__file__).parents[2] / "docs/monitoring.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\bsquad_(\w+)", page)) == {name.split()[0] for name in found}

    worker.kill()
    client = fleet.redis.client
    client.zadd("squad:chores", {"tree overdue": (client.time()[0] - 1200) * 1000})
    client.hset("squad:archive", "served_until", 10**13)
    assert 1200 <= scrape(exporter)["archive_lag_seconds"] < 1300
    assert has(examine(fleet)["warning"], "archive: Archiving is 20 minutes behind")
    client.hset("squad:archive", "served_until", 0)
    assert scrape(exporter)["archive_up"] == 0
    assert has(examine(fleet)["warning"], "archive: No live worker")
