"""The floor: one POST a step."""

import asyncio

import aiohttp

from benchmarks.contenders import bare_loop, driver
from benchmarks.workload import MODEL


async def main(settings):
    async def ask(messages):
        body = {"model": MODEL, "messages": messages, "tools": settings["tools"]}
        async with session.post(f"{settings['url']}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await driver.serve(lambda: bare_loop.turn(ask, settings["messages"]))


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
