"""Checks on the server. They read only INFO, because managed servers forbid CONFIG."""

from collections.abc import Mapping, Sequence
from typing import Any

from squad.monitoring.findings import Finding, ok, problem, problem_from, warning
from squad.monitoring.memory import Memory
from squad.store.rights import lack

Info = Mapping[str, Any]

_OLDEST = (6, 2)
_NEARLY_FULL = 0.8
_MANAGED_PERSISTENCE = "On a managed Redis, turn on its persistence, or else add a replica with automatic failover."


def version(info: Info) -> Finding:
    number = str(info.get("redis_version", ""))
    name = f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"Redis {number}"
    if not number:
        return warning("The server does not give its version.", "Check that it is Redis 6.2 or later, or Valkey.")
    if tuple(map(int, number.split(".")[:2])) < _OLDEST:
        return problem(f"{name} is too old.", "Upgrade to Redis 6.2 or later, or to Valkey.")
    if info.get("cluster_enabled"):
        return problem(f"{name} runs as a cluster.", "Use one primary, with or without Sentinel.")
    if info.get("role") == "slave":
        return problem(f"{name} is a replica.", "Point SQUAD_REDIS_URL at the primary, or at its Sentinels.")
    return ok(f"{name}.")


def rights(missing: Sequence[str]) -> Finding:
    if missing:
        return problem_from(f"The Redis user {lack(' '.join(missing))}")
    return ok("The Redis user has every right that squad needs.")


def persistence(info: Info) -> Finding:
    if "aof_enabled" not in info:
        return warning(
            "The server does not say how it persists.", f"Check that it has `appendonly yes`. {_MANAGED_PERSISTENCE}"
        )
    if not info["aof_enabled"] and info.get("connected_slaves"):
        text = "There is no append-only file. A replica has a copy, but a failover may lose the last writes."
        return warning(text, "Keep automatic failover on, and the replica in another zone.")
    if not info["aof_enabled"]:
        text = "There is no append-only file and no replica, so a restart loses sessions."
        return problem(text, f"Set `appendonly yes` in Redis. {_MANAGED_PERSISTENCE}")
    if info.get("aof_last_write_status", "ok") != "ok":
        return problem("The append-only file cannot be written.", "Free some of Redis's disk, and read its log.")
    return ok("The append-only file is on.")


def eviction(info: Info) -> Finding:
    policy = info.get("maxmemory_policy")
    remedy = "Set `maxmemory-policy noeviction` in Redis. On a managed Redis, it is in the console or parameter group."
    if policy is None:
        return warning("The server does not give its eviction policy.", remedy)
    if policy != "noeviction":
        return problem(f"The policy {policy} may delete parts of live sessions.", remedy)
    return ok("Nothing is evicted.")


def memory(info: Info, has_archive: bool) -> Finding:
    if not (found := Memory.of(info)):
        return warning("The server does not say how much memory it may use.", "Set `maxmemory`, or watch its console.")
    share, sizes = found.used / found.limit, f"{found.used / 2**20:,.0f} of {found.limit / 2**20:,.0f} MiB"
    text = f"Memory is {share:.0%} full: {sizes}."
    if not found.is_enforced:
        text += " That is half of its machine's, as no lower `maxmemory` is set. A container may have less."
    if share < _NEARLY_FULL:
        return ok(text)
    sooner = "lower SQUAD_ARCHIVE_AFTER_SECONDS" if has_archive else "give the workers a SQUAD_ARCHIVE_URL"
    remedy = f"Give Redis more memory and a higher `maxmemory`, {sooner}, or delete conversations with `squad rm`."
    if found.is_enforced and share >= 1:
        return problem(f"{text} New work is refused, and running turns wait.", remedy)
    return warning(text, remedy)
