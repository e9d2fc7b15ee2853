"""The commands of a chat. A line that looks like one never reaches the model."""

import re
from difflib import get_close_matches
from typing import Literal, NamedTuple

EXIT, HELP, DIFF, UNDO = _NAMES = "/exit", "/help", "/diff", "/undo"

_HELP = """\
/help      Shows this
/diff      Shows what the agents have changed in your files
/undo      Takes all of that back
/exit      Leaves, and the work goes on. So does Ctrl-D
//text     Sends a message that begins with one slash
Enter      Sends. Alt-Enter adds a line
Ctrl-C     Cancels the turn and its subagents, or clears the line"""
# A path such as /etc/hosts or /app.py has more to its first word.
_COMMAND = re.compile(r"/[\w?:-]*[.!]?(?=\s|$)|\\(exit|help|quit)$", re.IGNORECASE)


class Line(NamedTuple):
    kind: Literal["message", "exit", "help", "diff", "undo", "mistake"]
    text: str = ""


def understand(typed: str) -> Line:
    stripped = typed.strip()
    if re.match(r"//\w", stripped):
        return Line("message", typed.replace("/", "", 1))
    if not (command := _COMMAND.match(stripped)):
        return Line("message", typed)
    name = command[0].lower()
    if name in _NAMES and command.end() < len(stripped):
        return Line(
            "mistake", f"{name} takes nothing after it, so nothing was sent. Begin with // to send such a line."
        )
    if name == EXIT:
        return Line("exit")
    if name in (DIFF, UNDO):
        return Line("diff" if name == DIFF else "undo")
    if name in (HELP, "/?"):
        return Line("help", _HELP)
    guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, _NAMES, 1))
    remedy = f"{HELP} lists them, and // begins a message with a slash."
    return Line("mistake", f"{command[0][:40]} is not a command, so nothing was sent.{guess} {remedy}")
