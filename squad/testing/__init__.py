"""A scripted, OpenAI-compatible model server, for testing producers without a key."""

from squad.testing.answers import Answer, Call, Cut, Fault, Gate, Hang, Reply, Script, call
from squad.testing.request import Refusal, Request
from squad.testing.server import ScriptedModel

__all__ = [
    "Answer",
    "Call",
    "Cut",
    "Fault",
    "Gate",
    "Hang",
    "Refusal",
    "Reply",
    "Request",
    "Script",
    "ScriptedModel",
    "call",
]
