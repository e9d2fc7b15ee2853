"""A network with nothing but loopback, which a turn's commands share so that one can reach another's port."""

import os
import shutil
import socket
import subprocess
import sys
import threading

from squad.core.errors import SettingsError

_NAMESPACES = ("user", "net")
# The real one: it runs outside the sandbox, and a virtualenv's may be in a workspace.
_PYTHON = os.path.realpath(sys.executable)
# A socket stays in the network where it was made, whoever holds it.
_SEND_SOCKET = (
    "from _socket import *; import sys; made = socket(); "
    "socket(fileno=0).sendmsg([b'.'], [(SOL_SOCKET, SCM_RIGHTS, made.fileno().to_bytes(4, sys.byteorder))])"
)


class Loopback:
    """Open descriptors keep the namespaces, so there is no process to look after."""

    def __init__(self, bubblewrap: str) -> None:
        self.entry: list[str] = []
        """Put before a command line, it runs that in this network. Empty until `open`."""
        self._bubblewrap = bubblewrap
        self._descriptors: list[int] = []
        self._lock = threading.Lock()

    def open(self) -> None:
        with self._lock:
            if self.entry:
                return
            # Not by PATH, which may lead into a workspace: this runs outside the sandbox.
            if not (nsenter := shutil.which("nsenter", path=os.defpath)):
                raise SettingsError(
                    "Background commands and the sandbox's proxy need nsenter, from util-linux, which this worker "
                    "lacks. Have it installed. Until then, start a server and use it in one command."
                )
            self._descriptors = self._make_namespaces()
            paths = [f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in self._descriptors]
            options = [f"--{name}={path}" for name, path in zip(_NAMESPACES, paths, strict=True)]
            self.entry = [nsenter, *options, "--preserve-credentials", "--"]

    def listen(self) -> socket.socket:
        """A port in this network, on which the worker can accept connections from outside it."""
        self.open()
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                argv = [*self.entry, _PYTHON, "-I", "-S", "-c", _SEND_SOCKET]
                maker = subprocess.run(argv, stdin=theirs.fileno(), capture_output=True, text=True, env={})
            if maker.returncode:
                raise SettingsError(f"The sandbox could not make a port for its proxy: {maker.stderr[-300:]}")
            listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        listener.set_inheritable(False)
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        return listener

    def close(self) -> None:
        with self._lock:
            self.entry = []
            while self._descriptors:
                os.close(self._descriptors.pop())

    def _make_namespaces(self) -> list[int]:
        argv = [self._bubblewrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
        argv += ["/bin/sh", "-c", "echo $$; read -r _"]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env={}, text=True) as maker:
            assert maker.stdout
            if not (pid := maker.stdout.readline().strip()).isdigit():
                raise SettingsError(f"The sandbox could not make a network for its commands: {pid}")
            return [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in _NAMESPACES]
