from functools import partial

import pytest

from squad.testing import ScriptedModel
from squad_workers.llm import open_model
from tests.workers.llm.wires import SERVERS, WIRES


@pytest.fixture(params=WIRES)
def wire(request, monkeypatch):
    """Each provider's server in turn. Pick some with `parametrize("wire", [...], indirect=True)`."""
    wire = SERVERS[request.param]()
    # Should LiteLLM ever ignore the URL that it is given, its fallback is this server too.
    monkeypatch.setenv(wire.url_variable, wire.environment[wire.url_variable])
    yield wire
    wire.server.close()


@pytest.fixture(autouse=True, params=["lean", "litellm"])
def route(request, monkeypatch):
    """One contract for both: each test runs with the lean route wherever that applies, and with LiteLLM forced."""
    if request.param == "litellm":
        monkeypatch.setattr(request.module, "open_model", partial(open_model, force_litellm=True))
    return request.param


@pytest.fixture
def scripted():
    with ScriptedModel() as server:
        yield server
