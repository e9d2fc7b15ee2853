"""Turns the events of a lead's tree into what a chat shows. It prints nothing."""

from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import Literal, NamedTuple

from squad import events
from squad.cli import phrases
from squad.cli.tree import Agent, Tree
from squad.client.async_client import AsyncSubagent
from squad.core.limits import shorten
from squad.store.sessions import PREVIEW_CHARACTERS

_RECENT_MESSAGES = 3


class Entry(NamedTuple):
    kind: Literal["message", "reply", "steer", "progress", "note", "problem"]
    text: str


def message_entry(text: str) -> Entry:
    """As the message's event will give it."""
    return Entry("message", shorten(text, PREVIEW_CHARACTERS))


class Feed:
    def __init__(self, lead: AsyncSubagent) -> None:
        self.lead = lead
        self.tree = Tree()
        self._last_event: str | None = None
        self._last_words: dict[str, str] = {}
        self._unshown_replies: deque[str] = deque()
        self._messages_read = 0

    async def news(self, *, follow: bool) -> AsyncIterator[Entry]:
        """Whatever has not been given yet; with `follow`, until the lead settles."""
        async for event in self.lead.events(after=self._last_event, descendants=True, follow=follow):
            is_leads = event.session_id == self.lead.id
            entry = await self._spoken(event) if is_leads else None
            # Only after the reads, so that an outage during one skips nothing.
            agent, self._last_event = self.tree.apply(event), event.id
            change = _leads_ending(event) if is_leads else self._subagents(agent, event)
            if entry := entry or change or _work(agent, event):
                yield entry

    async def _spoken(self, event: events.Event) -> Entry | None:
        match event:
            case events.SessionCreated():
                return message_entry((await self.lead.get()).task)
            case events.MessageReceived():
                return Entry("message", event.text)
            case events.ModelReplied() if event.text:
                if not self._unshown_replies:
                    await self._read_replies()
                return Entry("reply", self._unshown_replies.popleft()) if self._unshown_replies else None
        return None

    async def _read_replies(self) -> None:
        """An event holds a preview. The transcript, which is only appended to, holds the text."""
        messages = await self.lead.transcript()
        texts = [each.get("content") for each in messages[self._messages_read :] if each["role"] == "assistant"]
        self._unshown_replies.extend(text for text in texts if text and shorten(text, PREVIEW_CHARACTERS))
        self._messages_read = len(messages)

    def _subagents(self, agent: Agent, event: events.Event) -> Entry | None:
        match event:
            case events.SessionCreated():
                return Entry("progress", f"[{agent.label}] {phrases.describe(event)}")
            case events.ModelReplied() if event.text:
                self._last_words[agent.id] = event.text
            case events.StatusChanged() if agent.settled:
                words = self._last_words.pop(agent.id, "")
                detail = {"completed": words, "failed": agent.error}.get(agent.status)
                ending = f"[{agent.label}] {agent.status} ({phrases.duration(agent.seconds(event.at))})"
                return Entry("steer", f"{ending}: {detail}" if detail else ending)
        return None


def _leads_ending(event: events.Event) -> Entry | None:
    match event:
        case events.StatusChanged(status="failed"):
            return Entry("problem", f"The turn failed: {event.error}")
        case events.StatusChanged(status="cancelled"):
            return Entry("note", "The turn was cancelled.")
    return None


def _work(agent: Agent, event: events.Event) -> Entry | None:
    match event:
        case events.ToolCalled(name="start_subagent"):
            return None  # The subagent's own first line says more.
        case events.ToolCalled() | events.ToolReturned(ok=False):
            return Entry("progress", f"[{agent.label}] {phrases.describe(event)}")
        case events.Asked() | events.Answered() | events.Checked():
            return Entry("note", f"[{agent.label}] {phrases.describe(event)}")
        case events.Notice():
            return Entry("note", f"[{agent.label}] {event.text}")
    return None


def recent(history: Sequence[Entry]) -> list[Entry]:
    """The last few messages and all that followed them, which includes whatever came while the user was away."""
    starts = [place for place, entry in enumerate(history) if entry.kind == "message"]
    earlier = len(starts[:-_RECENT_MESSAGES])
    kept = [entry for entry in history[starts[earlier] if earlier else 0 :] if entry.kind != "progress"]
    note = Entry("note", f"{phrases.count(earlier, 'earlier message')} left out. `squad logs ID --transcript` has all.")
    return [note, *kept] if earlier else kept
