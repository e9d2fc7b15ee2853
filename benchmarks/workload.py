"""A turn is five model calls and four tool calls. A step is one model call with its tool call.

Peers import this from their own environments, so it imports nothing.
"""

MODEL = "gpt-4o-mini"
SYSTEM_PROMPT = "You are helpful."
STEPS = 5
CONCURRENCY = 32
ANSWER = "word " * 49 + "end"
RESULT = "result for "


def task(steps=STEPS):
    return f"steps {steps}"


async def lookup(q: str) -> str:
    """Look up."""
    return RESULT + q
