"""A Pydantic AI agent that delegates to squad's subagents.

pip install "pydantic-ai-slim[openai]"
OPENAI_API_KEY=... python pydantic_ai_lead.py "Which modules have no tests?"

LEAD_MODEL names another of Pydantic AI's models for the lead.
"""

import asyncio
import os
import sys
from typing import Any

from pydantic_ai import Agent, Tool

from squad import AsyncSquad, AsyncTools

INSTRUCTIONS = (
    "Split the work among subagents. Call wait_subagents until none is running, then answer from their results."
)


def adapt(tools: AsyncTools, name: str, description: str, parameters: dict[str, Any]) -> Tool:
    async def call(**arguments: Any) -> dict[str, Any]:
        return await tools.call(name, arguments)  # A bad call returns {"error": ...}, for the model to correct.

    return Tool.from_schema(call, name, description, parameters, sequential=True)


async def main(question: str) -> None:
    async with AsyncSquad() as squad:
        tools = squad.tools()
        lead = Agent(
            os.environ.get("LEAD_MODEL", "openai:gpt-5.5"),
            instructions=INSTRUCTIONS,
            tools=[adapt(tools, **schema["function"]) for schema in tools.schemas],
        )
        print((await lead.run(question)).output)


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:]) or sys.exit(__doc__)))
