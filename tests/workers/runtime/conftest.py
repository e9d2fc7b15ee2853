import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest


@pytest.fixture
def spawn(tmp_path):
    """Starts a program, found beside this Python first, until the test ends. Its `log` holds its output."""
    with ExitStack() as cleanup:

        def spawn(name, command, environment, cwd=tmp_path):
            log = tmp_path / f"{name}.log"
            path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
            with log.open("w") as output:
                process = subprocess.Popen(command, env=environment | path, cwd=cwd, stdout=output, stderr=output)
            process.log = log
            cleanup.callback(lambda: print(f"--- {name}\n{log.read_text()}"))
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield spawn
