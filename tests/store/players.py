"""Plays producers, workers and the sweeper: each move goes to the real store and to the model."""

import itertools
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from squad.core.blobs import Blob
from squad.core.options import Options
from squad.core.reports import Budget, Usage
from squad.core.spec import Lineage
from squad.sessions.fork import plan_fork
from squad.sessions.past import Past
from squad.sessions.plan import Origin
from squad.store.admission import Admitted, Exhausted, Wait
from squad.store.asks import NewAsk
from squad.store.conversations import Terms
from squad.store.refusals import LeaseLostError, TurnStoppedError
from squad.store.sessions import NewSession
from tests.store import raw
from tests.store.model import CHECK_TRIES, Edit, Purse, Session
from tests.store.model_attempts import Attempts
from tests.store.model_queue import Queue

HOUR = 3600  # Nothing comes due by itself: the moves set the scores.
FAILURE = {"reason": "error", "error": "It broke."}
PROMPT = Blob(b"Be brief.")
SPEC = '{"lineage": {}, "cwd": "/", "tools": [], "run": {}, "model_is_replaceable": false, "prompt": "", "skills": ""}'


class Players:
    def __init__(self, run, store, client):
        self.run, self.store, self.client = run, store, client
        self.sessions, self.leases, self.queue = [], [], Queue()
        self._numbers = itertools.count()

    def name(self, kind):
        return f"{kind}{next(self._numbers)}"

    def dump(self):
        return raw.dump(self.client)

    def changes_nothing(self, operation):
        before = self.dump()
        try:
            return self.run(operation)
        finally:
            assert self.dump() == before

    def refuses(self, error, operation):
        with pytest.raises(error):
            self.changes_nothing(operation)

    def twice(self, operation):
        """As after a lost reply. The second time may be refused, if the first let go of the lease."""
        try:
            return self.run(operation())
        finally:
            with suppress(LeaseLostError, TurnStoppedError):
                self.changes_nothing(operation())

    def starting(self, id, conversation, notify=True, attempts=None, priority="normal", **how):
        queue = None if "actor" in how else "default"
        new = NewSession(id, f"task {id}", id, "preset", "model", SPEC, [PROMPT], notify, queue, priority, HOUR)
        if attempts:
            count, at_once, calls = attempts
            budgets = {f"session:{id}": Budget(requests=calls)}
            new = replace(new, attempts=["model"] * count, at_once=at_once, budgets=budgets)
        return self.store.sessions.start(new, Terms(conversation), **how)

    def started(self, id, conversation, notify, parent=None, attempts=None, priority="normal"):
        kind = (
            partial(Attempts, count=attempts[0], at_once=attempts[1], everyone=self.sessions) if attempts else Session
        )
        session = kind(id, conversation, notify, parent, queue=self.queue, owes_steer=notify, transcript=[f"task {id}"])
        session.priority = parent.priority if parent else priority
        self.sessions.append(session)
        if parent:
            parent.children.append(session)
            session.purse = parent.purse
        if attempts:
            session.purse = Purse(id, attempts[2])
        session.begin(is_new=not parent)
        return session

    def fork(self, original, step, notify):
        id, text, before = self.name("s"), self.name("message"), self.dump()
        past = Past.after(self.changes_nothing(self.store.forks.original(original.id)), step)
        options, origin = Options(label=id, timeout=HOUR, notify_parent=notify), Origin(Path("/"), Lineage())
        new = self.run(plan_fork(id, past, text, options, origin, self.store, None)).session
        self.twice(lambda: self.store.sessions.start(new, Terms(original.conversation)))
        after = self.dump()
        before.pop(f"forks:{original.id}", None)  # It only keeps the original out of the archive.
        assert all(after[key] == before[key] for key in before if key.endswith(f":{original.id}"))
        fork = self.started(id, original.conversation, notify, priority=original.priority)
        fork.transcript = [*original.as_after(step), new.fork.messages[-1]["content"], text]
        fork.purse = original.purse and Purse(id, original.purse.limit)
        return fork

    def claim(self, session):
        """Workers take whatever is before it too."""
        while session.place == "lane":
            self.deliver(session.id)

    def deliver(self, named, lane="default", sent=0):
        """A wake-up. Returns the session whose turn it was."""
        token = self.name("token")
        how = {"worker": self.name("worker"), "lease_seconds": HOUR, "lane": lane, "sent": sent}
        # Its one heartbeat is long past, so a lease that it loses counts as a death.
        self.client.zadd("squad:alive", {how["worker"]: 0})
        # Some workers export traces, and some do not.
        tracer = {"content": True} if len(self.leases) % 3 else None
        session, lease = self.queue.choose(), {"session": named, "token": token}
        claim = self.run(self.store.turns.claim(lease, **how, tracer=tracer))
        if session:
            session.claim(lease)
        assert bool(claim) == bool(session and session.lease is lease)
        if claim:
            self.leases.append(lease)
            assert lease["session"] == claim.session.id == session.id
            assert [raw.entry(message) for message in claim.messages] == session.transcript
            # As after a lost reply.
            again = self.store.turns.claim({"session": named, "token": token}, **how, tracer=tracer)
            assert self.changes_nothing(again) == claim
        return session

    def callers(self, purse):
        return [session for session in self.sessions if session.purse is purse and session.is_calling]

    def admit(self, session):
        """Whether it may call its model now. If the budget is spent, its turn fails."""
        purse = session.purse
        if not purse or session.is_calling:
            return True
        asking = partial(self.store.admission.ask, session.lease, input=1, output=1, expected=1, price=None, limits=[])
        if session.stop:
            self.refuses(TurnStoppedError, asking())
            return False
        verdict = type(self.twice(asking))
        assert verdict is (Admitted if purse.admitted < purse.limit else Wait if self.callers(purse) else Exhausted)
        if verdict is Admitted:
            purse.admitted, session.admitted_under = purse.admitted + 1, session.lease
        elif verdict is Exhausted:
            self.release(session, {"reason": "budget", "error": "It is spent."})
        return verdict is Admitted

    def reply(self, session, calls=0, *, failed=False):
        assert self.admit(session)
        session.admitted_under = None
        ids = [self.name("call") for _ in range(calls)]
        message = {"role": "assistant", "content": self.name("reply"), "tool_calls": [{"id": id} for id in ids]}
        self._record(session, message, ids, answered=not (calls or failed), failed=failed)

    def result(self, session):
        first, *rest = session.open_calls
        self._record(session, {"role": "tool", "tool_call_id": first, "content": "Done."}, rest)

    def release(self, session, failure=None):
        lease = session.lease
        report = self.twice(lambda: self.store.turns.release(lease, failure))
        session.fail(failure["reason"]) if failure else session.let_go()
        assert report.status == session.status

    def checking(self, lease, passed, feedback="Try again.", could_start=True):
        result = {"command": "test", "passed": passed, "exit_status": int(not passed), "output": ""}
        texts = {"preview": "", "feedback": feedback, "error": "The check failed."}
        return self.store.turns.checked(
            lease, result | {"could_start": could_start}, most_failures=CHECK_TRIES, **texts
        )

    def check(self, session, passed, could_start=True):
        feedback = self.name("feedback")
        report = self.twice(partial(self.checking, session.lease, passed, feedback, could_start))
        session.checked(passed, feedback, could_start)
        assert report.status == session.status
        assert bool(report.check and report.check.passed) == (report.status == "completed")

    def asking(self, lease, position, request):
        ask = NewAsk(request, "approval", "tool", {}, "Call tool.")
        return self.store.asks.park(lease | {"position": position}, ask, HOUR)

    def answer(self, session, outcome, always=False):
        id, asks = session.ask_id, self.store.asks
        if outcome == "expired":
            self.make_due("asks", session)
        else:
            self.run(asks.approve(id, always=always) if outcome == "approved" else asks.deny(id))
        session.answered(outcome, always and outcome == "approved")

    def begin_edit(self, session, root, then):
        """`then` is the stage that follows, or None if the worker gets no further."""
        note, id = partial(self.store.edits.note, session.lease), str(len(session.transcript))
        self.twice(partial(note, "open", id=id, root=root))
        session.replace_edit(id, Edit(id, root))
        if then == "before":
            tree = session.open_edit.before = self.name("tree")
            self.twice(partial(note, then, Blob(b"pack", tree), tree=tree))
        elif then == "untracked":
            self.twice(partial(note, then, id=id, problem="Too large."))
            session.open_edit, session.has_untracked_calls = None, True

    def end_edit(self, session, has_changes):
        tree = (not has_changes and session.open_edit and session.open_edit.before) or self.name("tree")
        self.twice(partial(self.store.edits.note, session.lease, "after", Blob(b"pack", tree), tree=tree))
        session.end_edit(tree, self.sessions)

    def read_edits(self, top):
        stored = self.changes_nothing(self.store.edits.read(top.id))
        assert stored.sessions == {session.id for session in top.tree}
        assert stored.is_settled == (not any(session.is_live for session in top.tree))
        assert len(stored.problems) == sum(session.has_untracked_calls for session in top.tree)
        found = [(e.session, e.id, e.before, e.after, sorted(b.session for b in e.beside)) for e in stored.edits]
        expected = [(s.id, e.id, e.before, e.after, sorted(e.beside)) for s in top.tree for e in s.undoable]
        assert sorted(found, key=str) == sorted(expected, key=str)
        assert all({edit.before, edit.after} <= {None, *stored.layers[edit.session]} for edit in stored.edits)
        return stored

    def make_due(self, zset, session):
        assert self.client.zadd(f"squad:{zset}", {session.id: 0}, xx=True, ch=True)
        self.run(self.store.fleet.sweep(HOUR))

    def wake(self, session):
        self.make_due("delayed", session)
        session.place = "lane"

    def advance(self, session):
        """One move that brings it nearer to settling."""
        if session.place == "delayed":
            self.wake(session)
        elif session.place == "asking":
            self.answer(session, "approved")
        elif session.place == "lane":
            self.claim(session)
        elif session.stop:
            self.release(session)
        elif session.is_due_a_check:
            self.check(session, passed=True)
        elif session.open_calls:
            self.result(session)
        elif self.admit(session):
            self.reply(session)
        elif session.lease:
            self.advance(self.callers(session.purse)[0])

    def _record(self, session, message, still_open, *, answered=False, failed=False):
        lease, position = session.lease, len(session.transcript)
        details = {
            "open_calls": [{"id": id, "name": "tool"} for id in still_open],
            "usage": Usage(requests=1) if message["role"] == "assistant" else None,
            "answered": answered,
            "has_check": session.has_check,
            "failure": FAILURE if failed else None,
        }

        def recording():
            return self.store.turns.record(lease, position, [message], **details)

        session.record(raw.entry(message), still_open, answered=answered, failed=failed)
        if not session.lease:
            assert self.run(recording()).ended.status == session.status
            self.refuses(LeaseLostError, recording())
        elif session.stop:
            with pytest.raises(TurnStoppedError):
                self.twice(recording)
        else:
            recorded = self.run(recording())
            assert [raw.entry(news) for news in recorded.news] == session.transcript[position + 1 :]
            assert self.changes_nothing(recording()) == recorded
