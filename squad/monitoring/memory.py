"""How full Redis is, by one rule for the doctor and the metrics."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Memory(NamedTuple):
    used: int
    limit: int
    is_enforced: bool
    """Whether Redis refuses writes at the limit. If not, it grows until the system kills it."""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> "Memory | None":
        """From Redis's INFO. None if that gives no limit."""
        # Redis does not count the buffers of its replicas and its append-only file against `maxmemory`.
        used = info.get("used_memory", 0) - info.get("mem_not_counted_for_evict", 0)
        maximum, machine = info.get("maxmemory", 0), info.get("total_system_memory", 0)
        if maximum and not 0 < machine < maximum:
            return cls(used, maximum, True)
        # Half, because a snapshot or a rewrite of the append-only file can take as much again.
        return cls(used, machine // 2, False) if machine else None
