"""Real processes that start at once, because they are forked from one that has done the imports (preloaded.py).

A test of what a new Python imports, or of anything else about its start, must start one with `subprocess`.
"""

import atexit
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.harness.preloaded"])


class Fork:
    """A process that calls `main`. `streams` are the descriptors that become its stdin, stdout and stderr."""

    def __init__(self, main, *arguments, environment, cwd=os.curdir, streams):
        with ExitStack() as copies:
            # A connection is the form in which multiprocessing hands over a descriptor.
            streams = [copies.enter_context(Connection(os.dup(stream))) for stream in streams]
            self._process = _forks.Process(target=_enter, args=(main, arguments, environment, cwd, streams))
            self._process.start()
        self.pid = self._process.pid

    @property
    def is_alive(self):
        return self._process.is_alive()

    def signal(self, number):
        if self.is_alive:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()

    def wait(self, timeout=30):
        """Its exit status."""
        self._process.join(timeout)
        assert not self.is_alive, f"process {self.pid} is still running after {timeout} s"
        return self._process.exitcode


def _enter(main, arguments, environment, cwd, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    as_text = partial(open, encoding="utf-8", closefd=False)
    sys.stdin = sys.__stdin__ = as_text(0, newline="\n")
    sys.stdout = sys.__stdout__ = as_text(1, "w")
    sys.stderr = sys.__stderr__ = as_text(2, "w", buffering=1, errors="backslashreplace")
    # A shell has what it starts in the background ignore Ctrl-C, and that may be these tests.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    main(*arguments)


def squad_command(*arguments):
    """What `python -m squad` does, as the `main` of a fork."""
    sys.argv[1:] = arguments
    # multiprocessing would leave without running the command's exit handlers. Those so far are not the command's.
    atexit._clear()
    try:
        runpy.run_module("squad", run_name="__main__")
    finally:
        atexit._run_exitfuncs()


def run_squad(arguments, *, env, cwd, input, timeout):
    """`subprocess.run` for the `squad` command, with pipes of text for its three streams."""
    (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
    fork = Fork(squad_command, *arguments, environment=env, cwd=cwd, streams=(stdin, stdout, stderr))
    for theirs in (stdin, stdout, stderr):
        os.close(theirs)
    with ThreadPoolExecutor(3) as threads:
        fed, printed = threads.submit(_write, feed, input), threads.map(_read, (output, errors))
        try:
            status = fork.wait(timeout)
        finally:
            fork.kill()
        fed.result()
        return subprocess.CompletedProcess(["squad", *arguments], status, *printed)


def _write(descriptor, text):
    with suppress(BrokenPipeError), open(descriptor, "w", encoding="utf-8") as pipe:
        pipe.write(text)


def _read(descriptor):
    with open(descriptor, encoding="utf-8") as pipe:
        return pipe.read()
