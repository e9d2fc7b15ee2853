import subprocess
from contextlib import suppress

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from squad.local.redis_server import find_program
from tests.harness.ports import free_port
from tests.harness.waiting import until


class RedisServer:
    """On a free loopback port, with an append-only file. `options` are added to its command line."""

    def __init__(self, folder, *options, password=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port = folder, free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 1), protocol=2)
        self._options = [*options, *(["--requirepass", password] if password else [])]
        self.start()

    def start(self):
        where = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder), "--logfile", "redis.log"]
        # With the default of `everysec`, a write may be acknowledged before it is in the file, and a kill loses it.
        durable = ["--appendonly", "yes", "--appendfsync", "no", "--save", ""]
        self.process = subprocess.Popen([find_program(), *where, *durable, *self._options])
        until(self._is_ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def all_keys(self):
        return sorted(key.decode() for key in self.client.scan_iter(count=1000))

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "redis.log").read_text()
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False
