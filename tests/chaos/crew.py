"""The run's workers: plain ones, some under a supervisor, and one in each network namespace."""

import asyncio
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import count

import psutil

from tests.chaos.waiting import soon

_PLAIN = 2
_SLOTS = 32
_PROCESSES = 2
# A supervisor waits up to 30 s before it replaces a worker that keeps dying.
_START_SECONDS = 90


class _Spawned:
    """`squad worker` in a new Python, for those that cannot be forked."""

    def __init__(self, prefix, arguments, environment, log):
        command = [*prefix, sys.executable, "-m", "squad", "worker", f"--concurrency={_SLOTS // 2}", *arguments]
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
        self.log, self.pid, self.signal = log, self._process.pid, self._process.send_signal

    @property
    def is_alive(self):
        return self._process.poll() is None

    def kill(self):
        self._process.kill()
        self._process.wait()


@dataclass(eq=False)
class Post:
    """A place that is filled again when its worker is killed."""

    namespace: object = None
    is_supervised: bool = False
    worker: object = None
    key: str = ""
    """Its worker's API key, by which the model server's log tells the workers apart."""
    children_killed: int = 0

    def children(self):
        return psutil.Process(self.worker.pid).children() if self.worker.is_alive else []


class Crew:
    def __init__(self, fleet, namespaces, supervised):
        self._fleet, self._numbers = fleet, count()
        self.linked = [Post(namespace) for namespace in namespaces]
        self.single = [*(Post() for _ in range(_PLAIN + (not supervised))), *self.linked]
        self.supervised = [Post(is_supervised=True)] if supervised else []
        self.posts = [*self.single, *self.supervised]

    async def fill(self, post):
        """Returns once the new worker is ready, or is dead and so shows in `crashed`."""
        number = next(self._numbers)
        post.key, post.children_killed = f"sk-chaos-worker-{number}", 0
        keys = {"OPENAI_API_KEY": post.key, "ANTHROPIC_API_KEY": post.key}
        if post.namespace or post.is_supervised:
            prefix, arguments = (post.namespace.prefix, []) if post.namespace else ([], [f"--processes={_PROCESSES}"])
            log = self._fleet.folder / f"spawned-worker-{number}.log"
            post.worker = worker = _Spawned(prefix, arguments, self._fleet.environment | keys, log)
            await soon(lambda: not worker.is_alive or " ready." in log.read_text(), _START_SECONDS)
        else:
            post.worker = await asyncio.to_thread(self._fleet.worker, _SLOTS, **keys)

    async def crashed(self):
        """Workers that died without being killed, or that their supervisor did not replace."""
        found = [f"see {post.worker.log}" for post in self.posts if not post.worker.is_alive]
        for post in (post for post in self.supervised if post.worker.is_alive):
            is_whole = await soon(lambda post=post: len(post.children()) == _PROCESSES, _START_SECONDS)
            deaths = len(re.findall("Another takes its place", post.worker.log.read_text()))
            if not is_whole or deaths != post.children_killed:
                found.append(f"{deaths} died for {post.children_killed} kills: see {post.worker.log}")
        return found

    def close(self):
        for post in self.posts:
            if post.worker:
                post.worker.kill()
