"""Every check of the audit can fail: each case doctors a sound run in one way."""

import json
from copy import deepcopy

import pytest

from squad.testing import Request
from tests.chaos import effects
from tests.chaos.archive import left_behind, wrong_with_tree
from tests.chaos.audit import audit, given_up
from tests.chaos.evidence import Delivery, Ending, Evidence, Session
from tests.chaos.report import never_happened
from tests.chaos.shares import Wait, ahead_by_priority, ahead_by_share, out_of_order

DIED = Ending("failed", "The worker died 4 times in a row while it ran this turn, so squad gave it up.")


def user(text):
    return {"role": "user", "content": text}


def answer(text="Done."):
    return {"role": "assistant", "content": text}


def tool(id, name, **arguments):
    call = {"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": "ok"}]


def steer(session, status="completed"):
    return f'Sub-agent "label" {status} (1s).\n\nDone.\n\nSession ID: {session}'


def requests_behind(sessions):
    return [
        Request({"messages": [{"role": "system", "content": "Be brief."}, *deepcopy(session.transcript[:at])]})
        for session in sessions
        for at, message in enumerate(session.transcript)
        if message["role"] == "assistant"
    ]


class Run(Evidence):
    def __init__(self):
        root = [user("0"), *tool("c1", "start_subagent", task="0.0"), user("First"), user("Second")]
        root += [*tool("c2", "message_subagent", sessionId="b", prompt="More"), user(steer("b")), answer()]
        child = [user("0.0"), *tool("c3", "run_command", command="echo line >> file"), user("More"), answer()]
        self.root = Session("a", "0", None, "completed", [Ending("completed")], root)
        self.child = Session("b", "0.0", "a", "completed", [Ending("completed")], child)
        super().__init__(
            planned={"0", "0.0"},
            accepted={"0": ["First", "Second"]},
            deliveries=[Delivery("a-1", "a", steer("a"), False), Delivery("a-1", "a", steer("a"), True)],
            sessions=[self.root, self.child],
            requests=requests_behind([self.root, self.child]),
            waits=[Wait("0", "ours", "normal", 1, 4)],
            effects=["line"],
            spans={"a": 1, "b": 1},
        )

    def end_child(self, ending):
        self.child.status, self.child.endings = ending.status, [ending]
        self.root.transcript[-2] = user(steer("b", ending.status))
        self.requests = requests_behind(self.sessions)

    def check_root(self, *checks, fix="line"):
        self.checked["0"], self.root.endings = fix, [Ending("completed", checks=checks)]

    def redeliver(self, at, **changes):
        self.deliveries[at] = self.deliveries[at]._replace(**changes)


DOCTORED = {
    "lost turns": {
        "does not exist": lambda run: run.planned.add("1"),
        "still running": lambda run: setattr(run.child, "status", "running"),
        "without answering": lambda run: run.child.transcript.pop(),
        "ended failed": lambda run: run.end_child(Ending("failed", "It broke.")),
        "ended cancelled": lambda run: run.end_child(Ending("cancelled")),
        "never got 'Third'": lambda run: run.accepted["0"].append("Third"),
        "never got 'More'": lambda run: run.child.transcript.remove(user("More")),
        "left no trace": lambda run: run.effects.clear(),
        "There is no session": lambda run: run.producer_errors.append("0: There is no session"),
    },
    "lost steers": {
        "that 0 completed": lambda run: run.deliveries.clear(),
        "that 0.0 completed": lambda run: run.root.transcript.pop(-2),
        "never came again": lambda run: run.deliveries.pop(),
    },
    "doubled steers": {
        "that 0 completed": lambda run: run.redeliver(0, id="unstable"),
        "that 0.0 completed": lambda run: run.root.transcript.insert(-1, user(steer("b"))),
        "after it was acknowledged": lambda run: run.redeliver(0, acknowledged=True),
        "two different steers": lambda run: run.redeliver(0, text=steer("a", "failed")),
    },
    "repeated side effects": {
        "line ran 2": lambda run: run.effects.append("line"),
        "unasked ran 1": lambda run: run.effects.append("unasked"),
        "started 2 times": lambda run: run.sessions.append(run.child),
        "more often than it was sent": lambda run: run.child.transcript.insert(-1, user("More")),
        "settled 3 times": lambda run: run.child.endings.extend([Ending("completed")] * 2),
    },
    "unapproved side effects": {
        "never asked about": lambda run: run.guarded.add("line"),
        "was denied": lambda run: (run.guarded.add("line"), run.denied.add("line")),
    },
    "undeserved completions": {
        "no check passed": lambda run: run.check_root(False, None),
        "without its fix": lambda run: run.check_root(True, fix="another line"),
        "too many tries": lambda run: run.check_root(False, False, False, True),
    },
    "invalid transcripts": {
        "'c3' has no result": lambda run: run.child.transcript.pop(2),
        "'c1' has no result": lambda run: run.requests[1].body["messages"].pop(3),
        "twice in a row": lambda run: run.child.transcript.append(answer()),
        "not the stored one": lambda run: run.child.transcript[2].update(content="Rewritten"),
        "never gave": lambda run: run.requests.pop(),
        "out of order": lambda run: run.accepted["0"].reverse(),
    },
    "turns out of order": {
        "1 went before 0": lambda run: run.waits.append(Wait("1", "ours", "normal", 2, 3)),
    },
    "sessions with wrong spans": {
        "0.0 has 0 span": lambda run: run.spans.pop("b"),
        "0.0 has 2 span": lambda run: run.spans.update(b=2),
    },
}


def test_a_sound_run_passes():
    assert audit(Run()) == {counter: [] for counter in DOCTORED}


@pytest.mark.parametrize(("counter", "breach"), [(name, breach) for name in DOCTORED for breach in DOCTORED[name]])
def test_a_doctored_run_fails(counter, breach):
    run = Run()

    DOCTORED[counter][breach](run)

    assert any(breach in line for line in audit(run)[counter])


def test_a_turn_that_was_given_up_is_counted_apart():
    run = Run()

    run.end_child(DIED)

    assert given_up(run) == ["0.0"]
    assert not any(audit(run).values())


def test_a_cancel_that_was_asked_for_is_no_loss():
    run = Run()
    run.cancelled.add("0")

    run.end_child(Ending("cancelled"))

    assert not any(audit(run).values())


def test_an_edit_that_is_repeated_shows_twice(tmp_path):
    effects.lay_out(tmp_path, ["0.0/0/0"])
    run, edit = Run(), json.loads(effects.by_edit("0.0/0/0").arguments)
    run.child.transcript[1:3] = tool("c3", "edit_file", **edit)
    file, found = tmp_path / edit["path"], []

    for _ in range(3):
        run.effects = effects.read(tmp_path, ["0.0/0/0"])
        found.append(audit(run)["lost turns"] + audit(run)["repeated side effects"])
        file.write_text(file.read_text().replace(edit["old_text"], edit["new_text"]))

    assert found == [
        ["0.0/0/0 is reported as done, but left no trace"],
        [],
        ["0.0/0/0 ran 2 time(s), and is in the transcripts 1 time(s)"],
    ]


@pytest.mark.parametrize(
    ("copy", "names", "complaint"),
    [
        ("new", ["new-part-0", "new-report-a"], None),
        (None, [], "a was never archived"),
        ("new", [], "a has no objects"),
        ("new", ["new-part-0", "old-part-0"], "a has ['old-part-0'] beside its copy new"),
        ("new", ["new-part-0", "new-part-0#1"], "a has ['new-part-0#1'] beside its copy new"),
    ],
)
def test_a_tree_must_be_archived_as_one_copy(copy, names, complaint):
    assert wrong_with_tree("a", copy, names) == complaint


def test_only_what_is_the_fleets_own_may_outlast_deletion():
    keys, names = ["squad:format", "squad:ledger:20000"], ["squad-1"]

    assert left_behind(keys, names) == []
    assert left_behind([*keys, "squad:pieces:1"], [*names, "folder", "squad-2"]) == [
        "Redis has squad:pieces:1",
        "the archive has folder",
        "the archive has squad-2",
    ]


def test_a_slot_that_came_early_is_put_down_to_its_cause():
    waits = [
        Wait("first", "ours", "normal", 1, 8),
        Wait("urgent", "ours", "high", 2, 3),
        Wait("a colleague's", "theirs", "normal", 4, 5),
        Wait("last", "theirs", "high", 6, 9),
    ]

    assert ahead_by_priority(waits) == {"urgent"}
    assert ahead_by_share(waits) == {"a colleague's"}
    assert not list(out_of_order(waits))


def test_what_never_happened_is_a_finding():
    found = never_happened({"turns": 3, "spans": 0}, {"kills": 2, "freezes": 1}, {"kills": ["a"], "freezes": ["b"]})

    assert list(found.values()) == [["spans"], ["1 of 2 SIGKILLs of a worker"]]
