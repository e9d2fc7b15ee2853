import gc
import os

import pytest

from squad import Squad
from tests.harness import Fleet, clean_environment

pytest_plugins = ["tests.harness.quick", "tests.harness.servers"]

# As in a worker. At Python's own thresholds, a tenth of this process's time goes to looking for garbage.
gc.set_threshold(50_000, 20, 20)


@pytest.fixture(autouse=True)
def _no_real_keys_or_homes(monkeypatch, tmp_path_factory):
    for name in os.environ.keys() - clean_environment().keys():
        if not name.startswith(("LITELLM_", "SQUAD_TEST_")):
            monkeypatch.delenv(name)
    nowhere = tmp_path_factory.getbasetemp() / "nowhere"
    monkeypatch.setenv("CLINE_DATA_DIR", str(nowhere / "cline"))
    monkeypatch.setenv("SQUAD_HOME", str(nowhere / "squad"))


@pytest.fixture
def fleet(tmp_path):
    """A fleet of this test's own, with short leases and no workers yet."""
    with Fleet(tmp_path / "fleet", SQUAD_LEASE_SECONDS="2") as fleet:
        yield fleet
        print(fleet.logs())
        assert not fleet.model.refused


@pytest.fixture(scope="session")
def _shared_fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("shared")) as fleet:
        # The other fleets take the lean route.
        fleet.worker(concurrency=32, SQUAD_FORCE_LITELLM="true")
        yield fleet


@pytest.fixture
def hub(_shared_fleet, tmp_path, monkeypatch):
    """A fleet with one worker, shared by the tests that break nothing. The workspace is this test's own."""
    # Nothing is lost here, so a reader that needs its poll has missed a notification.
    monkeypatch.setattr("squad.store.connection._POLL_SECONDS", 1000)
    fleet, log = _shared_fleet, _shared_fleet.workers[0].log
    fleet.workspace = tmp_path / "workspace"
    fleet.workspace.mkdir()
    fleet.model.requests.clear()
    fleet.model.refused.clear()
    fleet.model.window = None
    logged = log.stat().st_size
    yield fleet
    print(log.read_bytes()[logged:].decode())
    _cancel_leftovers(fleet)
    assert not fleet.model.refused


@pytest.fixture
def model(hub):
    return hub.model


@pytest.fixture
def squad(hub):
    with hub.squad() as squad:
        yield squad


def _cancel_leftovers(fleet):
    client = fleet.redis.client
    with Squad(fleet.redis.url) as squad:
        for session in client.zrange("squad:recent", 0, -1) if client.exists("squad:unsettled") else ():
            if not client.hexists(b"squad:session:" + session, "finish_reason"):
                leftover = squad.subagent(session.decode())
                leftover.cancel()
                leftover.wait(30)
