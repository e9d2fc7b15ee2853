"""LangGraph's prebuilt agent, with Postgres checkpoints in their default durability mode."""

import asyncio
import uuid
from contextlib import asynccontextmanager

from langchain.agents import create_agent
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks import workload
from benchmarks.contenders import driver


def chat_model(wire, url, **options):
    """Without a wire, it speaks OpenAI's chat format."""
    name = workload.PROVIDERS_MODELS[wire][1] if wire else workload.MODEL
    if wire == "Anthropic":
        from anthropic import DefaultAioHttpClient
        from langchain_anthropic import ChatAnthropic

        client = DefaultAioHttpClient()
        return ChatAnthropic(model=name, base_url=url, api_key="none", http_async_client=client, **options)
    if wire == "Gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(model=name, base_url=url, api_key="none", **options)
    from langchain_openai import ChatOpenAI
    from openai import DefaultAioHttpClient

    options |= {"use_responses_api": bool(wire), "http_async_client": DefaultAioHttpClient()}
    return ChatOpenAI(model=name, base_url=f"{url}/v1" if wire else url, api_key="none", **options)


@asynccontextmanager
async def checkpointer(url):
    each_connection = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(url, max_size=20, kwargs=each_connection, open=False) as pool:
        checkpoints = AsyncPostgresSaver(pool)
        await checkpoints.setup()
        yield checkpoints


def new_thread(task):
    return {"messages": [("user", task)]}, {"configurable": {"thread_id": str(uuid.uuid4())}}


async def main(settings):
    async def turn():
        start = new_thread(workload.task())
        if not settings.get("is_watched"):
            return (await agent.ainvoke(*start))["messages"][-1].text
        pieces = agent.astream(*start, stream_mode="messages")
        return "".join([piece.text async for piece, _ in pieces if piece.type != "tool"])

    model = chat_model(settings.get("wire"), settings["url"])
    async with checkpointer(settings["store"]) as checkpoints:
        agent = create_agent(model, [workload.lookup], system_prompt=workload.SYSTEM_PROMPT, checkpointer=checkpoints)
        await driver.serve(turn)


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
