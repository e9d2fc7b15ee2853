"""A chat with one lead, whether it is typed or piped."""

from collections.abc import AsyncIterator
from typing import Any

from squad.cli.changes import NO_CHANGES, undone
from squad.cli.chat.feed import Entry, Feed, message_entry, recent
from squad.cli.launch import launch
from squad.cli.output import say
from squad.client.async_client import AsyncSquad
from squad.snapshots.changes import name_some


class Chat:
    """Without a `feed`, the first message starts the lead, with `options`."""

    def __init__(self, squad: AsyncSquad, feed: Feed | None, options: dict[str, Any]) -> None:
        self.squad, self.feed = squad, feed
        self._options = options
        self._own_messages: list[Entry] = []

    async def send(self, text: str) -> None:
        self._own_messages.append(message_entry(text))
        if self.feed:
            await self.feed.lead.message(text)
        else:
            # The chat shows the answers, so no steer should wait for another reader of the conversation.
            options = {"notify_parent": "inbox" in self._options, **self._options}
            self.feed = Feed(await launch(self.squad, text, **options))

    async def cancel(self) -> None:
        if self.feed:
            await self.feed.lead.cancel()

    async def diff(self) -> Entry:
        patch = await self.feed.lead.diff() if self.feed else ""
        return Entry("reply", patch) if patch else Entry("note", NO_CHANGES)

    async def undo(self) -> Entry:
        paths = await self.feed.lead.undo() if self.feed else []
        return Entry("note", undone(paths, name_some(paths)))

    async def history(self) -> list[Entry]:
        return recent([entry async for entry in self.news(follow=False)])

    async def news(self, *, follow: bool) -> AsyncIterator[Entry]:
        """Leaves out the messages that were sent from here."""
        if not self.feed:
            return
        async for entry in self.feed.news(follow=follow):
            if entry in self._own_messages:
                self._own_messages.remove(entry)
            else:
                yield entry

    def say_how_to_resume(self) -> None:
        if self.feed:
            lead = self.feed.tree.agents.get(self.feed.lead.id)
            going_on = "" if lead and lead.settled else "The work goes on. "
            say(f"{going_on}Resume with: squad chat {self.feed.lead.id}")
