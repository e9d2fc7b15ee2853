"""squad's producer, reading every agent's text as it is written."""

import asyncio

from benchmarks import workload
from benchmarks.contenders import driver
from squad import AsyncSquad


async def watch(squad, task):
    """Returns the text that was streamed."""
    agent = await squad.start(task, preset="bench", stream=True)
    return "".join([event.text async for event in agent.events(text=True) if event.type == "text"])


async def main(settings):
    async with AsyncSquad(settings["store"], cwd=settings["project"], model=settings["model"]) as squad:
        await driver.serve(lambda: watch(squad, workload.task()))


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
