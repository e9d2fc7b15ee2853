"""Any order of the store's operations, on real Redis, keeps the guarantees."""

import hashlib
import random
import sys
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from squad import ConflictError, InvalidInputError, NotFoundError
from squad.core import limits
from squad.core.blobs import Blob
from squad.store.conversations import Terms
from squad.store.refusals import LeaseLostError, TurnStoppedError
from tests.store import raw, sums
from tests.store.model_attempts import Attempts
from tests.store.players import FAILURE, HOUR, PROMPT, Players

CONVERSATIONS = ("left", "right")
FLEETS_OWN = {"format", "counters", "days"}
MEANWHILE = (None, None, "message", "wake a child", "cancel", "crash")
conversations = st.sampled_from(CONVERSATIONS)
priorities = st.sampled_from(["normal", "normal", "high", "low"])
picks = st.integers(0, 11)
flags = st.booleans()
notifies = st.sampled_from([None, True, False])
FATES = ("pass", "miss", "miss", "miss", "cannot start", "break", "message")
fates = st.lists(st.tuples(picks, st.sampled_from(FATES)), max_size=5)
shapes = st.tuples(st.integers(1, 3), st.integers(1, 3), st.sampled_from([2, 1, 4, 100]))  # Count, at once, budget.


def choose(pick, candidates):
    """A list of one candidate, or of none."""
    candidates = list(candidates)
    return [candidates[pick % len(candidates)]] if candidates else []


class Machine(RuleBasedStateMachine):
    def __init__(self, run, store, client):
        super().__init__()
        client.flushall()
        self.play, self.run, self.store = Players(run, store, client), run, store
        self.sessions = self.play.sessions
        self.keyed = []  # A session, and a call that repeats what a key was used for.
        self.effects = {}  # For a place in a transcript, the call that an agent made there.
        self.transcripts, self.wake_ups, self.spans = {}, {}, []

    def at(self, pick, *places):
        return choose(pick, (session for session in self.sessions if session.place in places))

    def held(self, pick):
        for session in self.at(pick, "leased", "lane"):
            if not session.lease:
                self.play.claim(session)
            if session.lease and (session.open_calls or self.play.admit(session)):
                yield session

    # Producers

    @initialize(notify=flags, children=st.lists(flags, max_size=2))
    def start_a_tree(self, notify, children):
        self.start("left", notify, keyed=False)
        for child_notifies in children:
            self.act(0, "start", 0, child_notifies, returns=True)

    @rule(conversation=conversations, notify=flags, keyed=flags, priority=priorities)
    def start(self, conversation, notify, keyed, priority="normal"):
        id = self.play.name("s")
        how = {"priority": priority, "retry": {"key": id, "fingerprint": "same"} if keyed else None}
        assert self.play.twice(lambda: self.play.starting(id, conversation, notify, **how)).id == id
        session = self.play.started(id, conversation, notify, priority=priority)
        if keyed:
            self.keyed.append((session, id, partial(self.play.starting, "another", conversation, notify)))

    @rule(pick=picks, shape=shapes, by_agent=flags, then=fates)
    def try_attempts(self, pick, shape, by_agent, then):
        """One such session at a time, because every session slows every later move."""
        found = next((session for session in self.sessions if isinstance(session, Attempts)), None)
        self.play_attempts(found or self.start_attempts(pick, shape, by_agent), then)

    def start_attempts(self, pick, attempts, by_agent):
        id, how, parent = self.play.name("s"), {}, None
        for agent in self.held(pick) if by_agent else ():
            if not (agent.stop or agent.open_calls) and agent.depth < limits.DELEGATION_DEPTH:
                self.play.reply(agent, 1)
                parent, how = agent, {"actor": agent.lease | {"position": len(agent.transcript)}}
        conversation = parent.conversation if parent else "right"
        self.play.twice(lambda: self.play.starting(id, conversation, attempts=attempts, **how))
        session = self.play.started(id, conversation, True, parent, attempts)
        if parent:
            self.play.result(parent)
        return session

    def play_attempts(self, session, fates):
        """All are claimed and admitted first, so that one can answer after another has won."""
        for pick, fate in fates:
            for attempt in [attempt for attempt in session.children if attempt.place == "lane"]:
                self.play.claim(attempt)
                if attempt.lease and not (attempt.open_calls or attempt.is_due_a_check):
                    self.play.admit(attempt)
            if fate == "message":
                self.send(session, None)
                continue
            for attempt in choose(pick, (each for each in session.children if each.lease and not each.open_calls)):
                if not attempt.is_due_a_check and self.play.admit(attempt):
                    self.play.reply(attempt, failed=fate == "break")
                if attempt.lease and attempt.is_due_a_check:
                    if pick % 6 == 5:
                        self.send(session, None)
                    self.play.check(attempt, passed=fate == "pass", could_start=fate != "cannot start")

    @rule(pick=picks, steps=st.lists(st.none() | picks, min_size=1, max_size=2), notify=flags, calls=st.integers(0, 2))
    def fork(self, pick, steps, notify, calls):
        """With two steps, the second fork is of the first, once that has replied."""
        for session in choose(pick, (session for session in self.sessions if not isinstance(session, Attempts))):
            for step in steps:
                replies = sum(entry.startswith("reply") for entry in session.transcript)
                session = self.play.fork(session, step and step % (replies + 1), notify)
                self.play.claim(session)
                self.play.reply(session, calls)

    @rule(pick=picks, notify=notifies, keyed=flags)
    def message(self, pick, notify, keyed):
        for session in choose(pick, self.sessions):
            self.send(session, notify, keyed)

    def send(self, session, notify, keyed=False):
        text = self.play.name("message")
        sending = partial(self.store.sessions.message, session.id, text, notify=notify)
        self.run(sending(retry={"key": text, "fingerprint": "same"} if keyed else None))
        session.message(text, notify)
        if keyed:
            self.keyed.append((session, text, sending))

    @rule(pick=picks)
    def repeat_a_key(self, pick):
        for session, key, repeat in choose(pick, self.keyed):
            assert self.play.changes_nothing(repeat(retry={"key": key, "fingerprint": "same"})).id == session.id
            self.play.refuses(ConflictError, repeat(retry={"key": key, "fingerprint": "other"}))

    @rule(pick=picks, then=st.lists(st.sampled_from(["cancel", None, True, False]), max_size=3))
    def cancel(self, pick, then):
        """What follows at once finds the session still stopping, if a worker holds it."""
        for session in choose(pick, self.sessions):
            for move in ["cancel", *then]:
                if move == "cancel":
                    self.run(self.store.sessions.cancel(session.id))
                    session.end("cancelled")
                else:
                    self.send(session, move)

    @rule(pick=picks)
    def acknowledge(self, pick):
        for session in choose(pick, (session for session in self.sessions if session.mailed)):
            held = self.run(self.store.mailboxes.receive(Terms(session.conversation).mailbox, 1000, 0))
            steer = next(steer for steer in held if steer.report.id == session.id)
            self.play.twice(partial(self.store.mailboxes.acknowledge, [steer.id]))
            assert session.mailed.pop(steer.id) == steer.report.status

    @rule(pick=picks, outcome=st.sampled_from(["approved", "denied", "expired"]), always=flags)
    def answer(self, pick, outcome, always):
        for session in self.at(pick, "asking"):
            listed = {ask.id for ask in self.run(self.store.asks.open(None))}
            assert listed == {each.ask_id for each in self.sessions if each.place == "asking"}
            reported = self.run(self.store.sessions.get(session.root.id)).asks
            assert [ask.id for ask in reported] == [asker.ask_id for asker in session.root.askers]
            self.play.answer(session, outcome, always)

    @rule(pick=picks)
    def answer_too_late(self, pick):
        closed = [f"{s.id}-{n + 1}" for s in self.sessions for n in range(len(s.asks) - (s.place == "asking"))]
        for id in choose(pick, closed):
            self.play.refuses(ConflictError, self.store.asks.approve(id, always=True))

    @rule(pick=picks)
    def undo(self, pick):
        for top in choose(pick, (session for session in self.sessions if session.undoable)):
            self.play.twice(partial(self.store.edits.forget, self.play.read_edits(top).edits))
            for session in top.tree:
                session.forget_edits()
            self.play.read_edits(top.root)

    @rule(pick=picks, settled=st.sampled_from([None, True, False]), roots=flags, within=flags, limit=st.integers(1, 3))
    def page_through(self, pick, settled, roots, within, limit):
        for top in choose(pick, self.sessions):
            where = {"tree": top.id} if within else {"conversation": top.conversation}
            among = top.tree if within else [each for each in self.sessions if each.conversation == top.conversation]
            expected = [s.id for s in among if settled != s.is_live and not (roots and s.parent)]
            found = sums.every_page(self.play, settled=settled, roots=roots, limit=limit, **where)
            assert sorted(found) == sorted(expected)

    @rule(conversation=conversations)
    def delete(self, conversation):
        members = [session for session in self.sessions if session.conversation == conversation]
        if any(member.is_live for member in members):
            self.play.refuses(ConflictError, self.store.conversations.delete(conversation))
            return
        self.check_spans(members)
        self.play.twice(lambda: self.store.conversations.delete(conversation))
        self.sessions[:] = [session for session in self.sessions if session not in members]
        self.keyed = [keyed for keyed in self.keyed if keyed[0] not in members]
        for member in members:
            self.play.refuses(NotFoundError, self.store.sessions.message(member.id, "Too late"))
        names = {conversation, *(member.id for member in members)}
        assert not [key for key in self.play.dump() if key.rpartition(":")[2] in names]

    def check_spans(self, settled):
        """Each tree has one trace with one top, and no span lacks its parent."""
        self.spans += self.run(self.store.spans.take(["default"], HOUR)).turns.values()
        for root in (session for session in settled if not session.parent):
            trace = hashlib.sha1(root.id.encode()).hexdigest()[:32]
            parents = {turn.span.id: turn.span.parent for turn in self.spans if turn.span.trace == trace}
            assert [parent for parent in parents.values() if parent not in parents] == [None] * bool(parents)

    # Workers

    @rule(pick=st.integers(0, 40))
    def deliver_any_wake_up(self, pick):
        """Fresh, repeated or stale."""
        for id, lane, sent in choose(pick, reversed(self.wake_ups.values())):
            self.play.deliver(id, lane, sent)

    @rule(pick=picks)
    def prepare(self, pick):
        for session in self.held(pick):
            before = self.play.dump()[f"session:{session.id}"]
            model = self.play.name("model")
            self.play.twice(partial(self.store.turns.prepare, session.lease, model, PROMPT, [{"type": "notice"}]))
            assert self.run(self.store.sessions.get(session.id)).model == (
                before["model"] if "system" in before else model
            )

    @rule(pick=picks)
    def change_model(self, pick):
        for session in self.held(pick):
            before, model = self.play.dump()[f"session:{session.id}"], self.play.name("model")
            self.play.twice(partial(self.store.turns.change_model, session.lease, model, "{}", [{"type": "notice"}]))
            after = self.play.dump()[f"session:{session.id}"]
            assert (after["model"], after["first_model"]) == (model, before.get("first_model", before["model"]))
            assert after["failed_models"].split() == [*before.get("failed_models", "").split(), before["model"]]
            assert int(after["model_since"]) == len(session.transcript)

    @rule(pick=picks)
    def attach(self, pick):
        for session in self.held(pick):
            blobs = [Blob(self.play.name("image").encode()), Blob(b"the same each time")]
            self.play.twice(partial(self.store.turns.attach, session.lease, blobs))
            for blob in blobs:
                assert self.run(self.store.conversations.blob(session.conversation, blob.digest)) == blob.data

    @rule(pick=picks, calls=st.integers(0, 2), failed=st.sampled_from([False, False, False, True]))
    def record(self, pick, calls, failed):
        for session in self.held(pick):
            if session.open_calls:
                self.play.result(session)
            else:
                self.play.reply(session, 0 if failed else calls, failed=failed)

    @rule(pick=picks)
    def finish(self, pick):
        for session in self.held(pick):
            while session.lease:
                self.play.advance(session)

    @rule(pick=picks, passes=st.lists(flags, min_size=1, max_size=3), meanwhile=st.sampled_from(MEANWHILE))
    def check(self, pick, passes, meanwhile):
        for session in self.held(pick):
            session.has_check = True
            for passed in passes:
                while session.place in ("lane", "leased") and not (session.lease and session.is_due_a_check):
                    self.play.advance(session)
                if session.lease:
                    self.during_a_check(session, meanwhile)
                if session.lease:
                    self.play.check(session, passed)

    def during_a_check(self, session, move):
        if move == "cancel":
            self.run(self.store.sessions.cancel(session.id))
            session.end("cancelled")
        elif move == "crash":
            self.play.make_due("leases", session)
            session.deaths += 1
            session.let_go()
            self.play.claim(session)
        elif move:
            self.send([session, *session.children][-1] if move == "wake a child" else session, None)

    @rule(pick=picks)
    def protect(self, pick):
        for session in self.held(pick):
            first, baseline = self.play.dump()[f"session:{session.id}"], Blob(self.play.name("files").encode())
            self.play.twice(partial(self.store.turns.protect, session.lease, baseline))
            assert self.play.dump()[f"session:{session.id}"]["protected"] == first.get("protected", baseline.digest)

    @rule(pick=picks)
    def begin_call(self, pick):
        for session in self.held(pick):
            if not session.open_calls:
                self.play.reply(session, 2)
            if session.stop:
                self.play.refuses(TurnStoppedError, self.store.turns.begin_call(session.lease))
            else:
                self.play.twice(partial(self.store.turns.begin_call, session.lease))
                session.begun = True

    @rule(pick=picks, then=st.sampled_from(["before", "untracked", None]), apart=flags, in_vain=flags, undone=flags)
    def edit(self, pick, then, apart, in_vain, undone):
        """Every session that can begins an edit. One more is begun and ended meanwhile."""
        for editor in self.held(pick):
            for other in [session for each in range(len(self.sessions)) for session in self.held(each)][:3]:
                self.play.begin_edit(other, "/here", then)
            self.play.begin_edit(editor, "/there" if apart else "/here", "before")
            self.play.end_edit(editor, has_changes=not in_vain)
            self.play.read_edits(editor.root)
            if undone:
                self.undo(pick)

    @rule(pick=picks, request=st.sampled_from(["this", "that"]))
    def ask(self, pick, request):
        for session in self.held(pick):
            if not session.open_calls:
                self.play.reply(session, 2)
            position = len(session.transcript)
            if not session.stop:
                answer = self.run(self.store.asks.answer_to(session.lease | {"position": position}, request))
                assert (answer and answer.outcome) == session.outcome(request)
            self.play.twice(partial(self.play.asking, session.lease, position, request))
            session.ask(request)

    @rule(pick=picks, tool=st.sampled_from(["start", "message", "cancel"]), child=picks, notify=flags, returns=flags)
    def act(self, pick, tool, child, notify, returns):
        """Unless the call returns, whoever holds the turn next replays it."""
        for agent in self.held(pick):
            if not agent.open_calls:
                self.play.reply(agent, 1)
            place = (agent.id, len(agent.transcript))
            actor = agent.lease | {"position": place[1]}
            if agent.stop:
                self.play.refuses(TurnStoppedError, self.play.starting("late", agent.conversation, actor=actor))
                continue
            if place not in self.effects:
                self.effects[place] = self.call_tool(agent, actor, tool, choose(child, agent.children), notify)
            if self.effects[place]:
                self.play.changes_nothing(self.effects[place](actor=actor))
            if returns:
                self.play.result(agent)

    def call_tool(self, agent, actor, tool, children, notify):
        name = self.play.name("s")
        if tool == "start" or not children:
            effect = partial(self.play.starting, name, agent.conversation, notify, priority="high")  # In vain.
            if agent.depth == limits.DELEGATION_DEPTH:
                return self.play.refuses(InvalidInputError, effect(actor=actor))
            self.play.started(name, agent.conversation, notify, agent)
        elif tool == "message":
            effect = partial(self.store.sessions.message, children[0].id, name, notify=notify)
            children[0].message(name, notify)
        else:
            effect = partial(self.store.sessions.cancel, children[0].id)
            children[0].end("cancelled")
        self.run(effect(actor=actor))
        return effect

    @rule(pick=picks, how=st.sampled_from(["hand over", "postpone", "fail"]))
    def let_go(self, pick, how):
        for session in self.held(pick):
            if how == "postpone":
                self.play.twice(partial(self.store.turns.postpone, session.lease, HOUR, "Rate limited."))
                session.let_go("delayed")
            else:
                self.play.release(session, FAILURE if how == "fail" else None)

    @rule(pick=picks, overtaken=flags)
    def write_with_a_stale_token(self, pick, overtaken):
        current = {session.id: session for session in self.sessions}
        stale = [lease for lease in self.play.leases if lease["session"] in current]
        for lease in choose(pick, (lease for lease in stale if current[lease["session"]].lease is not lease)):
            session, turns, sessions = current[lease["session"]], self.store.turns, self.store.sessions
            if overtaken:
                self.play.claim(session)
            position, child = len(session.transcript), [session, *session.children][-1].id
            actor = lease | {"position": position}
            for write in (
                partial(turns.record, lease, position, [{"role": "assistant", "content": "Stale."}]),
                partial(turns.prepare, lease, "stale", PROMPT, []),
                partial(turns.change_model, lease, "stale", "{}", []),
                partial(turns.attach, lease, [Blob(b"stale")]),
                partial(turns.begin_call, lease),
                partial(turns.protect, lease, Blob(b"stale")),
                partial(self.play.checking, lease, passed=True),
                partial(self.store.edits.note, lease, "after", Blob(b"stale"), tree="stale"),
                partial(self.play.asking, lease, position, "stale"),
                partial(turns.notice, lease, [{"type": "notice"}]),
                partial(turns.release, lease),
                partial(turns.postpone, lease, HOUR, "Stale."),
                partial(self.play.starting, "stale", session.conversation, actor=actor),
                partial(sessions.message, child, "Stale.", actor=actor),
                partial(sessions.cancel, child, actor=actor),
                partial(self.store.conversations.save_handoff, Terms(session.conversation), "a", "b", actor=actor),
            ):
                self.play.refuses(LeaseLostError, write())

    # The sweeper

    @rule(pick=picks, times=st.sampled_from([1, 1, 2, 4]))
    def lose_the_worker(self, pick, times):
        for session in self.held(pick):
            for again in range(times):
                if again:
                    self.play.claim(session)
                if session.lease:
                    self.play.make_due("leases", session)
                    session.deaths += 1
                    session.let_go()

    @rule(pick=picks)
    def end_a_delay(self, pick):
        for session in self.at(pick, "delayed"):
            self.play.wake(session)

    @rule(pick=picks)
    def time_out(self, pick):
        deadlines = self.play.dump().get("deadlines", ())
        for session in choose(pick, (session for session in self.sessions if session.id in deadlines)):
            self.play.make_due("deadlines", session)
            if not session.stop:
                session.end("timeout")

    @invariant()
    def agrees_with_the_model(self):
        keys = self.play.dump()
        for stored in [*keys.get("celery:default", ()), *keys.get("celery:default:1", ())]:
            if stored not in self.wake_ups:
                self.wake_ups[stored] = raw.wake_up(stored)
        for session in self.sessions:
            raw.check_session(keys, session)
            if isinstance(session, Attempts):
                raw.check_attempts(keys, session)
            raw.check_place(keys, session, self.wake_ups.values())
            before, self.transcripts[session] = self.transcripts.get(session, []), keys[f"transcript:{session.id}"]
            assert self.transcripts[session][: len(before)] == before
        raw.check_queue(keys, self.play.queue)
        raw.check_budgets(keys, self.sessions)
        raw.check_counters(keys, self.sessions)
        sums.check_indexes(keys)
        sums.check_usage(keys)
        raw.check_editing(keys, self.sessions)
        for conversation in CONVERSATIONS:
            raw.check_mailbox(keys, conversation, self.sessions)
        assert set(keys.get("retries", ())) == {key for _, key, _ in self.keyed}

    def teardown(self):
        if sys.exception():
            return
        while movable := self.at(0, "lane", "delayed", "leased", "asking"):
            self.play.advance(*movable)
        self.agrees_with_the_model()
        assert not any(session.is_live for session in self.sessions)
        for conversation in CONVERSATIONS:
            self.delete(conversation)
        self.run(self.store.fleet.sweep(HOUR))
        assert {key for key in self.play.dump() if not key.startswith(("celery:", "ledger:"))} <= FLEETS_OWN


@pytest.mark.slow
def test_any_order_of_operations_keeps_the_guarantees(play):
    quick = settings(
        max_examples=40,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],  # Shrinking takes minutes. Add Phase.shrink to study a failure.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(play.run, play.store, play.client), settings=quick)


@pytest.mark.slow
def test_attempts_have_one_winner_stop_the_losers_and_keep_to_their_budget(play):
    """Among all the other rules, few sessions of attempts get as far as a contest."""
    chance, endings = random.Random(0), set()
    for _ in range(50):
        machine = Machine(play.run, play.store, play.client)
        shape = (chance.randint(2, 3), chance.randint(1, 3), chance.choice([2, 3, 4, 100]))
        session = machine.start_attempts(0, shape, by_agent=False)
        for _ in range(6):
            machine.play_attempts(session, [(chance.randrange(6), chance.choice(FATES))])
            machine.agrees_with_the_model()
            if chance.random() < 0.2:
                machine.lose_the_worker(chance.randrange(6), times=1)
        machine.teardown()
        endings.update(session.endings)
    assert endings == {"completed", "check", "budget", "error"}
