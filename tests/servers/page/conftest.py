import json
import uuid

import pytest

from tests.harness import Fleet
from tests.harness.browser import Site, chromium, logged_in, visit
from tests.harness.repos import make_repo

PRICES = {"openai/scripted": {"input_price": 1000, "output_price": 1000}}
TOKENS = {
    "SQUAD_API_TOKEN": "a-token-that-can-do-everything-0123",
    "SQUAD_API_READ_TOKEN": "a-token-that-can-only-read-01234567",
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A server on a fleet of its own, since the overview shows all that a store holds."""
    folder = tmp_path_factory.mktemp("site")
    with Fleet(folder, SQUAD_MODEL_FACTS=json.dumps(PRICES)) as fleet:
        fleet.worker(concurrency=16)
        with Site(fleet.environment | TOKENS, fleet.workspace, folder / "serve.log") as site:
            site.fleet = fleet
            site.token, site.read_token = TOKENS.values()
            yield site


@pytest.fixture
def model(site):
    site.fleet.model.requests.clear()
    site.fleet.model.script = lambda request: "Done."
    return site.fleet.model


@pytest.fixture
def repo(site):
    return make_repo(site.fleet.workspace / uuid.uuid4().hex, {"notes.txt": "one\ntwo\n"})


@pytest.fixture
def squad(site, model, repo):
    """It leaves the store empty."""
    with site.fleet.squad(cwd=repo) as squad:
        yield squad
        while reports := squad.recent(1):
            with squad.join(reports[0].conversation) as joined:
                joined.cancel()
                for report in joined.subagents():
                    joined.subagent(report.id).wait(30)
                joined.delete()


@pytest.fixture
def page(browser, site, squad):
    with visit(browser, site, **logged_in(site, site.token)) as page:
        yield page
