"""The parts of the operating system that every command may read."""

from pathlib import Path

from squad_workers.sandbox.mounts import Mount, real

_TOP = "usr bin sbin lib lib32 lib64 libx32 nix/store gnu/store sys/devices/system/cpu"
# Not all of /etc: a worker that is root could read its keys and passwords.
_ETC = (
    "passwd group hosts resolv.conf nsswitch.conf host.conf gai.conf services protocols localtime timezone "
    "os-release debian_version alternatives ld.so.* locale.alias mime.types magic terminfo fonts "
    "ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/ca-trust pki/tls/certs pki/tls/cert.pem "
    "pki/tls/openssl.cnf crypto-policies python3* perl java* php R maven/m2.conf maven/logging"
)


def system_mounts() -> list[Mount]:
    top = [path for name in _TOP.split() if (path := Path("/", name)).exists()]
    etc = [path for pattern in _ETC.split() for path in Path("/etc").glob(pattern) if path.exists()]
    links = [Mount("link", real(path), path) for path in top if path.is_symlink()]
    folders = [real(path) for path in top if not (path.is_symlink() and real(path).is_relative_to("/usr"))]
    return [*links, *(Mount("read", real(path), path) for path in (*folders, *etc))]
