"""The program that starts one command under Landlock, and ends all that the command leaves behind.

It imports nothing from squad, so that it starts quickly. Its arguments are pairs, then `--` and the command:

    read PATH | list PATH | write PATH | share PATH    what the command may do beneath a real path
    port N | all-ports-but N                           where it may connect: on loopback, or on any host
    set NAME=VALUE | unset NAME                        its environment
    link PATH                                          a path in the worker's home, to show in the command's
    home PATH | version N                              the worker's home, and the Landlock version to use
"""

import _socket
import _thread
import ctypes
import errno
import os
import select
import signal
import stat
import struct
import sys
from contextlib import closing, suppress

NOT_STARTED = 126

# The numbers are those of linux/landlock.h, prctl.h, seccomp.h, audit.h and socket.h.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
PATH_RULE, PORT_RULE = 1, 2
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_FILE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 5
MAKE_CHAR, MAKE_REG, MAKE_BLOCK = 1 << 6, 1 << 8, 1 << 11
TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
RIGHTS = {
    "list": READ_DIR,
    "read": EXECUTE | READ_FILE | READ_DIR,
    "share": READ_FILE | WRITE_FILE | TRUNCATE | MAKE_REG | REMOVE_FILE,
    "write": ~(MAKE_CHAR | MAKE_BLOCK),
}
BIND_TCP, CONNECT_TCP = 1, 2
ABSTRACT_SOCKETS_AND_SIGNALS = 3
VERSION_WITH_UNIX_SOCKETS = 9
SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 36, 38
CAPABILITY_VERSION = 0x20080522
AF_UNIX, AF_INET, AF_INET6, AF_NETLINK = 1, 2, 10, 16
SOCK_STREAM, SOCK_DGRAM, IPPROTO_TCP, MSG_FASTOPEN = 1, 2, 6, 0x20000000
LOAD, AND, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
ALLOW, REFUSE, ABSENT = 0x7FFF0000, 0x50000 | errno.EACCES, 0x50000 | errno.ENOSYS
ASK_LAUNCHER, SET_FILTER, NEW_LISTENER, WAIT_KILLABLE, ADD_AND_ANSWER = 0x7FC00000, 1, 1 << 3, 1 << 5, 1 << 1
RECEIVE_CALL, ANSWER_CALL, ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
SO_BINDTODEVICE = 25
IO_URING_SETUP, FIRST_X32_CALL = 425, 0x40000000
# The architecture, then socket, sendto, sendmsg, sendmmsg and prlimit64.
CALLS = {"x86_64": (0xC000003E, 41, 44, 46, 307, 302), "aarch64": (0xC00000B7, 198, 206, 211, 269, 261)}
SECCOMP = {"x86_64": 317, "aarch64": 277}

Steps = list[tuple[int, int, int, int]]
libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    result: int = getattr(libc, function)(*(ctypes.c_long(x) if isinstance(x, int) else x for x in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def restrict(options: dict[str, list[str]], to_launcher: _socket.socket) -> None:
    knows_unix = int(options["version"][0]) >= VERSION_WITH_UNIX_SOCKETS
    has_network = "all-ports-but" in options
    ports = {int(port) for port in options.get("port", ())}
    handled_ports = BIND_TCP | CONNECT_TCP
    if has_network:
        # Landlock can only allow, so closing one port takes a rule for each of the others.
        closed = {int(port) for port in options["all-ports-but"]} - {0}
        ports, handled_ports = (set(range(1, 65536)) - closed, CONNECT_TCP) if closed else (set(), 0)
    handled = (RESOLVE_UNIX << 1 if knows_unix else RESOLVE_UNIX) - 1
    attributes = struct.pack("QQQ", handled, handled_ports, ABSTRACT_SOCKETS_AND_SIGNALS)
    ruleset = call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    for kind, rights in RIGHTS.items():
        for path in options.get(kind, ()):
            allow_path(ruleset, path, rights & handled)
    for port in ports:  # Not through `call`, which would take twice as long.
        if libc.syscall(ADD_RULE, ruleset, PORT_RULE, struct.pack("QQ", CONNECT_TCP, port), 0):
            raise OSError(ctypes.get_errno(), f"no rule for port {port}")
    call("prctl", SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24))
    call("syscall", RESTRICT_SELF, ruleset, 0)
    for_tcp = ALLOW if has_network else ASK_LAUNCHER if ports else REFUSE
    steps = call_filter(for_tcp, allows_unix=knows_unix, allows_udp=has_network)
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    flags = NEW_LISTENER | WAIT_KILLABLE if for_tcp == ASK_LAUNCHER else 0
    described = struct.pack("HP", len(steps), ctypes.addressof(program))
    if listener := call("syscall", SECCOMP[os.uname().machine], SET_FILTER, flags, described):
        to_launcher.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
        os.close(listener)


def supply_sockets(listener: int) -> None:
    """Make the command's TCP sockets for it, each tied to the loopback device, which takes a capability to undo.

    Landlock knows ports but not addresses, so the proxy's port would otherwise be open towards every host.
    """
    while True:
        request = ctypes.create_string_buffer(80)
        if libc.ioctl(listener, ctypes.c_ulong(RECEIVE_CALL), request):
            if ctypes.get_errno() == errno.ENOENT and has_users(listener):  # The caller was interrupted.
                continue
            return
        ticket, family, kind = struct.unpack_from("Q24xi4xi", request)
        try:
            with closing(_socket.socket(family, kind)) as made:
                made.setsockopt(_socket.SOL_SOCKET, SO_BINDTODEVICE, b"lo")
                addition = struct.pack("QIIII", ticket, ADD_AND_ANSWER, made.fileno(), 0, kind & os.O_CLOEXEC)
                call("ioctl", listener, ADD_DESCRIPTOR, addition)
        except OSError as error:
            with suppress(OSError):
                call("ioctl", listener, ANSWER_CALL, struct.pack("QqiI", ticket, 0, -(error.errno or errno.EACCES), 0))


def has_users(listener: int) -> bool:
    poller = select.poll()
    poller.register(listener, select.POLLHUP)
    return not poller.poll(0)


def allow_path(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    # Another command may have put a link there since the worker looked.
    if os.readlink(f"/proc/self/fd/{descriptor}") == path:
        rights &= -1 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else FOR_FILES
        call("syscall", ADD_RULE, ruleset, PATH_RULE, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def call_filter(for_tcp: int, *, allows_unix: bool, allows_udp: bool) -> Steps:
    """A seccomp program that closes the ways around Landlock's rules.

    Those know plain TCP connections only, not Multipath TCP, Fast Open or io_uring's sockets. And a limit that is set
    on another process is as good as a signal to it.
    """
    architecture, socket, sendto, sendmsg, sendmmsg, prlimit = CALLS[os.uname().machine]

    def load(offset: int) -> Steps:
        return [(LOAD, 0, 0, offset)]

    def argument(number: int) -> Steps:
        return load(16 + 8 * number)

    def when(value: int, then: Steps, test: int = IF_EQUAL) -> Steps:
        return [(test, 0, len(then), value), *then]

    allow, refuse, absent, plain = ([(RETURN, 0, 0, verdict)] for verdict in (ALLOW, REFUSE, ABSENT, for_tcp))
    tcp = argument(2) + when(0, plain) + when(IPPROTO_TCP, plain) + refuse
    internet = [*argument(1), (AND, 0, 0, 0xF)]
    internet += when(SOCK_STREAM, tcp) + when(SOCK_DGRAM, allow if allows_udp else refuse) + refuse
    families = argument(0) + when(AF_UNIX, allow if allows_unix else refuse) + when(AF_NETLINK, allow)
    families += when(AF_INET, internet) + when(AF_INET6, internet) + refuse
    calls = load(0) + when(FIRST_X32_CALL, absent, IF_AT_LEAST) + when(IO_URING_SETUP, absent) + when(socket, families)
    for number, flags in ((sendto, 3), (sendmsg, 2), (sendmmsg, 3)):
        calls += when(number, argument(flags) + when(MSG_FASTOPEN, refuse, IF_ANY_BIT) + allow)
    calls += when(prlimit, argument(0) + when(0, allow) + refuse) + allow
    return load(4) + when(architecture, calls) + absent


def become(command: list[str], options: dict[str, list[str]], to_launcher: _socket.socket) -> None:
    # As it was given, since Python adds a locale to its own.
    with open("/proc/self/environ", "rb") as file:
        given = os.fsdecode(file.read()).split("\0")[:-1]
    pairs = (item.partition("=") for item in (*given, *options["set"]))
    environment = {name: value for name, _, value in pairs if name not in options["unset"]}
    restrict(options, to_launcher)
    # Only now, as an earlier command may have left links of its own in this home.
    for path in options.get("link", ()):
        link = os.path.join(environment["HOME"], os.path.relpath(path, options["home"][0]))
        with suppress(OSError):
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(path, link)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def kill_orphans() -> None:
    """Each one's death makes its children ours, so this goes on until there are none."""
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
                    if file.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                        os.kill(int(pid), signal.SIGKILL)


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    options: dict[str, list[str]] = {}
    for name, value in zip(arguments[:end:2], arguments[1:end:2], strict=True):
        options.setdefault(name, []).append(value)
    # This process stays outside, where the command cannot signal it, and inherits the daemons that it starts.
    call("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    from_child, to_launcher = _socket.socketpair()
    if not (child := os.fork()):
        try:
            become(arguments[end + 1 :], options, to_launcher)
        except OSError as error:
            print(f"The command did not start under Landlock: {error}.", file=sys.stderr)
        return NOT_STARTED
    to_launcher.close()
    for _, _, listener in from_child.recvmsg(1, _socket.CMSG_LEN(4))[1]:
        _thread.start_new_thread(supply_sockets, struct.unpack("i", listener))
    while (ended := os.wait())[0] != child:
        pass
    kill_orphans()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
