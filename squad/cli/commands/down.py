import asyncio

import click

from squad.cli import phrases
from squad.cli.output import say
from squad.config.settings import Settings
from squad.core.errors import StoreError
from squad.local.stack import LocalStack
from squad.store.store import Store


@click.command()
def down() -> None:
    """Stop the local workers and Redis. Nothing is lost."""
    stack = LocalStack(Settings.load())
    if not stack.is_running():
        say("Nothing is running locally.")
        return
    stack.stop_workers()
    try:
        unsettled = asyncio.run(_count_unsettled(stack))
    except StoreError:
        unsettled = None
    finally:
        stack.stop_redis()
    say("Stopped the local workers and Redis.")
    if unsettled == 0:
        say("No session is unsettled.")
    else:
        which = "Any session that is" if unsettled is None else phrases.count(unsettled, "session")
        say(f"{which} unsettled: `squad wait ID` or `squad message ID` resumes work, and `squad cancel ID` ends it.")


async def _count_unsettled(stack: LocalStack) -> int:
    store = Store(stack.address, patience=2)
    try:
        return sum((await store.fleet.state()).unsettled.values())
    finally:
        await store.close()
