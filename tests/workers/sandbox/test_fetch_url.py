"""fetch_url connects only to this file's own loopback servers. Other addresses are only classified."""

import asyncio
import gzip
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from squad.config.fetch_rules import Exemption, may_connect
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError
from squad.core.tool import ToolError
from squad_workers.processes import CommandRunner
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools import CODING_TOOLS, download
from squad_workers.tools import fetch as fetching


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        status, headers, body = self.server.answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.server.may_finish.wait(30)


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.may_finish = [], threading.Event()
        self.may_finish.set()
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.place}/"
        self.serve(b"hello")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, body, kind="text/plain", status=200, **headers):
        self.answer = status, {"Content-Type": kind} | {k.replace("_", "-"): v for k, v in headers.items()}, body

    def __exit__(self, *_):
        self.may_finish.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def fetch(site, tmp_path):
    def fetch(url=site.url, allow=(site.place,), **arguments):
        exemptions = allow and [Exemption.parse(place) for place in allow]
        bench = replace(Workbench(tmp_path, CommandRunner(), lambda: None, {}), fetch_exemptions=exemptions)
        return asyncio.run(CODING_TOOLS["fetch_url"].call(bench, {"url": url, **arguments})).partition("\n")[2]

    return fetch


def test_html_becomes_readable_text(site, fetch):
    page = "<style>p{}</style><script>x()</script><h1>Café</h1><p>See <a href='/b'>a_b</a><pre>if x:\n  y</pre>"
    site.serve(page.encode("latin-1"), "text/html; charset=ISO-8859-1")
    assert fetch() == f"# Café\n\nSee [a_b]({site.url}b)\n\n```\nif x:\n  y\n```"


@pytest.mark.slow
def test_deeply_nested_html_is_read_whole(site, fetch):
    site.serve(b"<p>deep " * 2000, "text/html")
    assert fetch().count("deep") == 2000


def test_json_and_text_come_as_they_are_and_in_pages(site, fetch):
    site.serve(gzip.compress('\ufeff{"é": "<b>"}'.encode()), "application/ld+json", Content_Encoding="gzip")
    assert fetch() == '{"é": "<b>"}'
    site.serve(b"a" * fetching.PAGE_CHARACTERS + b"rest")
    assert fetch().endswith(f"Continue with offset={fetching.PAGE_CHARACTERS}.]")
    assert fetch(offset=fetching.PAGE_CHARACTERS) == "rest"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"body": b"\x89PNG", "kind": "image/png"}, "not HTML, text or JSON"),
        ({"body": b"No such page", "status": 404}, "HTTP 404. No such page"),
        ({"body": b"x", "kind": "text/plain; charset=klingon"}, "unknown charset"),
        ({"body": b"x" * (download.BODY_BYTES + 1)}, "limit of 5 MiB"),
        ({"body": gzip.compress(b"x" * 2 * download.BODY_BYTES), "Content_Encoding": "gzip"}, "limit of 5 MiB"),
        ({"body": b"not gzip", "Content_Encoding": "gzip"}, "download failed"),
        ({"body": b"", "status": 302, "Location": "/"}, "more than 10 times"),
        ({"body": b"", "status": 302, "Location": "file:///decoy"}, "not a valid http"),
    ],
)
def test_bad_answers_are_explained(site, fetch, answer, message):
    site.serve(**answer)
    with pytest.raises(ToolError, match=message):
        fetch()


@pytest.mark.parametrize("url", ["file:///decoy", "decoy", "", "http://", "http://[", "http://127.0.0.1:99999/"])
def test_bad_urls_are_refused(fetch, url):
    with pytest.raises(ToolError, match="URL"):
        fetch(url)


def test_a_body_that_never_ends_runs_out_of_time(site, fetch, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 0.2)
    site.may_finish.clear()
    with pytest.raises(ToolError, match=r"over 0\.2 s"):
        fetch()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "127.1"])
def test_a_private_address_is_refused_however_it_is_spelled(site, fetch, host):
    with pytest.raises(ToolError, match=r"SQUAD_FETCH_ALLOW|not a valid URL"):
        fetch(f"http://{host}:{site.server_port}/", allow=())
    assert not site.requests


def test_each_redirect_is_judged_afresh(site, fetch):
    with Site() as second:
        site.serve(b"", status=302, Location=second.url)
        with pytest.raises(ToolError, match=f"{second.place}.*SQUAD_FETCH_ALLOW"):
            fetch()
        assert (len(site.requests), len(second.requests)) == (1, 0)
        assert fetch(allow=(site.place, second.place)) == "hello"


def test_a_session_without_network_is_refused(site, machine):
    bench = machine.bench(spec=machine.spec(("fetch_url",), network=False), fetch_allow=[site.place])
    with pytest.raises(ToolError, match="network: false"):
        asyncio.run(CODING_TOOLS["fetch_url"].call(bench, {"url": site.url}))
    assert not site.requests


def test_the_environments_proxy_and_netrc_are_not_used(site, fetch, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login decoy password decoy")
    with Site() as proxy:
        for name, value in {"NETRC": str(tmp_path / "netrc"), "http_proxy": proxy.url, "no_proxy": "none"}.items():
            monkeypatch.setenv(name, value)
        assert fetch(allow=(site.place, proxy.place)) == "hello"
        assert not proxy.requests
    assert "Authorization" not in site.requests[0]


def test_addresses_are_classified():
    private = (
        "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 "
        "255.255.255.255 :: ::1 fe80::1%lo fc00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 "
        "64:ff9b:1::1 2002:a00:1:: 2001::1"
    )
    assert [address for address in private.split() if may_connect("host", address, 80, ())] == []
    public = ["9.9.9.9", "2620:fe::fe", "::ffff:9.9.9.9", "64:ff9b::909:909"]
    assert [address for address in public if may_connect("host", address, 80, ())] == public


@pytest.mark.parametrize(
    ("listed", "allowed"),
    [
        *((listed, True) for listed in ("Wiki.test", "wiki.test:80", "10.0.0.5", "10.0.0.5:80", "10.0.0.0/8")),
        *((listed, False) for listed in ("test", "wiki.test:81", "10.0.0.5:81", "10.1.0.0/16", "[fc00::1]:80", "::/0")),
    ],
)
def test_the_operator_lists_hosts_ports_and_networks(listed, allowed):
    assert may_connect("wiki.test", "10.0.0.5", 80, [Exemption.parse(listed)]) == allowed


@pytest.mark.parametrize("listed", ["http://wiki.test", "*", "10.0.0.1/8", "wiki.test:port", "wiki.test:99999"])
def test_a_bad_list_is_refused(monkeypatch, listed):
    monkeypatch.setenv("SQUAD_FETCH_ALLOW", listed)
    with pytest.raises(SettingsError, match="SQUAD_FETCH_ALLOW is not valid"):
        WorkerSettings.load()
