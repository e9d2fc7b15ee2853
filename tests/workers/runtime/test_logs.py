import json
import re
import subprocess
import sys

from squad.testing import Fault
from tests.harness import by_task, until

FORGED = "2030-01-01T00:00:00Z [info     ] Forged"
HOSTILE = f"x\n{FORGED}\r{FORGED}\u2028{FORGED}\x1b[2J\x9b2J"
PROGRAM = """
import logging, sys, structlog
from squad_workers.runtime import logs
logs.configure(sys.argv[1])
text = sys.argv[2]
structlog.contextvars.bind_contextvars(conversation=text)
logging.warning("Said %s", text)
try:
    raise ValueError(text)
except ValueError:
    logging.exception("Crashed")
"""


def log_hostile_text(style):
    return subprocess.run([sys.executable, "-c", PROGRAM, style, HOSTILE], capture_output=True).stderr.decode()


def test_a_workers_json_logs_name_the_session_and_hold_no_prompt(fleet):
    worker = fleet.worker(SQUAD_LOG_FORMAT="json")
    fleet.model.script = by_task(good=["Private answer"], bad=[Fault(400, HOSTILE)])
    squad = fleet.squad()

    good, bad = squad.start("good Private task"), squad.start("bad Private task")

    until(lambda: worker.log.read_text().count("Turn left") == 2)
    records = [json.loads(line) for line in worker.log.read_text().splitlines()]
    assert {r["session"]: (r["status"], r["conversation"]) for r in records if r["event"] == "Turn left"} == {
        good.id: ("completed", squad.conversation),
        bad.id: ("failed", squad.conversation),
    }
    assert "Private" not in worker.log.read_text()


def test_hostile_text_stays_inside_its_json_record():
    said, crashed = map(json.loads, log_hostile_text("json").splitlines())

    assert (said["event"], said["conversation"]) == (f"Said {HOSTILE}", HOSTILE)
    assert crashed["exception"].endswith(HOSTILE)


def test_hostile_text_cannot_forge_a_line_or_drive_the_terminal():
    lines = log_hostile_text("text").splitlines()

    assert all(line.isprintable() for line in lines)
    assert [re.search("Said|Crashed|Forged", line)[0] for line in lines if line[:1].strip()] == ["Said", "Crashed"]
    assert any("ValueError: x" in line for line in lines)
