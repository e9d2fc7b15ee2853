"""Pydantic AI in a DBOS workflow, with no DBOS queue. Each model call and tool call is a durable step."""

import asyncio

from dbos import DBOS
from openai import DefaultAioHttpClient
from pydantic_ai import Agent
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks import workload
from benchmarks.contenders import driver


async def main(settings):
    DBOS(config={"name": "bench", "system_database_url": settings["store"], "enable_otlp": False, "log_level": "ERROR"})
    provider = OpenAIProvider(base_url=settings["url"], api_key="none", http_client=DefaultAioHttpClient())
    agent = Agent(
        OpenAIChatModel(workload.MODEL, provider=provider),
        name="bench",
        instructions=workload.SYSTEM_PROMPT,
        tools=[DBOS.step()(workload.lookup)],
        capabilities=[DBOSDurability()],
    )

    @DBOS.workflow()
    async def turn():
        return (await agent.run(workload.task())).output

    DBOS.launch()
    try:
        await driver.serve(turn)
    finally:
        DBOS.destroy()


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
