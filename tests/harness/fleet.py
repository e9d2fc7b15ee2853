import json
import os
import subprocess
import sys
from contextlib import ExitStack

from squad import Squad
from squad.config.routes import is_provider_variable
from squad.testing import ScriptedModel
from tests.harness.forks import run_squad
from tests.harness.redis_server import RedisServer
from tests.harness.waiting import until
from tests.harness.workers import Worker


def clean_environment():
    """This machine's, without any key or setting that could reach a real provider or a real fleet."""
    ours = ("SQUAD_", "CLINE_", "CELERY_", "FLOWER_", "OTEL_", "TRACEPARENT")
    return {
        name: value for name, value in os.environ.items() if not (name.startswith(ours) or is_provider_variable(name))
    }


class Fleet:
    """A Redis, a scripted model and the workers that a test asks for. `settings` are variables for all of them."""

    def __init__(self, folder, redis=None, **settings):
        self.folder = folder
        self.workspace = folder / "workspace"
        self.workspace.mkdir(parents=True)
        self._cleanup = ExitStack()
        self.redis = redis or RedisServer(folder / "redis")
        self._cleanup.callback(lambda: self.redis.kill())
        self.model = self._cleanup.enter_context(ScriptedModel())
        self.workers = []
        homes = {"SQUAD_HOME": str(folder / "home"), "CLINE_DATA_DIR": str(folder / "cline")}
        hub = {"SQUAD_REDIS_URL": self.redis.url}
        self.environment = clean_environment() | self.model.environment | homes | hub | settings

    def worker(self, concurrency=8, queues="default", *, wait=True, dies_after_a_write=False, **settings):
        """A setting of None is removed from this worker's environment."""
        environment = {name: value for name, value in (self.environment | settings).items() if value is not None}
        log = self.folder / f"worker-{len(self.workers)}.log"
        worker = Worker(environment, [f"--concurrency={concurrency}", f"--queues={queues}"], log, dies_after_a_write)
        self.workers.append(worker)
        self._cleanup.callback(worker.kill)
        if wait:
            until(lambda: not worker.is_alive or (log.exists() and " ready." in log.read_text()), timeout=90)
            assert worker.is_alive, log.read_text()
        return worker

    def squad(self, **options):
        defaults = {"cwd": self.workspace, "model": self.model.name}
        return self._cleanup.enter_context(Squad(self.environment["SQUAD_REDIS_URL"], **defaults | options))

    def command(self, *arguments, stdin=None, **settings):
        """Run the `squad` command to its end."""
        arguments = [*map(str, arguments)]
        given = {"env": self.environment | settings, "cwd": self.workspace, "input": stdin or "", "timeout": 90}
        # Python reads its own variables only as it starts.
        if any(name.startswith(("PYTHON", "LANG", "LC_")) for name in settings):
            return subprocess.run([sys.executable, "-m", "squad", *arguments], capture_output=True, text=True, **given)
        return run_squad(arguments, **given)

    def holder(self, session_id):
        """The worker that runs a session now, if any does."""
        worker_id = self.redis.client.hget(f"squad:session:{session_id}", "worker")
        return worker_id and next(w for w in self.workers if f"-{w.pid}-" in worker_id.decode())

    def end_leases(self):
        """Once every worker is dead, this saves waiting. A very short lease could run out on a live one."""
        for key in ("squad:leases", "squad:alive"):
            for member in self.redis.client.zrange(key, 0, -1):
                self.redis.client.zadd(key, {member: 0}, xx=True)

    def advertised(self):
        return [json.loads(info) for info in self.redis.client.hvals("squad:workers")]

    def logs(self):
        return "\n".join(f"--- {w.log.name}\n{w.log.read_text()}" for w in self.workers if w.log.exists())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()
