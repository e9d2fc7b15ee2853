import pytest

from tests.harness import Fleet
from tests.harness.receiver import Receiver
from tests.harness.repos import make_repo

HEADERS = "OTEL_EXPORTER_OTLP_HEADERS"


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A fleet whose worker exports to its `receiver`."""
    with Receiver() as receiver, Fleet(tmp_path_factory.mktemp("traced")) as fleet:
        fleet.receiver = receiver
        make_repo(fleet.workspace, {"notes": "private file\n"})
        secret = {HEADERS: "x-key=hunter2", "SQUAD_COMMAND_ENV": HEADERS}
        resource = {"OTEL_SERVICE_NAME": "agents", "OTEL_RESOURCE_ATTRIBUTES": "team=payments"}
        fleet.worker(**receiver.environment, **secret, **resource)
        yield fleet
        print(fleet.logs())
