"""Runs the model server in a process of its own, and asks it what it has seen."""

import json
import sys
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

from benchmarks.processes import running
from benchmarks.results import require
from benchmarks.workload import STEPS
from tests.harness import free_port, until


class Model:
    def __init__(self, port):
        self._port = port

    def url(self, delay_ms=0):
        return f"{self.base(delay_ms)}/v1"

    def base(self, delay_ms=0):
        return f"http://127.0.0.1:{self._port}/{delay_ms}"

    def traffic(self):
        """The `events` streamed and `all_request_bytes` read so far, and the latest request's `request_bytes`."""
        return self._get("/state")["traffic"]

    def counters(self):
        return self._get("/state")["counters"]

    def moments(self):
        """When each script was last asked for, and last answered, by `time.monotonic`, which processes share."""
        state = self._get("/state")
        return state["asked"], state["answered"]

    def opening(self):
        """The `body`, `client` and `wire` of the request that began the latest turn."""
        return self._get("/opening")

    @contextmanager
    def expecting(self, turns, steps=STEPS):
        before = self.counters()
        yield
        seen = {name: count - before[name] for name, count in self.counters().items()}
        expected = {"calls": turns * steps, "finals": turns, "results": turns * (steps - 1)}
        require(seen == expected, f"the model server counted {seen}, not {expected}.")

    @contextmanager
    def holding_answers(self):
        """Each turn's last call is counted, and then waits."""
        self._get("/hold")
        try:
            yield
        finally:
            self._get("/release")

    def is_listening(self):
        with suppress(ConnectionError):
            return bool(self.counters())
        return False

    def _get(self, path):
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.request("GET", path)
            return json.load(connection.getresponse())


@contextmanager
def model_server():
    port = free_port()
    with running([sys.executable, "-m", "benchmarks.model_server", str(port)]):
        model = Model(port)
        until(model.is_listening)
        yield model
