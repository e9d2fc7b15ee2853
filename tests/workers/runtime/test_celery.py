"""The fleet as a Celery app, beside other Celery apps."""

import os
import signal

from celery import Celery

from squad.store.address import Address
from squad.store.broker import TASK_NAME, celery_app, celery_settings
from tests.harness import until

THEIR_APP = """
import pathlib, celery
app = celery.Celery("theirs")

@app.task(name="touch")
def touch(name):
    pathlib.Path(name).touch()
"""


def test_a_plain_celery_worker_shares_a_redis_with_another_app(fleet, spawn, tmp_path, monkeypatch):
    environment = fleet.environment | {"CELERY_BROKER_URL": fleet.redis.url, "CELERY_RESULT_BACKEND": fleet.redis.url}
    monkeypatch.setenv("CELERY_BROKER_URL", fleet.redis.url)
    (tmp_path / "theirs.py").write_text(THEIR_APP)
    fleet.model.script = ["Done."]
    squad, queues = fleet.squad(), ("celery", "default")

    def send_theirs(batch):
        with Celery(set_as_current=False) as app:
            for queue in queues:
                app.send_task("touch", [f"{batch}-{queue}"], queue=queue)

    send_theirs("early")
    ours = spawn("ours", ["celery", "-A", "squad_workers", "worker"], environment)
    assert squad.start("Go").wait(90).text == "Done."
    ours.send_signal(signal.SIGTERM)
    assert ours.wait(30) == 0
    assert [fleet.redis.client.llen(queue) for queue in queues] == [1, 1]

    squad.start("Not for them")
    options = ["--pool=solo", f"--queues={','.join(queues)}", "--without-mingle"]
    spawn("theirs", ["celery", "-A", "theirs", "worker", *options], environment)
    send_theirs("late")
    until(lambda: all((tmp_path / f"{batch}-{queue}").exists() for batch in ("early", "late") for queue in queues))
    assert fleet.redis.client.llen("squad:celery:default:1") == 1


def test_a_worker_ignores_the_broker_that_is_meant_for_another_app(fleet, monkeypatch):
    theirs = f"redis://127.0.0.1:{fleet.redis.port}/1"
    monkeypatch.setenv("CELERY_BROKER_URL", theirs)
    # With leases this long, only a wake-up that went through Celery can start a turn in time.
    fleet.worker(CELERY_BROKER_URL=theirs, CELERY_RESULT_BACKEND=theirs, SQUAD_LEASE_SECONDS="600")
    fleet.model.script = ["Done."]

    assert fleet.squad().start("Go").wait(30).text == "Done."

    assert list(fleet.redis.client.info("keyspace")) == ["db0"]
    assert [key for key in fleet.redis.all_keys() if not key.startswith("squad:")] == []


class MakesAFolder:
    """If it is ever unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_is_refused_and_the_worker_goes_on(fleet, tmp_path):
    worker = fleet.worker()
    fleet.model.script = ["Done."]

    with celery_app("sender", set_as_current=False) as app:
        app.conf.update(celery_settings(Address.parse(fleet.redis.url)))
        app.send_task(TASK_NAME, [MakesAFolder(tmp_path / "unpickled")], serializer="pickle")

    assert fleet.squad().start("Go").wait(30).text == "Done."
    assert not (tmp_path / "unpickled").exists()
    assert "Refusing to deserialize untrusted content of type pickle" in worker.log.read_text()
