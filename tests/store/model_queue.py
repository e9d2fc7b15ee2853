"""What docs/scheduling.md says about who gets a queue's next free slot, without Redis."""

from collections import defaultdict

PRIORITIES = ("high", "normal", "low")
IN_A_ROW = 9


class Queue:
    def __init__(self):
        self.waiting = {}  # Whether each session is new work, in order of arrival.
        self.rotations = defaultdict(list)  # By priority and whether their next work is new: conversations.
        self.streaks, self.was_under_way = defaultdict(int), defaultdict(bool)

    def backlog(self, priority, conversation):
        own = [each for each in self.waiting if (each.priority, each.conversation) == (priority, conversation)]
        return sorted(own, key=self.waiting.get)

    def join(self, session, is_new):
        self.waiting[session] = is_new
        self._line_up(session.priority, session.conversation)

    def leave(self, session):
        del self.waiting[session]
        self._line_up(session.priority, session.conversation)
        if not self.waiting:
            self.streaks.clear()
            self.was_under_way.clear()

    def choose(self):
        """The session must then leave."""
        present = [priority for priority in PRIORITIES if any(each.priority == priority for each in self.waiting)]
        if not present:
            return None
        while present[1:] and self.streaks[present[0]] == IN_A_ROW:
            self.streaks[present.pop(0)] = 0
        priority, *lower = present
        self.streaks[priority] = self.streaks[priority] + 1 if lower else 0
        under_way, new = self.rotations[priority, False], self.rotations[priority, True]
        rotation = (new or under_way) if self.was_under_way[priority] else (under_way or new)
        self.was_under_way[priority] = rotation is under_way
        return self.backlog(priority, rotation.pop(0))[0]

    def _line_up(self, priority, conversation):
        own = [self.waiting[first] for first in self.backlog(priority, conversation)[:1]]
        for is_new in (False, True):
            rotation = self.rotations[priority, is_new]
            if is_new in own and conversation not in rotation:
                rotation.append(conversation)
            elif is_new not in own and conversation in rotation:
                rotation.remove(conversation)
