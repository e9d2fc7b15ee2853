import pytest

from tests.harness.repos import make_repo
from tests.servers.http.serving import FILES, serving


@pytest.fixture(scope="session")
def site(_shared_fleet, tmp_path_factory):
    """One server on the shared fleet. With no roots set, its only one is the repository that it runs in."""
    project = make_repo(tmp_path_factory.mktemp("served") / "project", FILES)
    with serving(_shared_fleet, project) as site:
        yield site


@pytest.fixture
def api(site, hub):
    """With the token that can do everything. No test may make the server log anything but squad's own notices."""
    logged = site.log.stat().st_size
    with site.client() as api:
        yield api
    lines = site.log.read_bytes()[logged:].decode().splitlines()
    assert all(line.startswith("squad: ") for line in lines), "\n".join(lines)


@pytest.fixture
def repo(site, tmp_path):
    """One of this test's own, inside the server's root."""
    return make_repo(site.cwd / "ignored" / tmp_path.name, FILES)
