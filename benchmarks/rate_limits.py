"""How much of a provider's limit 200 sessions on two workers use: `python -m benchmarks.rate_limits`."""

import json
import tempfile
from pathlib import Path

from tests.harness import Fleet
from tests.harness.limited_provider import LimitedProvider

SESSIONS = 200
LIMITS = {
    "requests_per_minute": (300, 0.2),
    "tokens_per_minute": (600_000, 0.2),
    "concurrent": (5, 1.0),
}


def share_used(kind, limit, served):
    seconds = max(end for _, end, _ in served) - min(start for start, _, _ in served)
    if kind == "concurrent":
        return sum(end - start for start, end, _ in served) / seconds / limit
    used = len(served) if kind == "requests_per_minute" else sum(tokens for _, _, tokens in served)
    return used / (seconds / 60) / limit


def main():
    providers = {
        kind: LimitedProvider(**{kind: limit}, steps=2, delay=delay) for kind, (limit, delay) in LIMITS.items()
    }
    limits = json.dumps({f"openai/{kind}": {kind: limit} for kind, (limit, _) in LIMITS.items()})
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder), SQUAD_RATE_LIMITS=limits) as fleet:
        fleet.model.script = lambda request: providers[request.model](request)
        fleet.worker(64), fleet.worker(64)
        squad = fleet.squad()
        agents = [(kind, squad.start("Go", model=f"openai/{kind}")) for _ in range(SESSIONS) for kind in LIMITS]
        completed = [kind for kind, agent in agents if agent.wait(600).status == "completed"]
    for kind, provider in providers.items():
        share = share_used(kind, LIMITS[kind][0], provider.served)
        print(
            f"{kind} = {LIMITS[kind][0]}: {completed.count(kind)} of {SESSIONS} completed, "
            f"{share:.0%} of the limit used, {provider.refusals} refused"
        )


if __name__ == "__main__":
    main()
