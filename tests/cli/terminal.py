import os
import pty
import re
import termios
import threading
from contextlib import suppress

from tests.harness import until
from tests.harness.forks import Fork, squad_command


def _attached(*arguments):
    """The command's own process makes the terminal its controlling one, so that Ctrl-C arrives as for a user."""
    os.login_tty(os.dup(0))
    squad_command(*arguments)


class Terminal:
    """The `squad` command on a pseudo-terminal."""

    def __init__(self, fleet, *arguments, columns=100, lines=24):
        self._keyboard, device = pty.openpty()
        termios.tcsetwinsize(device, (lines, columns))
        environment = {name: value for name, value in fleet.environment.items() if name not in ("COLUMNS", "LINES")}
        environment |= {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = Fork(_attached, *arguments, environment=environment, cwd=fleet.workspace, streams=[device] * 3)
        os.close(device)
        self.raw = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw.decode(errors="replace")).replace("\r", "\n")

    def wait_for(self, pattern):
        return until(lambda: re.search(pattern, self.text))

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def press_ctrl_c(self):
        self.type("\x03")

    def status(self):
        status = self.process.wait(30)
        self._reader.join(30)
        return status

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._keyboard, 65536):
                self.raw += data

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.status()
        os.close(self._keyboard)
        print(self.text[-3000:])
