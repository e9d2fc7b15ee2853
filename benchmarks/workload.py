"""A turn is five model calls and four tool calls. A step is one model call with its tool call.

Peers import this from their own environments, so it imports nothing.
"""

MODEL = "gpt-4o-mini"
PROVIDERS_MODELS = {
    "Anthropic": ("anthropic", "claude-sonnet-4-6"),
    "Responses": ("openai/responses", "gpt-5.5"),  # A server other than OpenAI's gets the chat format unless told.
    "Gemini": ("gemini", "gemini-3-flash-preview"),
}
SYSTEM_PROMPT = "You are helpful."
STEPS = 5
CODING_STEPS = 100
CONCURRENCY = 32
WORD = "word "
ANSWER = WORD * 49 + "end"
PIECES_A_SECOND = 25
PAGE_BYTES = 14_000
RESULT = "result for "


def squad_name(wire):
    """Behind another address than OpenAI's, squad starts with chat completions unless the name says otherwise."""
    return ("/responses/" if wire == "Responses" else "/").join(PROVIDERS_MODELS[wire])


def task(steps=STEPS, script="steps"):
    return f"{script} {steps}"


async def lookup(q: str) -> str:
    """Look up."""
    return RESULT + q
