"""A network with nothing but loopback, which a turn's commands share so that one can reach another's port."""

import os
import shutil
import subprocess
import threading

from squad.core.errors import SettingsError

_NAMESPACES = ("user", "net")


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
                    "Background commands need nsenter, from util-linux, which this worker lacks. "
                    "Start the server and use it in one command."
                )
            self._descriptors = self._make_namespaces()
            paths = [f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in self._descriptors]
            options = [f"--{name}={path}" for name, path in zip(_NAMESPACES, paths, strict=True)]
            self.entry = [nsenter, *options, "--preserve-credentials", "--"]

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
                raise SettingsError(f"The sandbox could not make a network for background commands: {pid}")
            return [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in _NAMESPACES]
