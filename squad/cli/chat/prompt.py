"""A chat on a terminal: the prompt stays open, and whatever arrives is printed above it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from prompt_toolkit import Application, PromptSession
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout

from squad.cli.ask_prompt import InterruptError, Prompter
from squad.cli.chat.feed import Entry
from squad.cli.chat.lead import Chat
from squad.cli.chat.screen import Screen, status_line
from squad.cli.chat.slash import EXIT, understand
from squad.cli.connect import stop
from squad.cli.follow import tell_notes
from squad.cli.output import Exit
from squad.core.errors import SquadError, StoreUnavailableError

_FRAME_SECONDS = 0.25
# Another process may message a lead that has settled.
_IDLE_POLL_SECONDS = 2
_AN_ASK = "ask"


async def converse(chat: Chat) -> Exit:
    await _Prompt(chat).run()
    return Exit.OK


class _Prompt:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._screen = chat, Screen()
        # Messages and cancels reach the lead in the order of the keys, however long one of them takes.
        self._actions: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue()
        self._is_acting = False
        self._acted = asyncio.Event()
        self._prompter = Prompter(chat.squad)
        self._terminal = asyncio.Lock()

    async def run(self) -> None:
        for entry in await self._chat.history():
            self._screen.show(entry)
        with patch_stdout(raw=True):
            typing = asyncio.create_task(self._type())
            tasks = [typing, *map(asyncio.create_task, (self._act(), self._watch(), self._tell_notes()))]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*done)
            finally:
                await stop(*tasks)
        await self._show_news(follow=False)

    async def _type(self) -> None:
        keys = KeyBindings()
        keys.add("enter")(self._on_enter)
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-c")(self._on_interrupt)
        keys.add("<sigint>")(self._on_interrupt)
        session: PromptSession[str] = PromptSession(
            self._prompt,
            multiline=True,
            prompt_continuation="  ",
            key_bindings=keys,
            refresh_interval=_FRAME_SECONDS,
            erase_when_done=True,
            enable_suspend=True,
        )
        session.app.after_render += self._make_way_for_an_ask
        with suppress(EOFError):
            while await session.prompt_async() == _AN_ASK:
                await self._put_ask()
        await self._actions.join()

    def _make_way_for_an_ask(self, app: Application[str]) -> None:
        """Never in the middle of a message, whose remaining keys would be read as the answer."""
        feed, is_free = self._chat.feed, app.is_running and not (app.is_done or app.current_buffer.text)
        if feed and is_free and not self._is_acting and self._prompter.next_in(feed.tree):
            app.exit(result=_AN_ASK)

    async def _put_ask(self) -> None:
        feed = self._chat.feed
        try:
            async with self._terminal:
                if feed and (agent := self._prompter.next_in(feed.tree)):
                    await self._prompter.put(feed.tree, agent)
        except InterruptError:
            self._actions.put_nowait(self._chat.cancel)
        except StoreUnavailableError as error:
            self._screen.show(Entry("problem", f"{error} Still trying."))

    def _prompt(self) -> StyleAndTextTuples:
        return [("ansibrightblack", status_line(self._chat.feed, is_sending=self._is_acting)), ("bold", "\n> ")]

    def _on_enter(self, event: KeyPressEvent) -> None:
        kind, text = understand(event.current_buffer.text)
        event.current_buffer.reset(append_to_history=True)
        if kind == "exit":
            event.app.exit(result="")
        elif kind == "help":
            self._screen.show(Entry("reply", text))
        elif kind in ("diff", "undo"):
            self._screen.show(Entry("message", f"/{kind}"))
            self._actions.put_nowait(partial(self._show, self._chat.diff if kind == "diff" else self._chat.undo))
        elif kind == "mistake":
            self._screen.show(Entry("problem", text))
        elif text.strip():
            self._screen.show(Entry("message", text))
            self._actions.put_nowait(partial(self._chat.send, text))

    async def _show(self, command: Callable[[], Awaitable[Entry]]) -> None:
        try:
            entry = await command()
        except SquadError as error:
            entry = Entry("problem", str(error))
        self._screen.show(entry)

    def _on_interrupt(self, event: KeyPressEvent) -> None:
        feed = self._chat.feed
        lead = feed and feed.tree.agents.get(feed.lead.id)
        # Sent even if the lead looks settled, because a turn may have begun since the last event.
        self._actions.put_nowait(self._chat.cancel)
        if lead and not lead.settled:
            return
        if event.current_buffer.text:
            event.current_buffer.reset(append_to_history=True)
        elif not self._is_acting:
            self._screen.show(Entry("progress", f"Ctrl-D or {EXIT} leaves."))

    async def _act(self) -> None:
        while True:
            action = await self._actions.get()
            self._is_acting = True
            try:
                await action()
            except SquadError as error:
                then = (
                    "Press Ctrl-C to try again." if action == self._chat.cancel else "The Up key recalls your message."
                )
                self._screen.show(Entry("problem", f"{error} {then}"))
            self._is_acting = False
            self._acted.set()
            self._actions.task_done()

    async def _watch(self) -> None:
        while True:
            self._acted.clear()
            try:
                await self._show_news(follow=True)
            except StoreUnavailableError as error:
                self._screen.show(Entry("problem", f"{error} Still trying."))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._acted.wait(), _IDLE_POLL_SECONDS)

    async def _show_news(self, *, follow: bool) -> None:
        async for entry in self._chat.news(follow=follow):
            async with self._terminal:
                self._screen.show(entry)

    async def _tell_notes(self) -> None:
        while True:
            await asyncio.sleep(_FRAME_SECONDS)
            if self._chat.feed:
                with suppress(StoreUnavailableError):
                    await tell_notes(self._chat.squad, self._chat.feed.tree, self._terminal)
