"""While the archive is away, work and listings go on, and every front says why it cannot read."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from squad import StoreError
from squad.testing import call
from tests.harness import until
from tests.harness.browser import Site, chromium, visit
from tests.harness.s3_server import KEY, SECRET
from tests.servers.http.serving import refusal, serving
from tests.servers.test_mcp import error_of, host, result_of

LONG = "A long answer. " * 100


def script(request):
    kind, *rest = request.task.split()
    if request.step > 0:
        return LONG if kind == "lead" else request.last
    return {
        "lead": call("start_subagent", task="child"),
        "read": call("get_subagent", sessionId="".join(rest)),
        "env": call("run_command", command="env"),
        "short": "Done.",
    }.get(kind, LONG)


@pytest.fixture
def archived(fleet, archivist):
    """A lead with a subagent, and a session whose report is short enough to stay in Redis."""
    fleet.model.script = script
    worker, squad = fleet.worker(), fleet.squad()
    reports = [squad.start(task, preset="lead").wait(30) for task in ("short", "lead")]
    list(squad.steers())
    archivist.archive_all()
    worker.kill()
    return reports


@pytest.mark.parametrize(("hangs", "cause"), [(False, "the connection was refused"), (True, "it did not answer")])
def test_a_bucket_that_refuses_or_hangs(fleet, archived, monkeypatch, hangs, cause):
    _, lead = archived
    with socket.socket() as bucket:
        bucket.bind(("127.0.0.1", 0))
        if hangs:
            bucket.listen(100)
        endpoint = f"http://127.0.0.1:{bucket.getsockname()[1]}"
        options = json.dumps({"endpoint": endpoint, "access_key_id": KEY, "secret_access_key": SECRET})
        for name, value in {"SQUAD_ARCHIVE_URL": "s3://squad/fleet", "SQUAD_ARCHIVE_OPTIONS": options}.items():
            monkeypatch.setenv(name, fleet.environment.setdefault(name, value))
        worker = fleet.worker(SQUAD_COMMAND_ENV="SQUAD_ARCHIVE_OPTIONS")
        squad = fleet.squad(conversation=lead.conversation)

        def from_python():
            with pytest.raises(StoreError) as raised:
                squad.subagent(lead.id).transcript()
            return str(raised.value)

        def from_the_command_line():
            shown = fleet.command("logs", lead.id)
            assert shown.returncode != 0 and "Traceback" not in shown.stderr
            return " ".join(shown.stderr.split())

        def over_http():
            reply = api.get(f"/sessions/{lead.id}/transcript")
            assert refusal(reply) == (503, "archive")
            return reply.json()["detail"]

        async def over_mcp():
            async with host(fleet, lead.conversation) as client:
                assert lead.id in str(await result_of(client, "list_subagents"))
                return await error_of(client, "get_subagent", sessionId=lead.id)

        def from_an_agent():
            return squad.start(f"read {lead.id}", preset="lead").wait(60).text

        with serving(fleet) as server, server.client() as api, ThreadPoolExecutor(20) as pool:
            reads = [from_the_command_line, lambda: asyncio.run(over_mcp()), from_an_agent]
            errors = [pool.submit(read) for read in reads + [from_python, over_http] * 8]

            environment = squad.start("env", preset="anvil").wait(60).text
            assert lead.id in {report["id"] for report in api.read("/sessions", status="completed")["reports"]}
            for listing in (["ls"], ["ls", lead.id], ["ls", "--search", "lead"], ["ls", "-n", 3]):
                assert lead.id in fleet.command(*listing).stdout
            assert fleet.command("usage").returncode == 0
            said = [error.result() for error in errors]

        until(lambda: cause in worker.log.read_text())

    assert all("The archive at s3://squad/fleet" in text and cause in text for text in said), said
    assert "PATH=" in environment and worker.is_alive
    doctor = fleet.command("doctor").stdout
    assert "The archive at" in " ".join(doctor.split())
    stored = fleet.redis.client.hget("squad:archive", "problem").decode()
    assert SECRET not in " ".join([*said, environment, fleet.logs(), server.log.read_text(), doctor, stored])
    assert fleet.command("rm", lead.id).returncode == 0
    assert not squad.recent()


def test_the_page_lists_says_why_it_cannot_read_and_recovers(fleet, archived, folder):
    short, lead = archived
    away = folder.rename(folder.with_name("away"))
    environment = fleet.environment | {"SQUAD_ARCHIVE_URL": folder.as_uri()}
    site = Site(environment, fleet.workspace, fleet.folder / "serve.log")
    with site, chromium() as browser, visit(browser, site) as page:
        page.may_be_refused = True
        page.goto(site.link)
        expect(page.locator(f'a[href="/sessions/{lead.id}"]').first).to_be_visible()
        for path in (lead.id, short.id, f"{short.id}/log"):
            page.goto(f"/sessions/{path}")
            expect(page.get_by_text("The archive at")).to_be_visible()

        away.rename(folder)

        expect(page.locator(".event").first).to_be_visible()
        expect(page.get_by_text("The archive at")).to_be_hidden()
