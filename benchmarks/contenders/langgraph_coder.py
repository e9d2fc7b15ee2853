"""LangGraph's prebuilt agent, which reads source files and streams the model's replies."""

import asyncio
from pathlib import Path
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langgraph.channels import DeltaChannel
from langgraph.graph.message import _messages_delta_reducer

from benchmarks import workload
from benchmarks.contenders import driver
from benchmarks.contenders.langgraph import chat_model, checkpointer, new_thread
from benchmarks.sources import numbered


class DeltaState(AgentState):
    """As the reducer's documentation shows, but with no snapshot within a session, which is its cheapest."""

    messages: Annotated[list, DeltaChannel(_messages_delta_reducer, snapshot_frequency=1000)]


async def main(settings):
    def read_file(path: str) -> str:
        """Read a text file."""
        return numbered(Path(settings["project"], path).read_text())

    async def turn():
        return (await agent.ainvoke(*new_thread(workload.task(settings["steps"], "read"))))["messages"][-1].text

    async with checkpointer(settings["store"]) as checkpoints:
        agent = create_agent(
            chat_model("Anthropic", settings["url"], streaming=True),
            [read_file],
            system_prompt=workload.SYSTEM_PROMPT,
            checkpointer=checkpoints,
            state_schema=DeltaState if settings["stores_deltas"] else None,
        )
        await driver.serve(turn)


if __name__ == "__main__":
    asyncio.run(main(driver.settings()))
