import pytest

from squad.testing import ScriptedModel
from tests.llm.wires import WIRES


@pytest.fixture(params=WIRES)
def wire(request, monkeypatch):
    """Each provider's server in turn. Pick some with `parametrize("wire", [...], indirect=True)`."""
    wire = WIRES[request.param]()
    # Should LiteLLM ever ignore the URL that it is given, its fallback is this server too.
    monkeypatch.setenv(wire.url_variable, wire.environment[wire.url_variable])
    yield wire
    wire.server.close()


@pytest.fixture
def scripted():
    with ScriptedModel() as server:
        yield server
