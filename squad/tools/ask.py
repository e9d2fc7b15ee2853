"""ask_user. The worker parks the turn before the call, and runs it once there is an answer to hand it."""

from typing import Annotated

from pydantic import Field

from squad.core.tool import Arguments, Effect, tool


class Question(Arguments):
    question: str = Field(min_length=1, max_length=10_000, description="Make it clear to one who has not watched you.")
    options: list[Annotated[str, Field(min_length=1, max_length=500)]] = Field(
        [], max_length=20, description="Likely answers to choose from. The person may give another."
    )


@tool(Effect.READ)
async def ask_user(answer: str, arguments: Question) -> str:
    """Ask the person a question, and wait for the answer, which may take hours. Ask only what you cannot find out
    yourself, and where a wrong guess would be costly. Your background commands are stopped meanwhile."""
    return answer
