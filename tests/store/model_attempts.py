"""What docs/attempts.md says should happen to a session of attempts, without Redis."""

import hashlib
from dataclasses import dataclass, field

from tests.store.model import Session


@dataclass(eq=False, repr=False)
class Attempt(Session):
    has_check: bool = True
    heard: int = 0
    check_could_start: bool = True

    @property
    def depth(self):
        return self.parent.depth

    @property
    def has_clock(self):
        return False

    def message(self, text, notify=None):
        super().message(text, False)

    def claim(self, lease):
        super().claim(lease)
        self.parent.is_under_way |= self.lease is lease and self.parent.is_live

    def checked(self, passed, feedback, could_start=True):
        self.check_could_start = could_start
        super().checked(passed, feedback, could_start)

    def _tell_parent(self):
        self.parent.ended(self)


@dataclass(eq=False, repr=False)
class Attempts(Session):
    count: int = 1
    at_once: int = 1
    everyone: list = field(default_factory=list)
    tried: int = 0
    winner: Attempt | None = None
    is_under_way: bool = False
    has_just_won: bool = False

    @property
    def has_clock(self):
        return self.is_under_way and not self.has_just_won

    def ended(self, attempt):
        if not self.is_live or self.winner or self.stop:
            return
        if attempt.endings[-1] == "check" and not attempt.check_could_start:
            attempt.transcript, attempt.later = attempt.transcript + attempt.later, []
            self.end("check")
        elif attempt.status == "completed":
            self.winner, self.has_just_won = attempt, True
            for other in self.children:
                if other is not attempt:
                    other.end("cancelled")

    def begin(self, is_new):
        self.wake()

    def wake(self):
        if not self.is_live:
            self.tried, self.is_under_way, self.has_just_won = 0, False, False
        self.place = "waiting"
        self._rest()

    def _rest(self):
        if not self.stop:
            self._advance()
        super()._rest()

    def _advance(self):
        if self._read():
            self.has_just_won = False
        for attempt in [self.winner] if self.winner else self._at_work:
            self._tell(attempt)
        while not self.winner and len(self._at_work) < self.at_once and self.tried < self.count:
            self.tried += 1
            self._tell(self.children[self.tried - 1]) if self.tried <= len(self.children) else self._begin()
        if not self._at_work:
            reasons = {attempt.endings[-1] for attempt in ([self.winner] if self.winner else self.children)}
            gravest = next((reason for reason in ("budget", "check") if reason in reasons), "error")
            shared = reasons.pop() if len(reasons) == 1 else gravest
            self.stop = shared if shared != "completed" else None if self.winner else "error"

    @property
    def _at_work(self):
        return [attempt for attempt in self.children if attempt.is_live]

    def _tell(self, attempt):
        news, attempt.heard = self.transcript[attempt.heard :], len(self.transcript)
        for text in news:
            attempt.message(text)

    def _begin(self):
        id = f"{hashlib.sha1(self.id.encode()).hexdigest()[:14]}{self.tried:02}"
        attempt = Attempt(id, self.conversation, False, self, queue=self.queue, priority=self.priority)
        attempt.transcript = [*self.transcript]
        attempt.begin(is_new=not self.parent and not self.is_under_way)
        attempt.heard, attempt.purse = len(self.transcript), self.purse
        self.children.append(attempt)
        self.everyone.append(attempt)
