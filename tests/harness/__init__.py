"""Real Redis servers and real worker processes for tests. Only the model is scripted."""

from tests.harness.fleet import Fleet, clean_environment
from tests.harness.ports import free_port
from tests.harness.redis_server import RedisServer
from tests.harness.scripts import by_task, fail_then
from tests.harness.waiting import is_alive, pid_in, until
from tests.harness.workers import Worker

__all__ = [
    "Fleet",
    "RedisServer",
    "Worker",
    "by_task",
    "clean_environment",
    "fail_then",
    "free_port",
    "is_alive",
    "pid_in",
    "until",
]
