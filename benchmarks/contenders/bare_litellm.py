"""The floor of the LiteLLM route: one `acompletion` a step."""

import asyncio

import litellm

from benchmarks.contenders import bare_loop, driver
from benchmarks.workload import MODEL


async def main(settings):
    fixed = {"tools": settings["tools"], "api_base": settings["url"], "api_key": "none", "max_retries": 0}

    async def ask(messages):
        response = await litellm.acompletion(model=f"openai/{MODEL}", messages=messages, **fixed)
        return response.choices[0].message.model_dump(exclude_none=True)

    await driver.serve(lambda: bare_loop.turn(ask, settings["messages"]))


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
