"""Redis behind a password, TLS and Sentinel, for both of squad's connections: the store's and Celery's."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import quote, urlsplit

import pytest
import redis
from kombu.exceptions import OperationalError

from squad import SettingsError, Squad, SquadError
from squad.local.redis_server import find_program
from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from squad.testing import Gate, call
from tests.harness import Fleet, RedisServer, free_port, until
from tests.harness.link import Link

PASSWORD = "s3cret p@ss:/?#%41;,&+é"
ENCODED = quote(PASSWORD, safe="")
# With leases this long, only a wake-up that went through Celery can start a turn in time.
NO_SWEEPS = {"SQUAD_LEASE_SECONDS": "600"}


def completes_a_session(fleet):
    fleet.worker()
    fleet.model.script = ["Done."]
    return fleet.squad().start("Go").wait(30).text == "Done."


def connect_to_broker(url):
    app = celery_app("probe", set_as_current=False)
    app.conf.update(celery_settings(Address.parse(url)))
    with app.connection_for_write() as connection:
        return connection.ensure_connection(max_retries=0).default_channel.client.ping()


@pytest.mark.parametrize("user", ["", "fleet"])
def test_the_right_password_works_and_is_never_logged(tmp_path, user):
    server = RedisServer(tmp_path / "redis", password="the-administrators" if user else PASSWORD)
    url = f"redis://{user}:{ENCODED}@127.0.0.1:{server.port}/3"
    with Fleet(tmp_path, server, SQUAD_REDIS_URL=url, **NO_SWEEPS) as fleet:
        if user:
            server.client.execute_command("ACL", "SETUSER", user, "on", f">{PASSWORD}", "~*", "&*", "+@all")

        assert completes_a_session(fleet)
        assert "s3cret" not in fleet.logs()
        assert list(server.client.info("keyspace")) == ["db3"]


@pytest.mark.parametrize("login", [":wr0ng@", ""])
def test_a_wrong_or_missing_password_is_one_line_that_does_not_echo_it(tmp_path, login):
    server = RedisServer(tmp_path / "redis", password=PASSWORD)
    with Fleet(tmp_path, server, SQUAD_REDIS_URL=f"redis://{login}127.0.0.1:{server.port}") as fleet:
        worker, listing = fleet.worker(wait=False), fleet.command("ls")

        assert (worker.wait(), listing.returncode) == (2, 2)
        for output in (worker.log.read_text(), listing.stdout + listing.stderr):
            (line,) = output.splitlines()
            assert "refused the login" in line
            assert "wr0ng" not in line


@pytest.mark.parametrize("settings", [{"SQUAD_REDIS_URL": None}, {"SQUAD_MODE": "local"}])
def test_a_worker_without_a_fleet_says_what_to_set(fleet, settings):
    worker = fleet.worker(wait=False, **settings)

    assert worker.wait() == 2
    (line,) = worker.log.read_text().splitlines()
    assert "Set SQUAD_REDIS_URL" in line


@pytest.mark.parametrize(
    "url",
    [
        "redis://:s3cret/x@127.0.0.1",
        "redis://:s3cret#x@127.0.0.1",
        "redis://s3cret:123?x@127.0.0.1",
        "redis://:s3cret@127.0.0.1/-1",
        "redis://:s3cret@127.0.0.1?ssl_ca_certs=ca.pem",
        "rediss://:s3cret@127.0.0.1?ssl_ca_certs=",
        "rediss://:s3cret@127.0.0.1?ssl_cert_reqs=nope",
        "sentinel://:s3cret@127.0.0.1",
        "unix://:s3cret@",
    ],
)
def test_a_malformed_url_is_refused_without_quoting_it(url):
    with pytest.raises(SettingsError, match="not valid") as refusal:
        Address.parse(url)
    assert "s3cret" not in str(refusal.value)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    for authority in ("ca", "stranger"):
        make(authority, "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext"]
    make("right", *signed, "subjectAltName=IP:127.0.0.1")
    make("misnamed", *signed, "subjectAltName=DNS:elsewhere.invalid")
    return folder


def tls_server(folder, certificates, name, ask_clients="no"):
    """The server, and the URL of its TLS port."""
    port = free_port()
    files = {"cert": f"{name}.pem", "key": f"{name}.key", "ca-cert": "ca.pem"}
    options = [part for kind, file in files.items() for part in (f"--tls-{kind}-file", str(certificates / file))]
    server = RedisServer(folder / "redis", "--tls-port", str(port), "--tls-auth-clients", ask_clients, *options)
    return server, f"rediss://127.0.0.1:{port}/0"


@pytest.mark.parametrize("ask_clients", ["no", "yes"])
def test_tls_works_with_a_trusted_certificate(tmp_path, certificates, ask_clients):
    server, url = tls_server(tmp_path, certificates, "right", ask_clients)
    url += f"?ssl_ca_certs={certificates}/ca.pem"
    if ask_clients == "yes":
        url += f"&ssl_certfile={certificates}/right.pem&ssl_keyfile={certificates}/right.key"
    with Fleet(tmp_path, server, SQUAD_REDIS_URL=url, **NO_SWEEPS) as fleet:
        assert connect_to_broker(url)
        assert completes_a_session(fleet)


@pytest.mark.parametrize(
    ("name", "authority", "cause"),
    [
        ("right", "stranger", "certificate verify failed"),
        ("right", None, "certificate verify failed"),
        ("misnamed", "ca", "mismatch"),
    ],
)
def test_tls_refuses_an_unknown_authority_and_a_wrong_name(tmp_path, certificates, name, authority, cause):
    server, bare = tls_server(tmp_path, certificates, name)
    url = f"{bare}?ssl_ca_certs={certificates}/{authority}.pem" if authority else bare
    with Fleet(tmp_path, server, SQUAD_REDIS_URL=url) as fleet:
        with pytest.raises(SquadError, match=cause):
            fleet.squad().start("Go")
        with pytest.raises(OperationalError, match=cause):
            connect_to_broker(url)
        assert server.all_keys() == []

        with Squad(f"{bare}?ssl_cert_reqs=none") as unchecked:
            assert unchecked.subagents() == []
        assert connect_to_broker(f"{bare}?ssl_cert_reqs=none")


def test_a_missing_certificate_file_is_named(tmp_path):
    with pytest.raises(SettingsError, match=r"ssl_ca_certs.*absent\.pem"):
        Address.parse(f"rediss://127.0.0.1?ssl_ca_certs={tmp_path}/absent.pem")


def closed_port(cleanup):
    """One that this test holds, and on which nothing listens."""
    holder = cleanup.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def start_sentinel(folder, primary, cleanup, replicas=1):
    """It takes no pause of the primary for a failure, until a test lowers `down-after-milliseconds`."""
    port, settings = free_port(), folder / "sentinel.conf"
    settings.write_text(
        f"bind 127.0.0.1\nport {port}\ndir {folder}\nlogfile sentinel.log\nrequirepass watchers\n"
        f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
        f'sentinel auth-pass main "{PASSWORD}"\n'
        "sentinel down-after-milliseconds main 60000\nsentinel failover-timeout main 3000\n"
    )
    process = cleanup.enter_context(subprocess.Popen([find_program(), settings, "--sentinel"]))
    cleanup.callback(process.kill)
    client = redis.Redis("127.0.0.1", port, password="watchers", protocol=2)

    def knows_the_replicas():
        with suppress(redis.ConnectionError):
            return sum(replica["master-link-status"] == "ok" for replica in client.sentinel_slaves("main")) == replicas

    until(knows_the_replicas)
    return port


def test_a_turn_outlives_a_sentinel_failover(tmp_path):
    with ExitStack() as cleanup:
        primary = RedisServer(tmp_path / "primary", "--repl-diskless-sync-delay", "0", password=PASSWORD)
        cleanup.callback(primary.kill)
        following = ["--replicaof", "127.0.0.1", str(primary.port), "--masterauth", PASSWORD]
        replica = RedisServer(tmp_path / "replica", *following, password=PASSWORD)
        cleanup.callback(replica.kill)
        until(lambda: replica.client.info("replication")["master_link_status"] == "up")
        sentinel = start_sentinel(tmp_path, primary, cleanup)
        # The first sentinel in the URL is one that is down.
        with_one_down = f"127.0.0.1:{closed_port(cleanup)},127.0.0.1:{sentinel}"
        url = f"sentinel://:{ENCODED}@{with_one_down}/0?master=main&sentinel_password=watchers"
        fleet = cleanup.enter_context(Fleet(tmp_path, replica, SQUAD_REDIS_URL=url, **NO_SWEEPS))
        cleanup.callback(lambda: print(fleet.logs()))
        worker, gate, squad = fleet.worker(), Gate(), fleet.squad()
        effect = call("run_command", command="echo ran >> effects")
        fleet.model.script = [effect, gate.then(effect), "Done."]
        agent = squad.start("Go", preset="anvil")
        fleet.model.wait_for(lambda request: request.step == 1)

        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(agent.wait, 60)
            until(lambda: primary.client.pubsub_channels("squad:on-settle*"))
            written = primary.client.info("replication")["master_repl_offset"]
            until(lambda: replica.client.info("replication")["slave_repl_offset"] >= written)
            primary.kill()
            with redis.Redis("127.0.0.1", sentinel, password="watchers", protocol=2) as watcher:
                watcher.sentinel_set("main", "down-after-milliseconds", 1100)
            gate.open()
            assert waiting.result().text == "Done."

        assert replica.client.info("replication")["role"] == "master"
        assert ((fleet.workspace / "effects").read_text(), len(fleet.model.requests)) == ("ran\nran\n", 3)
        fleet.model.script = ["New."]
        assert squad.start("New work").wait(30).text == "New."
        assert worker.is_alive
        assert "s3cret" not in fleet.logs()
        assert "watchers" not in fleet.logs()


def linked_tls(folder, certificates, cleanup):
    """A server, the URL that a worker has for it, and the links on the way there."""
    server, url = tls_server(folder, certificates, "right")
    link = cleanup.enter_context(Link(urlsplit(url).port))
    return server, f"rediss://127.0.0.1:{urlsplit(link.url).port}/0?ssl_ca_certs={certificates}/ca.pem", [link]


def linked_sentinel(folder, _certificates, cleanup):
    server = RedisServer(folder / "redis", password=PASSWORD)
    cleanup.callback(server.kill)
    server.url = f"redis://:{ENCODED}@127.0.0.1:{server.port}/0"
    to_server = cleanup.enter_context(Link(server.port))
    to_sentinel = cleanup.enter_context(Link(start_sentinel(folder, urlsplit(to_server.url), cleanup, replicas=0)))
    url = f"sentinel://:{ENCODED}@{urlsplit(to_sentinel.url).netloc}/0?master=main&sentinel_password=watchers"
    return server, url, [to_server, to_sentinel]


@pytest.mark.parametrize("linked", [linked_tls, linked_sentinel])
def test_a_worker_outlasts_a_silent_drop(tmp_path, certificates, linked):
    with ExitStack() as cleanup:
        server, url, links = linked(tmp_path, certificates, cleanup)
        fleet = cleanup.enter_context(Fleet(tmp_path, server, SQUAD_LEASE_SECONDS="2"))
        worker, squad = fleet.worker(SQUAD_REDIS_URL=url), fleet.squad()
        fleet.model.script = ["Done."]
        assert squad.start("Before").wait(30).text == "Done."

        for link in links:
            link.forget_connections()

        assert squad.start("After").wait(20).text == "Done."
        assert worker.is_alive
