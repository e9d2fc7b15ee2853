"""What the guarantees say should happen to sessions, without Redis. The state machine holds the store to it."""

from dataclasses import dataclass, field
from itertools import takewhile

from tests.store.model_queue import Queue

DEATHS_TO_GIVE_UP = 4
CHECK_TRIES = 2


@dataclass
class Edit:
    id: str
    root: str
    before: str | None = None
    after: str | None = None
    beside: list = field(default_factory=list)  # The sessions that may have changed files at the same time.


@dataclass(eq=False)
class Purse:
    """A budget of model calls. One that was admitted counts, whatever becomes of it."""

    owner: str
    limit: int
    admitted: int = 0


@dataclass(eq=False, repr=False)
class Session:
    """Transcript entries are plain strings: a message's text, `result CALL` or `steer SESSION STATUS`."""

    id: str
    conversation: str
    notifies: bool
    parent: "Session | None" = None
    children: list = field(default_factory=list)
    queue: Queue | None = None
    priority: str = "normal"
    _place: str = "settled"  # Or lane, delayed, leased, waiting, asking.
    lease: dict | None = None
    stop: str | None = None
    endings: list = field(default_factory=list)
    owes_steer: bool = False
    mailed: dict = field(default_factory=dict)
    transcript: list = field(default_factory=list)
    unread: list = field(default_factory=list)
    later: list = field(default_factory=list)
    later_wants_steer: bool = False
    open_calls: list = field(default_factory=list)
    begun: bool = False
    deaths: int = 0
    asks: list = field(default_factory=list)  # The request of each, of which the last is open if it is asking.
    answer: tuple | None = None  # The place in the transcript, the request and the outcome.
    always: set = field(default_factory=set)
    open_edit: Edit | None = None
    edits: dict = field(default_factory=dict)  # Those that are no longer open, by id.
    has_untracked_calls: bool = False
    has_check: bool = False
    unchecked: int = 0  # The transcript's length after an answer that awaits the check.
    check_failures: int = 0
    purse: Purse | None = None
    admitted_under: dict | None = None  # The lease, until the reply comes.

    def __repr__(self):
        return self.id

    @property
    def place(self):
        return self._place

    @place.setter
    def place(self, place):
        if self._place == "lane":
            self.queue.leave(self)
        if place == "lane":
            self.queue.join(self, is_new=False)
        self._place = place

    def begin(self, is_new):
        """Its first turn."""
        self._place = "lane"
        self.queue.join(self, is_new)

    @property
    def is_live(self):
        return self.place != "settled"

    @property
    def is_calling(self):
        return self.lease is not None and self.admitted_under is self.lease

    @property
    def depth(self):
        return self.parent.depth + 1 if self.parent else 0

    @property
    def status(self):
        if self.is_live:
            return {"leased": "running", "waiting": "waiting", "asking": "waiting"}.get(self.place, "queued")
        return self.endings[-1] if self.endings[-1] in ("completed", "cancelled") else "failed"

    @property
    def root(self):
        return self.parent.root if self.parent else self

    @property
    def tree(self):
        return [self, *(session for child in self.children for session in child.tree)]

    @property
    def undoable(self):
        is_begun = self.open_edit and self.open_edit.before
        return [*self.edits.values(), *([self.open_edit] if is_begun else [])]

    @property
    def askers(self):
        return [self] * (self.place == "asking") + [asker for child in self.children for asker in child.askers]

    @property
    def has_clock(self):
        """Whether its timeout runs while it waits for its children."""
        return True

    @property
    def ask_id(self):
        return f"{self.id}-{len(self.asks)}"

    def outcome(self, request):
        """What a person has said about the next call, if that makes this request."""
        if self.answer and self.answer[:2] == (len(self.transcript), request):
            return self.answer[2]
        return "approved" if request in self.root.always else None

    def ask(self, request):
        if self.stop or self.outcome(request):
            self.let_go()
        else:
            self.asks.append(request)
            self.let_go("asking")

    def answered(self, outcome, always=False):
        self.answer, self.place = (len(self.transcript), self.asks[-1], outcome), "lane"
        if always:
            self.root.always.add(self.asks[-1])
            for other in self.root.askers:
                if other.asks[-1] == self.asks[-1]:
                    other.answered("approved")

    def as_after(self, step):
        """The transcript that a fork begins with, in which every call has a result."""
        if step is None:
            return self.transcript + [f"result {call}" for call in self.open_calls]
        whole = self.as_after(None)
        start = [0, *(place for place, entry in enumerate(whole) if entry.startswith("reply"))][step] + 1
        return whole[:start] + list(takewhile(lambda entry: entry.startswith("result"), whole[start:]))

    def replace_edit(self, id, new):
        """One that a crash left open is kept, unless this is the same call again, which therefore never began."""
        old, self.open_edit = self.open_edit, new
        if old and old.before and old.id != id:
            self.edits[old.id] = old

    def end_edit(self, tree, everyone):
        edit, self.open_edit = self.open_edit, None
        if edit and edit.before not in (None, tree):
            edit.after, self.edits[edit.id] = tree, edit
            for other in everyone:
                if other.is_live and other.open_edit and other.open_edit.root == edit.root:
                    edit.beside.append(other.id)
                    other.open_edit.beside.append(self.id)

    def forget_edits(self):
        self.edits = {}
        if self.undoable:
            self.open_edit = None

    def message(self, text, notify=None):
        notify = self.notifies if notify is None else notify
        if self.stop:
            self.later.append(text)
            self.later_wants_steer |= notify
            return
        self.unread.append(text)
        self.owes_steer |= notify
        if self.place in ("settled", "waiting"):
            self.wake()

    def wake(self):
        self.place = "lane"

    def claim(self, lease):
        if self.deaths >= DEATHS_TO_GIVE_UP:
            self.end("error")
        else:
            self.place, self.lease = "leased", lease
            self._read()

    def record(self, entry, open_calls, *, answered=False, failed=False):
        self.transcript.append(entry)
        self.open_calls, self.begun, self.deaths = open_calls, False, 0
        if answered and self.has_check:
            self.unchecked = len(self.transcript)
        if failed:
            self.fail()
        elif not self._read() and answered and (not self.unchecked or self._cannot_be_judged):
            self._rest()

    @property
    def is_due_a_check(self):
        return self.unchecked == len(self.transcript)

    @property
    def _cannot_be_judged(self):
        return self.stop or any(child.is_live for child in self.children)

    def checked(self, passed, feedback, could_start=True):
        if self._cannot_be_judged:
            return self._rest()
        self.unchecked, self.deaths = 0, 0
        self.check_failures += not passed
        if passed:
            return self._rest()
        if could_start and self.check_failures < CHECK_TRIES:
            self.unread.insert(0, feedback)
            return self.let_go()
        came, self.unread, self.lease = self.unread, [], None
        self.stop, self.later, self.later_wants_steer = "check", came, bool(came) and self.owes_steer
        return self._rest()

    def fail(self, reason="error"):
        self.lease = None
        if self.stop:
            self._rest()
        else:
            self.end(reason)

    def let_go(self, place="lane"):
        if self.stop:
            self._rest()
        else:
            self.place, self.lease = place, None

    def end(self, reason):
        """Cancel, fail or time out. The descendants are cancelled first."""
        for session in list(self._mark(reason)):
            if session.stop and not session.lease:
                session._rest()

    def _mark(self, reason):
        if self.is_live:
            self.stop = self.stop or reason
            self._absorb_later()
        for child in self.children:
            yield from child._mark("cancelled")
        yield self

    def _absorb_later(self):
        self.unread += self.later
        self.owes_steer |= self.later_wants_steer
        self.later, self.later_wants_steer = [], False

    def _read(self):
        if self.open_calls or self.stop:
            return []
        news, self.unread = self.unread, []
        self.transcript += news
        return news

    def _rest(self):
        self.lease = None
        if self.unread and not self.stop:
            self.place = "lane"
        elif any(child.stop if self.stop else child.is_live for child in self.children):
            self.place = "waiting"
        elif self.unchecked and not self.stop:
            self.place = "lane"
        else:
            self._settle()

    def _tell_parent(self):
        """Only a session of attempts acts on the mere fact that a child has settled."""

    def _settle(self):
        self.transcript += [f"result {call}" for call in self.open_calls] + self.unread
        self.endings.append(self.stop or "completed")
        self.unchecked = self.check_failures = 0
        self.place, self.stop, self.unread, self.open_calls, self.begun, self.deaths = "settled", None, [], [], False, 0
        if self.owes_steer and self.parent:
            self.parent.unread.append(f"steer {self.id} {self.status}")
        elif self.owes_steer:
            self.mailed[f"{self.id}-{len(self.endings)}"] = self.status
        self.owes_steer = False
        self._tell_parent()
        if self.later:
            self._absorb_later()
            self.wake()
        if self.parent and self.parent.place == "waiting":
            self.parent._rest()
