"""The OpenAI Agents SDK, which stores nothing."""

import asyncio

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI, DefaultAioHttpClient

from benchmarks import workload
from benchmarks.contenders import driver


async def main(settings):
    async def turn():
        return (await Runner.run(agent, workload.task())).final_output

    client = AsyncOpenAI(base_url=settings["url"], api_key="none", http_client=DefaultAioHttpClient())
    model, tools = OpenAIChatCompletionsModel(workload.MODEL, client), [function_tool(workload.lookup)]
    agent = Agent(name="bench", instructions=workload.SYSTEM_PROMPT, model=model, tools=tools)
    await driver.serve(turn)


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
