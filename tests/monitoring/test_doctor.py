import json

import pytest

import squad
from squad.config.settings import Settings
from squad.local.stack import LocalStack
from squad.monitoring import redis_checks
from tests.harness import Fleet, RedisServer, until

KEY, PASSWORD = "sk-the-providers-key", "the-redis-password"


@pytest.fixture
def fleet(tmp_path):
    # As on a managed server, CONFIG is gone.
    redis = RedisServer(tmp_path / "redis", "--rename-command", "CONFIG", "PRIVATE-CONFIG", password=PASSWORD)
    with Fleet(tmp_path, redis, OPENAI_API_KEY=KEY) as fleet:
        yield fleet


def examine(fleet, **settings):
    """For each status, the lines that have it."""
    result = fleet.command("doctor", "--json", **settings)
    assert KEY not in result.stdout + result.stderr
    assert PASSWORD not in result.stdout + result.stderr
    report = json.loads(result.stdout)
    lines = {"ok": [], "warning": [], "problem": []}
    for finding in report["findings"]:
        assert bool(finding["remedy"]) == (finding["status"] != "ok")
        lines[finding["status"]].append(f"{finding['check']}: {finding['text']} {finding['remedy'] or ''}".strip())
    assert (result.returncode, report["healthy"]) == ((1, False) if lines["problem"] else (0, True))
    return lines


def has(lines, *parts):
    return any(all(part in line for part in parts) for line in lines)


def checks(lines):
    return [line.partition(":")[0] for line in lines]


def write_preset(fleet, name, frontmatter):
    folder = fleet.workspace / ".cline" / "agents"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(f"---\nname: {name}\n{frontmatter}\n---\nWork.")


def test_a_healthy_hub_and_then_each_thing_that_goes_wrong_with_it(fleet):
    fleet.worker(concurrency=5)
    until(fleet.advertised)
    # In hub mode, only the workers' keys count.
    found = examine(fleet, ANTHROPIC_API_KEY=KEY, SQUAD_MODEL="")
    assert found["problem"] == []
    assert has(found["ok"], f"Redis {fleet.redis.client.info()['redis_version']}")
    assert has(found["ok"], "workers:", f"version {squad.__version__}, concurrency 5, on default")
    assert has(found["ok"], "models: cline/openai/gpt-5.5 is reached as openai/gpt-5.5")
    assert has(found["warning"], "models:", "claude-opus", "ANTHROPIC_API_KEY")
    assert has(found["ok"], "presets: phantom: openai/gpt-5.5, in place of")
    assert "sandbox" in checks(found["ok"] + found["warning"])

    fleet.redis.client.execute_command("PRIVATE-CONFIG", "SET", "appendonly", "no")
    fleet.redis.client.execute_command("PRIVATE-CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    fleet.squad().start("Go", queue="gpu")
    write_preset(fleet, "broken", "maxIterations: [")
    write_preset(fleet, "keyless", "providerId: anthropic\nmodelId: claude-opus-4.6")
    found = examine(fleet, SQUAD_MODEL="")
    assert checks(found["problem"]) == ["persistence", "eviction", "queues", "presets", "presets"]
    assert has(found["problem"], "gpu: 1 unsettled, 1 queued", "squad worker --queues gpu")
    assert has(found["problem"], "keyless", "ANTHROPIC_API_KEY")
    assert has(found["problem"], "broken.md:")
    assert has(found["ok"], "format: The store has format 3.")

    text = fleet.command("doctor", SQUAD_MODEL="")
    assert (text.returncode, "5 problems" in text.stderr) == (1, True)
    assert "Set `appendonly yes` in Redis." in text.stdout


def test_what_cannot_be_read_is_a_finding_and_the_other_checks_still_run(fleet):
    assert checks(examine(fleet)["problem"]) == ["workers"]
    fleet.redis.client.set("squad:format", 99)
    found = examine(fleet)
    assert (checks(found["problem"]), "eviction" in checks(found["ok"])) == (["format"], True)
    assert has(found["problem"], "99", "Upgrade squad")

    [refused] = examine(fleet, SQUAD_REDIS_URL=fleet.redis.url.replace("@", "-wrong@"))["problem"]
    assert has([refused], "redis:", "refused the login")

    fleet.redis.kill()
    write_preset(fleet, "broken", "maxIterations: [")
    found = examine(fleet)
    assert checks(found["problem"]) == ["redis", "presets"]
    assert has(found["problem"], "Cannot reach", "SQUAD_REDIS_URL")


def test_local_mode_uses_this_environments_keys_and_starts_no_worker(fleet, monkeypatch, request):
    monkeypatch.setenv("SQUAD_HOME", fleet.environment["SQUAD_HOME"])
    request.addfinalizer(LocalStack(Settings.load()).stop_redis)
    found = examine(fleet, SQUAD_MODE="local")
    assert (found["problem"], has(found["ok"], "Local mode")) == ([], True)
    found = examine(fleet, SQUAD_MODE="local", OPENAI_API_KEY="", OPENAI_BASE_URL="")
    assert has(found["problem"], "presets: phantom: No key reaches", "OPENAI_API_KEY")
    assert [lock.stem for lock in (fleet.folder / "home" / "run").glob("*.lock")] == ["redis"]


@pytest.mark.parametrize(
    ("check", "info", "status"),
    [
        (redis_checks.version, {"redis_version": "6.0.20"}, "problem"),
        (redis_checks.version, {"redis_version": "6.2.0"}, "ok"),
        (redis_checks.version, {"redis_version": "10.0.1"}, "ok"),
        (redis_checks.version, {"redis_version": "7.2.4", "cluster_enabled": 1}, "problem"),
        (redis_checks.version, {"redis_version": "7.2.4", "role": "slave"}, "problem"),
        (redis_checks.version, {}, "warning"),
        (redis_checks.persistence, {}, "warning"),
        (redis_checks.persistence, {"aof_enabled": 1, "aof_last_write_status": "err"}, "problem"),
        (redis_checks.eviction, {}, "warning"),
    ],
)
def test_servers_that_are_not_at_hand(check, info, status):
    assert check(info).status == status
