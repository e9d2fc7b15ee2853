"""Installs Python packages with uv, from wherever pip is configured to get them.

Run it with the Python to install into, and pip's arguments: .venv/bin/python scripts/install_packages.py -r FILE
"""

import ast
import importlib.util
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

CONSTRAINTS = Path(__file__).parents[1] / "constraints.txt"

# uv reads none of pip's settings. These go through the environment, where other users cannot see a password.
UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


@cache
def pip():
    """Putting pip in a new environment takes seconds, so one without it borrows that of the Python that made it."""
    if not importlib.util.find_spec("pip"):
        borrowed = [Path(sys.executable).resolve(), "-m", "pip", "--python", sys.executable]
        if subprocess.run([*borrowed, "config", "list"], capture_output=True).returncode == 0:
            return borrowed
        subprocess.run([sys.executable, "-m", "ensurepip", "--default-pip"], stdout=subprocess.DEVNULL, check=True)
    return [sys.executable, "-m", "pip"]


def pip_settings():
    """What `pip install` would go by, from all of pip's files and variables."""
    listed = subprocess.run([*pip(), "config", "list"], stdout=subprocess.PIPE, text=True, check=True).stdout
    found = dict(line.split("=", 1) for line in listed.splitlines())
    return {
        name.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for name, value in found.items()
        if name.startswith(section)
    }


def install_with_uv(arguments):
    settings = pip_settings()
    for name, separator in (("extra-index-url", " "), ("trusted-host", " "), ("find-links", ",")):
        settings[name] = separator.join(settings.get(name, "").split())
    # As pip does, look in every index, and not only in the first one that knows the name.
    environment = {"UV_INDEX_STRATEGY": "unsafe-best-match"}
    environment |= {variable: settings[name] for name, variable in UV_VARIABLES.items() if settings.get(name)}
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        arguments = ["--no-index", *arguments]
    command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", *arguments]
    return subprocess.run([*command, "--python", sys.executable], env=environment | os.environ).returncode == 0


def install_with_pip(arguments):
    return subprocess.run([*pip(), "install", "--quiet", "--disable-pip-version-check", *arguments]).returncode == 0


def main(arguments):
    if install_with_pip(["--only-binary=uv", "--constraint", CONSTRAINTS, "uv"]) and install_with_uv(arguments):
        return 0
    print("That did not work with uv. Trying pip, which takes a minute or two.", file=sys.stderr)
    return 0 if install_with_pip(arguments) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
