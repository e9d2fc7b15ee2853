"""The audits of long transcripts and large values find each breach that they look for."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.chaos import readers, writers
from tests.chaos.test_audit import answer, tool, user

FAILED = SimpleNamespace(status="failed", error="It broke.")


def reading(number, lines=None):
    asked, result = tool(f"c{number}", "read_file", path=f"code/{number}")
    numbered = (f"{at}\t{line}" for at, line in enumerate(readers.pages()[number][:lines], 1))
    return [asked, result | {"content": "\n".join(numbered)}]


def readers_breaches(doctor):
    steps = [message for number in range(len(readers.pages())) for message in reading(number)]
    transcript = [user("reader 0"), *steps, answer(), user(readers.FOLLOW_UP), answer()]
    completed = SimpleNamespace(status="completed")
    reader = readers.Reader("reader 0", True, "a", completed, transcript, ["fallback", "compacted"])
    doctor(reader)
    return " ".join(*readers.audit_readers([reader]).values())


def writers_breaches(**changes):
    task = "writer 0"
    files, report = writers.files(task), SimpleNamespace(status="completed", text=writers.last_words(task))
    diff = "".join(f"+++ b/{name}\n@@ @@\n+{'+'.join(text.splitlines(True))}" for name, text in files.items())
    writer = writers.Writer(task, True, "a", None, report, writers.text(task, "handoff"), diff, files, {})
    return " ".join(*writers.audit_writers([replace(writer, **changes)]).values())


def test_sound_sessions_have_none():
    assert readers_breaches(lambda _: None) == writers_breaches() == ""


@pytest.mark.parametrize(
    ("doctor", "complaint"),
    [
        (lambda reader: setattr(reader, "report", None), "never settled"),
        (lambda reader: setattr(reader, "report", FAILED), "ended failed"),
        (lambda reader: reader.transcript.pop(2), "has no result"),
        (lambda reader: reader.transcript.extend(reading(3)), "each file once"),
        (lambda reader: reader.transcript[2].update(reading(0, lines=-1)[1]), "each file once"),
        (lambda reader: reader.transcript.append(user(readers.FOLLOW_UP)), "follow-up 2 times"),
        (lambda reader: reader.notices.append("fallback"), "fallen back once"),
        (lambda reader: reader.notices.remove("compacted"), "been compacted"),
    ],
)
def test_a_damaged_transcript_is_found(doctor, complaint):
    assert complaint in readers_breaches(doctor)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"report": None}, "never settled"),
        ({"report": FAILED}, "ended failed"),
        ({"report": SimpleNamespace(status="completed", text="Cut")}, "wrong answer"),
        ({"handoff": "Cut"}, "wrong handoff"),
        ({"diff": "+++ b/large\n@@ @@\n+00\n"}, "wrong diff"),
        ({"applied": {}}, "wrong files"),
        ({"undone": {"small": ""}}, "wrong files after the undo"),
    ],
)
def test_a_damaged_value_is_found(change, complaint):
    assert complaint in writers_breaches(**change)
