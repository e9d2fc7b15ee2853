"""Loopback ports that nothing else takes, even while a test's server is down."""

import socket
from contextlib import ExitStack

# Below the ports that the system hands out by itself, and above those that Chromium refuses to visit.
_FIRST, _END, _BLOCK = 11_000, 32_000, 100


def _bind(sock, port):
    try:
        sock.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def _own_ports():
    """A process owns a block of ports for as long as it holds the first of them."""
    with ExitStack() as held:
        for first in range(_FIRST, _END, _BLOCK):
            if _bind(held.enter_context(socket.socket()), first):
                yield from range(first + 1, first + _BLOCK)


_ports = _own_ports()


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            if _bind(probe, port):
                return port
    raise RuntimeError(f"Every port from {_FIRST} to {_END} has been used.")
