"""Gives each peer a virtual environment of its own, with the pinned versions."""

import shutil
import sys

from benchmarks.processes import ROOT, output_of

_HEADLINE = {"langgraph", "langchain", "langchain-anthropic", "pydantic-ai-slim", "dbos", "openai-agents", "openai"}


def python_of(peer):
    folder, wanted = ROOT / ".tools" / "peers" / peer, _requirements(peer)
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if installed.exists() and installed.read_text() == wanted.read_text():
        return python
    print(f"  Installing {peer} in {folder}.")
    output_of(sys.executable, "-m", "venv", "--clear", folder)
    output_of(python, ROOT / "scripts" / "install_packages.py", "--compile", "-r", wanted)
    shutil.copy(wanted, installed)
    return python


def versions(peer):
    pins = (line.split("==") for line in _requirements(peer).read_text().split())
    return ", ".join(f"{name} {version}" for name, version in pins if name in _HEADLINE)


def _requirements(peer):
    return ROOT / "benchmarks" / "contenders" / "requirements" / f"{peer}.txt"
