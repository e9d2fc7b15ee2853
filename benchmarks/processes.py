"""Starts the processes of a measure, and reads their CPU time and memory."""

import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.results import require

ROOT = Path(__file__).parent.parent
_STOP_SECONDS = 30


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    require(done.returncode == 0, f"{command[0]} failed.\n{done.stderr}")
    return done.stdout.strip()


@contextmanager
def running(command, *, stop=signal.SIGTERM, **options):
    """If the process ends by itself, its log is printed and the measure is interrupted, as it could wait for ever."""
    with tempfile.NamedTemporaryFile("a") as log:
        options = {"cwd": ROOT, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | options
        process = subprocess.Popen(command, text=True, start_new_session=True, **options)
        is_expected = threading.Event()
        threading.Thread(target=_watch, args=(process, Path(log.name), is_expected), daemon=True).start()
        try:
            yield process
        finally:
            is_expected.set()
            process.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            process.kill()


def _watch(process, log, is_expected):
    process.wait()
    if not is_expected.is_set():
        print(f"{log.read_text()[-4000:]}\n{process.args} ended with {process.returncode}.", file=sys.stderr)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def cpu_seconds(process):
    """With all its descendants, those that have ended included."""
    return _total(process, lambda each: sum(each.cpu_times()[:4]))


def megabytes(process):
    """Resident, with all its descendants. Pages that they share count once for each."""
    return _total(process, lambda each: each.memory_info().rss) / 1e6


def own_megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


def _total(process, read):
    root, total = psutil.Process(process.pid), 0
    for each in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += read(each)
    return total
