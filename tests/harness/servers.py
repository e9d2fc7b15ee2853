import base64
import json
import re
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack

import pytest

from tests.harness import until


class Server:
    """`squad flower` or `squad metrics`, on a free loopback port."""

    def __init__(self, command, environment, log):
        with log.open("w") as output:
            arguments = [sys.executable, "-m", "squad", *command]
            self.process = subprocess.Popen(arguments, env=environment, cwd=log.parent, stdout=output, stderr=output)
        self.log, self.login = log, environment.get("FLOWER_BASIC_AUTH")

    def wait_until_it_listens(self):
        until(lambda: "http://" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url = re.search(r"(http://\S+)/\w+$", self.log.read_text(), re.MULTILINE)[1]
        if generated := re.search(r"Log in as (\S+) with the password (\S+)", self.log.read_text()):
            self.login = ":".join(generated.groups())

    def fetch(self, path, form=None, login=None, **headers):
        """The status and the body."""
        if login := self.login if login is None else login:
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        data = None if form is None else urllib.parse.urlencode(form).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            reply = direct.open(urllib.request.Request(self.url + path, data, headers), timeout=30)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.read().decode()

    def text(self, path, form=None):
        status, body = self.fetch(path, form)
        assert status == 200, (path, body, self.log.read_text())
        return body

    def json(self, path, form=None):
        return json.loads(self.text(path, form))

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    with ExitStack() as servers:

        def start(environment, *command, folder=None):
            server = Server(command, environment, (folder or tmp_path_factory.mktemp("server")) / "server.log")
            servers.callback(server.kill)
            server.wait_until_it_listens()
            return server

        yield start
