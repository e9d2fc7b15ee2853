"""Where the archive is, and what becomes of a wrong setting."""

import asyncio
import json
import socket

import pytest

from squad import SettingsError, Squad, StoreError
from squad.archive import open_archive
from squad.config.settings import Settings
from squad.config.worker_settings import WorkerSettings
from squad.local.environment import worker_environment
from squad.testing import call
from tests.harness import until
from tests.harness.s3_server import KEY, SECRET
from tests.local.test_local_mode import home, model  # noqa: F401
from tests.workers.sandbox.conftest import needs_bubblewrap  # noqa: F401


def test_local_mode_archives_under_its_home_until_the_conversation_expires(home, model, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SQUAD_ARCHIVE_AFTER_SECONDS", "0.1")
    monkeypatch.setenv("SQUAD_LEASE_SECONDS", "1")
    model.script = lambda request: f"Answer {request.step}."
    with Squad() as squad:
        agent = squad.start("Go")
        agent.wait(60)
        until(lambda: list(home.glob("archive/*/blobs/*")))

        agent.message("More")
        assert agent.wait(30).text == "Answer 1."

        with Squad(conversation=squad.conversation, retention=1) as brief:
            brief.start("Go")

        until(lambda: [path.name[:6] for path in (home / "archive").iterdir()] == ["squad-"])
        assert not squad.recent()


def test_a_sandboxed_command_cannot_read_a_folder_inside_its_workspace(fleet, needs_bubblewrap):  # noqa: F811
    folder = fleet.workspace / "archive"
    fleet.model.script = lambda request: request.last if request.step else call("run_command", command="ls . archive")
    fleet.worker(SQUAD_ARCHIVE_URL=folder.as_uri(), SQUAD_SANDBOX="required")
    (marker,) = until(lambda: list(folder.glob("squad-*")))

    listed = fleet.squad().start("Go", preset="anvil").wait(60).text

    assert "archive" in listed and marker.name[:22] not in listed


def test_a_local_worker_gets_a_buckets_variables_only_with_that_bucket():
    given, settings = {"AWS_ENDPOINT_URL": "https://s3.example", "AZURE_STORAGE_ACCOUNT_KEY": "k"}, WorkerSettings()

    assert not worker_environment(given, settings).keys() & given
    assert worker_environment(given | {"SQUAD_ARCHIVE_URL": "s3://b"}, settings).keys() & given == {"AWS_ENDPOINT_URL"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("URL", url) for url in ("/a/folder", "file://relative", f"s3://{KEY}:{SECRET}@bucket", "ftp://host")),
        ("OPTIONS", f"secret_access_key={SECRET}"),
        ("OPTIONS", json.dumps({"secret_access_key": [SECRET]})),
        ("OPTIONS", json.dumps({"endpoint": "s3.example:9000"})),
        ("OPTIONS", json.dumps({"endpoint": f"https://{KEY}:{SECRET}@s3.example"})),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(f"SQUAD_ARCHIVE_{name}", value)

    with pytest.raises(SettingsError, match=f"SQUAD_ARCHIVE_{name} is not valid") as raised:
        Settings.load()

    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("option", "cause"),
    [({"regoin": "x"}, "regoin"), ({"token": SECRET + "\n"}, "InvalidHeader"), ({"allow_http": "true"}, "refused")],
)
def test_an_option_that_obstore_rejects_or_panics_at_is_a_plain_error(option, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        archive = open_archive(
            "s3://b", {"endpoint": endpoint, "access_key_id": KEY, "secret_access_key": SECRET} | option
        )

        with pytest.raises(StoreError, match=f"{cause}.*SQUAD_ARCHIVE_OPTIONS") as raised:
            asyncio.run(archive.get("a"))

    assert SECRET not in str(raised.value)
