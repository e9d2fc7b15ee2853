"""LangGraph's prebuilt agent, with Postgres checkpoints in their default durability mode."""

import asyncio
import uuid

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from openai import DefaultAioHttpClient
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks import workload
from benchmarks.contenders import driver


async def main(settings):
    async def turn():
        thread = {"configurable": {"thread_id": str(uuid.uuid4())}}
        return (await agent.ainvoke({"messages": [("user", workload.task())]}, thread))["messages"][-1].content

    model = ChatOpenAI(
        model=workload.MODEL,
        base_url=settings["url"],
        api_key="none",
        use_responses_api=False,
        http_async_client=DefaultAioHttpClient(),
    )
    each_connection = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(settings["store"], max_size=20, kwargs=each_connection, open=False) as pool:
        checkpoints = AsyncPostgresSaver(pool)
        await checkpoints.setup()
        agent = create_agent(model, [workload.lookup], system_prompt=workload.SYSTEM_PROMPT, checkpointer=checkpoints)
        await driver.serve(turn)


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
