"""What one round trip to Celery's queue brings."""

import pytest

from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from tests.harness import RedisServer


@pytest.fixture
def server(tmp_path):
    server = RedisServer(tmp_path, "--appendonly", "no")
    yield server
    server.kill()


@pytest.mark.parametrize(
    ("waiting", "free", "brought"),
    [(100, 1, 1), (100, 5, 5), (100, 64, 16), (22, 64, 6), (5, 64, 1)],
    ids=["one slot", "few slots", "many slots", "a share of the backlog", "no backlog"],
)
def test_a_round_trip_brings_messages_in_order_for_free_slots_only(server, waiting, free, brought):
    received = []
    with celery_app("test", set_as_current=False) as app:
        app.conf.update(celery_settings(Address.parse(server.url)))
        for number in [*range(3, waiting), 0, 1, 2]:
            app.send_task("any", [number], priority=int(number >= 3))

        def receive(body, message):
            received.append(body[0][0])
            message.ack()

        with app.connection_for_read() as broker, app.amqp.TaskConsumer(broker, callbacks=[receive]):
            broker.take_up_to(lambda: free)
            broker.drain_events(timeout=10)  # Redis does not know the script yet.
            assert received == [0]

            broker.drain_events(timeout=10)

    assert received == list(range(1 + brought))
    assert server.client.llen("squad:celery:default") + server.client.llen("squad:celery:default:1") == waiting - len(
        received
    )
