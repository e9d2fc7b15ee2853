"""Workers' own network namespaces, each joined to the run's by a pair of virtual interfaces. It needs root.

The whole run is put in new namespaces first, so it never touches the machine's network. However it ends, the kernel
then removes every process, interface and name that it made.
"""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_INSIDE = "CHAOS_HAS_ITS_OWN_NETWORK"
# `ip` keeps its names in /run. The shell stays as process 1, which must reap the orphans of killed workers.
_SETUP = 'mount -t tmpfs chaos /run && ip link set lo up && "$@"; exit $?'


def move_into_namespaces():
    """Runs this command again inside them, and returns only there."""
    if _INSIDE not in os.environ:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", _SETUP, "sh"]
        sys.exit(subprocess.run([*unshare, *sys.orig_argv], env=os.environ | {_INSIDE: "1"}).returncode)


def _run(command):
    subprocess.run(command.split(), check=True)


class Namespace:
    """Its own loopback stays down, and 127.0.0.1 is routed over its link. So every server keeps its usual address."""

    def __init__(self, number):
        assert _INSIDE in os.environ, "this would change the machine's own network"
        self._name, self._subnet, self._host = f"chaos{number}", f"10.77.{number}", 2
        self.prefix = ["ip", "netns", "exec", self._name]
        """Runs a command inside."""
        _run(f"ip netns add {self._name}")
        _run(f"ip link add name {self._name} type veth peer name uplink netns {self._name}")
        Path(f"/proc/sys/net/ipv4/conf/{self._name}/route_localnet").write_text("1")
        allow = "echo 1 > /proc/sys/net/ipv4/conf/uplink/route_localnet"
        subprocess.run([*self.prefix, "sh", "-c", allow], check=True)
        _run(f"ip address add {self._subnet}.1/24 dev {self._name}")
        _run(f"ip link set {self._name} up")
        self._connect()

    @contextmanager
    def down(self):
        """The worker's interface is off, so a new connection fails at once."""
        self._ip("link set uplink down")
        yield
        self._connect()

    @contextmanager
    def silent(self):
        """Packets vanish both ways, and nobody is told. Connections work again afterwards."""
        ends = [("tc", self._name), (f"tc -n {self._name}", "uplink")]
        for tc, device in ends:
            _run(f"{tc} qdisc add dev {device} root blackhole")
        yield
        for tc, device in ends:
            _run(f"{tc} qdisc del dev {device} root")

    @contextmanager
    def forgotten(self):
        """It comes back with another address, so its old connections stay silent for ever, as when a NAT restarts."""
        with self.silent():
            yield
            self._ip(f"address del {self._subnet}.{self._host}/24 dev uplink")
            self._host = 2 + (self._host - 1) % 250
            self._connect()

    def _connect(self):
        self._ip(f"address replace {self._subnet}.{self._host}/24 dev uplink")
        self._ip("link set uplink up")
        self._ip(f"route replace 127.0.0.1 via {self._subnet}.1")

    def _ip(self, command):
        _run(f"ip -n {self._name} {command}")


LOSSES = (Namespace.down, Namespace.silent, Namespace.forgotten)
