"""Ways to make a real Redis refuse commands for the length of a `with` block. Each is given a `RedisServer`."""

import socket
from contextlib import contextmanager

import redis

from tests.harness.waiting import until


@contextmanager
def _configured(server, name, value):
    before = server.client.config_get(name)[name]
    server.client.config_set(name, value)
    try:
        yield
    finally:
        server.client.config_set(name, before)


def _drop_connections(server):
    for kind in ("normal", "pubsub"):
        server.client.client_kill_filter(_type=kind)


@contextmanager
def demoted(server):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        server.client.replicaof(*nobody.getsockname())
        try:
            yield
        finally:
            server.client.replicaof("no", "one")


@contextmanager
def stale(server):
    with _configured(server, "replica-serve-stale-data", "no"), demoted(server):
        yield


@contextmanager
def full(server):
    with _configured(server, "maxmemory", 1):
        _drop_connections(server)
        yield


def unreplicated(server):
    return _configured(server, "min-replicas-to-write", 1)


@contextmanager
def unsaved(server):
    """A folder stands where its snapshot should go."""
    blocker = server.folder / "dump.rdb"
    blocker.unlink(missing_ok=True)
    blocker.mkdir()
    with _configured(server, "save", "3600 1000000"):
        server.client.execute_command("BGSAVE", "SCHEDULE")
        until(lambda: server.client.info("persistence")["rdb_last_bgsave_status"] == "err")
        yield
    blocker.rmdir()


@contextmanager
def busy(server):
    def is_busy():
        try:
            return not server.client.ping()
        except redis.ResponseError:
            return True

    with _configured(server, "lua-time-limit", 10), socket.create_connection(("127.0.0.1", server.port)) as hog:
        hog.sendall(b'EVAL "while true do end" 0\r\n')
        until(is_busy)
        try:
            yield
        finally:
            server.client.script_kill()
            hog.recv(1000)


@contextmanager
def crowded(server):
    with _configured(server, "maxclients", 1):
        _drop_connections(server)
        yield


@contextmanager
def locked(server):
    with _configured(server, "requirepass", "rotated"):
        _drop_connections(server)
        yield


@contextmanager
def forbidden(server):
    server.client.execute_command("ACL", "SETUSER", "default", "-@write")
    try:
        yield
    finally:
        server.client.execute_command("ACL", "SETUSER", "default", "+@all")


REFUSALS = {
    demoted: "read-only replica",
    stale: "lost its primary",
    full: "out of memory",
    unreplicated: "too few replicas",
    unsaved: "cannot save to its disk",
    busy: "busy with a long script",
    crowded: "too many clients",
    locked: "refused the login",
    forbidden: "denies this user a right",
}
"""With what squad says of each."""
