"""The system's Chromium under Playwright, and a `squad serve` for it to visit."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.forks import Fork, squad_command
from tests.harness.ports import free_port
from tests.harness.waiting import until

PATIENCE_MS = 30_000
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    """Keep it no longer than a module: while Playwright runs, `asyncio.run` fails on this thread."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        give_up = pytest.fail if os.environ.get("SQUAD_TEST_NEEDS_BROWSER") else pytest.skip
        give_up("needs Chromium on PATH, as from `apt install chromium`")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_OFFLINE) as browser:
        yield browser


class Site:
    """A command that serves the page. It keeps its port when it is started again."""

    def __init__(self, environment, cwd, log, command=("serve",)):
        self.environment, self.cwd, self.log = environment, cwd, log
        port = free_port()
        self.url, self._command = f"http://127.0.0.1:{port}", (*command, "--port", str(port))

    def start(self):
        with open(os.devnull) as nothing, self.log.open("w") as log:
            streams = (nothing.fileno(), log.fileno(), log.fileno())
            self.process = Fork(
                squad_command, *self._command, environment=self.environment, cwd=self.cwd, streams=streams
            )
        until(lambda: self.url in self.log.read_text() or not self.process.is_alive, timeout=60)
        assert self.process.is_alive, self.log.read_text()
        self.link = re.search(rf"{re.escape(self.url)}\S*", self.log.read_text())[0]
        return self

    __enter__ = start

    def __exit__(self, *_):
        self.process.kill()


@contextmanager
def visit(browser, site, **options):
    """An empty tab, whose URLs are relative to the site. What the page must never do fails the test in the end.

    Chromium logs each refused or failed request as an error, so a test that causes one sets `page.may_be_refused`.
    """
    # Drawing the spinners would take most of the CPU.
    with browser.new_context(base_url=site.url, reduced_motion="reduce", **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, faults = context.new_page(), []
        page.may_be_refused = False

        def note_message(message):
            is_allowed = page.may_be_refused and message.text.startswith("Failed to load resource")
            if message.type in ("error", "warning") and not is_allowed:
                faults.append(f"console: {message.text} ({message.location['url']})")

        def note_request(request):
            if not request.url.removeprefix("blob:").startswith(f"{site.url}/"):
                faults.append(f"request to another host: {request.url}")

        # A breach of the content security policy is an error in the console too.
        page.on("console", note_message)
        page.on("pageerror", lambda error: faults.append(f"exception: {error.stack}"))
        page.on("dialog", lambda dialog: faults.append(f"a script ran: {dialog.message}"))
        context.on("request", note_request)
        yield page
        assert not faults


def logged_in(site, token):
    """Options for `visit`, as if the link had been opened before."""
    origin = {"origin": site.url, "localStorage": [{"name": "token", "value": token}]}
    return {"storage_state": {"origins": [origin]}}


def go(page, url):
    """As a link within the page does, which is several times quicker than loading it."""
    page.evaluate("async (url) => (await import('/static/lib/router.js')).go(url)", url)
