import json
import sys
from pathlib import Path

from tests.harness import until

TOOLS = str(Path(__file__).with_name("sample_tools.py"))
SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("sample_server.py"))]}


def write_preset(folder, tools):
    (folder / ".squad/agents").mkdir(parents=True, exist_ok=True)
    (folder / ".squad/agents/own.md").write_text(f"---\ntools: {tools}\n---\nUse your tools.\n")


def write_servers(folder, **servers):
    """As Notepad saves it."""
    text = json.dumps({"mcpServers": servers}, indent=2)
    (folder / "mcp.json").write_text(text, encoding="utf-8-sig", newline="\r\n")


def worker(fleet, **settings):
    return fleet.worker(SQUAD_TOOLS_DIRECTORY=str(fleet.folder), **settings)


def start(fleet, tools, *answers):
    write_preset(fleet.workspace, tools)
    fleet.model.script = [*answers, "Done."]
    return fleet.squad().start("Go", preset="own")


def results(fleet, agent):
    assert agent.wait(60).text == "Done."
    return fleet.model.requests[-1].results


def pids(fleet, name):
    file = fleet.folder / f"{name}.pids"
    return [int(pid) for pid in until(lambda: file.exists() and file.read_text()).split()]


def missing_notices(agent):
    return [e.text for e in agent.events(follow=False) if e.type == "notice" and e.kind == "tools_missing"]
