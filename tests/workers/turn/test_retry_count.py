from squad.testing import Fault
from tests.harness import until


def test_tries_count_while_a_rate_limit_parks_the_turn(fleet):
    fleet.worker(SQUAD_MODEL_ATTEMPTS="3", SQUAD_RATE_LIMITS='{"openai": {"requests_per_minute": 1}}')
    fleet.model.script = lambda request: Fault(500)
    agent, client = fleet.squad().start("Go"), fleet.redis.client

    for tries in (1, 2):
        until(lambda tries=tries: len(fleet.model.requests) == tries and "rate limit" in (agent.get().note or ""))
        # As if the minute had passed.
        client.delete("squad:pace")
        client.zadd("squad:delayed", {agent.id: 0}, xx=True)

    assert "Gave up after 3 tries" in agent.wait(30).error
