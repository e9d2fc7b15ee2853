"""In OpenAI's chat format a tool's result holds only text, so its images and PDFs follow in a user's message."""

from collections.abc import Sequence
from itertools import groupby

from squad.core.messages import Message


def with_media_after_results(messages: Sequence[Message]) -> list[Message]:
    """After the last of a step's results, since nothing may come between them."""
    sent: list[Message] = []
    for are_results, run in groupby(messages, lambda message: message["role"] == "tool"):
        moved = []
        for message in run:
            if are_results and isinstance(parts := message["content"], list):
                if media := [part for part in parts if part["type"] != "text"]:
                    moved += [{"type": "text", "text": f"[From the result of call {message['tool_call_id']}:]"}, *media]
                message = message | {"content": "\n".join(part["text"] for part in parts if part["type"] == "text")}
            sent.append(message)
        if moved:
            sent.append({"role": "user", "content": moved})
    return sent
