"""Starting, stopping, restarting, and losing Redis."""

import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from squad import SettingsError
from squad.servers.http.login_token import login_token
from squad.testing import Gate, Hang
from tests.harness import until
from tests.servers.http.serving import READ_TOKEN, TOKEN, refusal, sent, serving


@pytest.mark.parametrize(
    ("address", "settings", "words"),
    [
        ("0.0.0.0", {}, "needs a token"),
        ("::", {}, "needs a token"),
        ("", {}, "needs a token"),
        ("127.0.0.1", {"SQUAD_API_TOKEN": "hunter2"}, "SQUAD_API_TOKEN is not valid"),
        ("127.0.0.1", {"SQUAD_API_TOKEN": TOKEN, "SQUAD_API_READ_TOKEN": TOKEN}, "must differ"),
        ("127.0.0.1", {"SQUAD_API_HOSTS": "https://squad.example"}, "no scheme or port"),
        ("127.0.0.1", {}, "Change --address or --port"),
    ],
)
def test_it_says_why_it_will_not_start(hub, address, settings, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = hub.command("serve", "--address", address, "--port", taken.getsockname()[1], **settings)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, words in line, "hunter2" in line or TOKEN in line) == (2, True, False)


def test_beyond_loopback_it_answers_to_any_name_but_only_with_the_token(hub):
    """In a network namespace, where nobody else can reach it."""
    private = ["unshare", "--map-root-user", "--net", "sh", "-ec"]
    network = "ip link set lo up; ip address add 192.0.2.1/32 dev lo"
    if not all(map(shutil.which, ("unshare", "curl"))) or subprocess.run([*private, network]).returncode:
        pytest.skip("needs curl, ip and network namespaces")
    script = f"""{network}
        timeout 60 "$0" -m squad serve --address 0.0.0.0 2> log & trap "kill $!" EXIT
        until grep -qs Serving log; do kill -0 $!; sleep 0.05; done
        for token in wrong {TOKEN}; do
            curl -s --noproxy '*' -o /dev/null -w '%{{http_code}} ' --oauth2-bearer $token 192.0.2.1:8765/v1/presets
        done"""
    given = {"env": hub.environment | {"SQUAD_API_TOKEN": TOKEN}, "cwd": hub.workspace}
    assert subprocess.check_output([*private, script, sys.executable], **given) == b"401 200 "


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_with_streams_open_and_another_carries_on(api, hub, model, number):
    model.script = [(gate := Gate()).then("Done.")]
    with serving(hub) as site, site.client() as first, ThreadPoolExecutor() as threads:
        id = first.start()
        waiting = threads.submit(first.get, f"/sessions/{id}?wait=60")
        until(lambda: model.requests and hub.redis.client.pubsub_numsub(f"squad:on-settled:{id}")[0][1])
        with first.stream("GET", f"/sessions/{id}/events") as reply:
            events = sent(reply)
            seen = [next(events)]
            site.process.signal(number)
            seen += events
        assert (site.process.wait(), refusal(waiting.result())) == (0, (503, "stopping"))
        assert site.log.read_text() == f"Serving at {site.url}/\n"

    gate.open()
    seen += sent(api.get(f"/sessions/{id}/events", headers={"Last-Event-ID": seen[-1][1]}))
    assert seen == [*sent(api.get(f"/sessions/{id}/events"))]
    assert api.settled(id)["text"] == "Done."


def test_many_streams_share_a_few_connections_and_leave_nothing_behind(api, hub, model):
    model.script, redis = [Hang()], hub.redis.client
    id = api.start()
    until(lambda: model.requests)
    before, path = len(redis.client_list()), f"/sessions/{id}/events"
    replies = [api.send(api.build_request("GET", path), stream=True) for _ in range(50)]
    streams = [*map(sent, replies)]
    assert {next(stream)[2]["type"] for stream in streams} == {"created"}
    until(lambda: redis.pubsub_numsub(f"squad:on-events:{id}")[0][1] == 1)
    assert len(redis.client_list()) <= before + 10
    for reply in replies:
        reply.close()
    until(lambda: redis.pubsub_numsub(f"squad:on-events:{id}")[0][1] == 0)


def test_it_says_when_redis_is_away_and_comes_back_with_it(fleet):
    fleet.redis.kill()
    with serving(fleet) as site, site.client() as api, ThreadPoolExecutor() as threads:
        assert "Cannot reach Redis" in api.read("/server")["problem"]
        fleet.redis.start()
        id = api.start()
        with api.stream("GET", f"/sessions/{id}/events") as reply:
            events = sent(reply)
            next(events)
            fleet.redis.kill()
            state = threads.submit(api.read, "/server")
            replies = threads.map(api.post, [f"/sessions/{id}/cancel", "/inboxes/a/take"])
            assert {(*refusal(each), each.headers["retry-after"]) for each in replies} == {
                (503, "store_unavailable", "2")
            }
            assert state.result()["redis"] is False
            fleet.redis.start()
            api.ok("POST", f"/sessions/{id}/cancel")
            *_, last, end = events
        assert (last[2]["status"], end[0], api.read("/server")["redis"]) == ("cancelled", "end", True)


def test_local_mode_needs_no_settings_and_its_link_survives_a_restart(fleet):
    local = {"SQUAD_REDIS_URL": ""}
    fleet.model.script = ["Done."]
    try:
        with serving(fleet, **local, SQUAD_API_TOKEN="", SQUAD_API_READ_TOKEN="") as site:
            link, kept = site.link, fleet.folder / "home/run/login-token"
            assert link == f"{site.url}/#token={kept.read_text().strip()}"
            assert stat.filemode(kept.lstat().st_mode) == "-rw-------"
            with site.client(link.partition("#token=")[2]) as api, site.client(None) as stranger:
                id = api.start()
                site.process.kill()
                assert site.start().link == link
                assert (api.settled(id)["text"], api.read("/server")["is_local"]) == ("Done.", True)
                assert refusal(stranger.get("/server")) == (401, "unauthorized")
    finally:
        fleet.command("down", **local)


def test_servers_that_start_together_agree_on_a_token_and_refuse_an_emptied_one(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(login_token, [tmp_path] * 8))) == 1
    (kept,) = (tmp_path / "run").iterdir()
    kept.write_text("")
    with pytest.raises(SettingsError, match="Delete it"):
        login_token(tmp_path)


def test_with_only_a_read_token_nobody_can_write(hub):
    with serving(hub, SQUAD_API_TOKEN="") as site, site.client(READ_TOKEN) as reader, site.client(None) as stranger:
        assert ("token" in site.link, reader.read("/server")["read_only"]) == (False, True)
        assert refusal(stranger.post("/sessions", headers={"Authorization": "Bearer"})) == (401, "unauthorized")
