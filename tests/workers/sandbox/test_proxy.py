"""Every server here is one that the test started, on loopback. Commands reach 127.0.0.1 directly, so it is not used."""

import asyncio
import io
import json
import os
import shutil
import ssl
import subprocess
import sys
import tarfile
import threading
import zipfile
from contextlib import aclosing, contextmanager
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from pydantic import ValidationError

from squad.config.fetch_rules import Host
from squad.config.worker_settings import WorkerSettings
from squad.core.options import RunOptions
from squad_workers.tools import CODING_TOOLS
from tests.workers.sandbox.conftest import Shell

ADDRESS = "127.0.0.2"
CURL = "curl -sS --max-time 20"
LOOK_AT_SOCKETS = """
import os
from socket import *

made = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK)
assert not os.get_blocking(made.fileno()) and not made.get_inheritable()
assert os.get_blocking((plain := socket()).fileno())
try:
    made.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b"")
    print("alone" if if_nameindex()[0][1] == "lo" and len(open("/proc/net/route").readlines()) < 2 else "open")
except PermissionError:
    print("tied" if made.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16) == b"lo\\0" else "open")
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("curl"), reason="needs Linux and curl")


@contextmanager
def serving(folder, context=None):
    class Handler(SimpleHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(418, f"got {len(body)}")

        def log_request(self, *_):
            self.server.requests.append(self.headers)

    with ThreadingHTTPServer((ADDRESS, 0), lambda *given: Handler(*given, directory=folder)) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.place = [], f"{ADDRESS}:{server.server_port}"
        server.url = f"{'https' if context else 'http'}://{server.place}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def site(machine):
    with serving(machine.write("site/page", "hello").parent) as server:
        yield server


@pytest.fixture
def secure_site(machine):
    key, certificate = machine.folder / "key.pem", machine.workspace / "site.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=site -addext"
    names = f"subjectAltName=IP:{ADDRESS},DNS:localhost"  # Through any proxy, npm checks an address as that name.
    subprocess.run([*command.split(), names, "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(machine.write("site/page", "hello").parent, context) as server:
        yield server


@pytest.fixture
def shell_for(machine):
    benches = []

    def make(*hosts, fetch_allow=(ADDRESS,), **options):
        benches.append(machine.bench(sandbox_hosts=hosts, fetch_allow=fetch_allow, **options))
        return Shell(benches[-1])

    yield make
    for bench in benches:
        asyncio.run(bench.aclose())


def test_a_listed_host_is_reached_through_the_proxy_and_no_other_way(backend, machine, site, shell_for):
    shell = shell_for(site.place)
    (machine.workspace / "big").write_bytes(os.urandom(3_000_000))
    shutil.copy(machine.workspace / "big", machine.folder / "site")

    assert shell(f"{CURL} -H 'Host: elsewhere' {site.url}/page") == "hello"
    assert (site.requests[0]["Host"], site.requests[0]["Proxy-Authorization"]) == (site.place, None)
    assert shell(f"{CURL} {site.url}/big | cmp - big && echo same") == "same"
    assert "got 3000000" in shell(f"{CURL} --data-binary @big {site.url}/")
    assert shell.fails(f"{CURL} --noproxy '*' {site.url}/page")


def test_the_proxys_port_is_open_on_loopback_alone(backend, machine, site, shell_for):
    """A socket can leave only by the device that it is tied to, or by one that its network has."""
    shell = shell_for(site.place)
    machine.write("workspace/look.py", LOOK_AT_SOCKETS)
    assert shell("python3 -IS look.py") == ("tied" if backend == "Landlock" else "alone")


def test_a_refusal_names_the_host_even_if_the_program_is_silent(backend, machine, site, shell_for):
    with serving(machine.folder / "site") as other:
        # One curl would use one connection to the proxy for both, if it were let.
        output = shell_for(site.place)(f"{CURL} -f {site.url}/page {other.url}/page 2>/dev/null || true")

    assert output.startswith(f"hello\n[The sandbox refused a connection to {other.place}: it is not an allowed host.")
    assert not other.requests


def test_a_listed_host_must_also_have_an_address_that_fetch_url_accepts(needs_bubblewrap, site, shell_for):
    shell = shell_for(ADDRESS, "localhost", fetch_allow=())

    for place in (site.place, f"localhost:{site.server_port}"):
        assert f"{place}: it is not a public address" in shell(f"{CURL} http://{place}/page")
    assert not site.requests


def test_an_approved_host_is_for_one_command_alone(backend, machine, site, shell_for):
    bench = shell_for(spec=machine.spec().model_copy(update={"run": RunOptions(asks=True)})).bench
    approved, run = replace(bench, approved_hosts=(site.place,)), CODING_TOOLS["run_command"].call
    fetch = f"{CURL} {site.url}/page"
    keep_running = f"{fetch}; echo ${{http_proxy##*@}} > proxy; echo ready; sleep 60"

    async def story():
        async with aclosing(bench):
            assert "hello" in await run(approved, {"command": keep_running, "background": True, "wait_for": "ready"})
            assert f"refused a connection to {site.place}" in await run(bench, {"command": fetch})
            borrowed = await run(bench, {"command": f"{fetch} -x $(cat proxy) || echo closed"})
            assert ("Use the login" if backend == "bubblewrap" else "closed") in borrowed

    asyncio.run(story())
    assert len(site.requests) == 1


def test_commands_still_reach_their_own_servers(needs_bubblewrap, machine, site, shell_for):
    bench, run = shell_for(site.place).bench, CODING_TOOLS["run_command"].call
    machine.write("workspace/page", "mine")
    server = "python3 -m http.server -b 127.0.0.1 8000"

    async def story():
        async with aclosing(bench):
            await run(bench, {"command": server, "background": True, "wait_for": "Serving"})
            return await run(bench, {"command": f"{CURL} localhost:8000/page"})

    assert asyncio.run(story()) == "mine"


def test_a_preset_without_network_gets_no_hosts(needs_bubblewrap, machine, site, shell_for):
    assert shell_for(site.place, spec=machine.spec(network=False)).fails(f"{CURL} {site.url}/page")
    assert not site.requests


def test_what_is_not_a_proxy_request_is_answered(needs_bubblewrap, site, shell_for):
    shell = shell_for(site.place)
    assert "Send CONNECT host:port" in shell(f"{CURL} http://${{http_proxy##*@}}/page")


def test_git_and_curl_work_over_https(backend, machine, secure_site, shell_for):
    source = machine.write("site/source/file", "cloned").parent
    for command in ("init -q", "add .", "commit -qm first", "update-server-info"):
        machine.git(*command.split(), cwd=source)
    shell, url = shell_for(secure_site.place), secure_site.url

    assert shell(f"{CURL} --cacert site.pem {url}/page") == "hello"
    assert shell(f"GIT_SSL_CAINFO=$PWD/site.pem git clone -q {url}/source/.git copy && cat copy/file") == "cloned"


def test_pip_works(backend, machine, secure_site, shell_for):
    pytest.importorskip("pip")
    machine.environ["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"
    with zipfile.ZipFile(machine.write("site/simple/tiny/tiny-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("tiny.py", "installed")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    pip = f"python -m pip install -q --disable-pip-version-check --cert site.pem -i {secure_site.url}/simple"

    assert shell_for(secure_site.place)(f"{pip} -t lib tiny && cat lib/tiny.py").endswith("installed")


@pytest.mark.skipif(not shutil.which("npm", path=os.defpath), reason="needs npm")
def test_npm_works(backend, machine, secure_site, shell_for):
    version = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"{secure_site.url}/tiny.tgz"}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    machine.write("site/tiny", json.dumps(listing))
    with tarfile.open(machine.folder / "site/tiny.tgz", "w:gz") as archive:
        entry, manifest = tarfile.TarInfo("package/package.json"), json.dumps(version).encode()
        entry.size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    npm = "npm install --no-audit --no-update-notifier --fetch-retries 0 --cafile site.pem"

    shell_for(secure_site.place)(f"{npm} --registry {secure_site.url} tiny")
    assert (machine.workspace / "node_modules/tiny/package.json").read_bytes() == manifest


@pytest.mark.parametrize(
    ("listed", "name", "port", "is_covered"),
    [
        ("Example.com.", "example.COM", 443, True),
        ("example.com", "a.example.com", 443, False),
        ("example.com:443", "example.com", 22, False),
        ("*.example.com", "a.b.example.com.", 80, True),
        ("*.example.com", "example.com", 80, False),
        ("*.example.com", "badexample.com", 80, False),
        ("[2001:db8::1]:443", "2001:DB8:0::1", 443, True),
    ],
)
def test_what_a_listed_host_covers(listed, name, port, is_covered):
    assert Host.parse(listed).covers(Host.checked_name(name), port) == is_covered


@pytest.mark.parametrize("text", ["https://pypi.org", "*", "a.*.com", "pypi.org:0", "pypi.org:99999", "a b", "a..b"])
def test_what_is_not_a_host_is_refused_with_examples(text):
    with pytest.raises(ValidationError, match=r"is not a host such as pypi\.org"):
        WorkerSettings(sandbox_hosts=[text])
