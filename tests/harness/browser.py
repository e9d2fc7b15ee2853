"""The system's Chromium under Playwright, and a `squad serve` for it to visit."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.harness.forks import Fork, squad_command
from tests.harness.waiting import free_port, until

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
