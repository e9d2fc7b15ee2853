"""Text as a terminal would leave it: the last frame of a progress bar, and no escape codes.

Terminal emulators fold long lines, keep one screen and take seconds for a megabyte. Here lines have no width, and
clearing the screen loses nothing.
"""

import re
from collections.abc import Iterator

_WITHOUT_EFFECT = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@ILMN-~]"  # Colours and modes.
    r"|\x1b[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # Titles and links.
    r"|\x1b(?!\[)[ -/]*[0-~]|\x07|\r(?=\n)"
)
_MOVE = re.compile(r"([\r\b])|\x1b\[([0-9]{0,9})[0-?]*([A-HJK])|\x1b")
# These bound the work that a few bytes can ask for.
_WIDEST_JUMP = 200
_LONGEST_REDRAWN_LINE = 2000
_PIECE_CHARACTERS = 16 * 1024


def as_displayed(text: str) -> str:
    text = "".join(_WITHOUT_EFFECT.sub("", piece) if _has_codes(piece) else piece for piece in _pieces(text))
    if not _has_codes(text):
        return text
    screen, position = _Screen(), 0
    for move in _MOVE.finditer(text):
        screen.write(text[position : move.start()])
        screen.obey(move[1] or move[3], int(move[2] or 0))
        position = move.end()
    screen.write(text[position:])
    return screen.text()


def _pieces(text: str) -> Iterator[str]:
    """Whole lines, some at a time, as no other thread runs while a pattern searches, the worker's loop included."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE_CHARACTERS) + 1 or len(text)
        yield text[start:end]
        start = end


def _has_codes(text: str) -> bool:
    return any(code in text for code in "\x1b\r\b\a")


class _Screen:
    def __init__(self) -> None:
        self._above: list[str] = []
        self._line: list[str] = []
        self._below: list[str] = []  # The nearest is last.
        self._column = 0

    def text(self) -> str:
        return "\n".join([*self._above, "".join(self._line), *reversed(self._below)])

    def write(self, text: str) -> None:
        for number, piece in enumerate(text.split("\n")):
            if number:
                self._down()
                self._column = 0
            if piece:
                self._line += " " * (self._column - len(self._line))
                self._line[self._column : self._column + len(piece)] = piece
                self._column += len(piece)

    def obey(self, code: str | None, number: int) -> None:
        count = min(max(number, 1), _WIDEST_JUMP)
        match code:
            case "\b" | "D":
                self._column = max(0, self._column - count)
            case "C":
                self._column += count
            case "G":
                self._column = count - 1
            case "A" | "F":
                for _ in range(min(count, len(self._above))):
                    self._up()
            case "B" | "E":
                for _ in range(min(count, len(self._below))):
                    self._down()
            case "H" if self._line:
                self._down()
            case "K" if number == 1:
                self._line[: self._column + 1] = " " * min(self._column + 1, len(self._line))
            case "K":
                del self._line[0 if number else self._column :]
            case "J" if not number:
                del self._line[self._column :], self._below[:]
        if code in ("\r", "E", "F", "H"):
            self._column = 0

    def _up(self) -> None:
        if max(len(self._line), len(self._above[-1])) <= _LONGEST_REDRAWN_LINE:
            self._below.append("".join(self._line))
            self._line = list(self._above.pop())

    def _down(self) -> None:
        self._above.append("".join(self._line))
        self._line = list(self._below.pop()) if self._below else []
