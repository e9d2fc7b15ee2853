"""The sessions that `squad demo --serve` starts, and the repo that they work in."""

import json
import os
import subprocess
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from squad.core.options import StartOptions
from squad.demo import sample, script

COUNTDOWN = "Add seconds_left(issued_at, now) in auth/countdown.py, for the banner that warns of a logout"
REVIEW = "Review the auth package before the release"
WORDING = "Reword the message in this screenshot, which users do not understand"

# Each is tried in turn, so the dearer one is paid for only when the cheaper has failed.
SMALL, LARGE = "openai/scripted-small", "openai/scripted-large"
_PRICES = {SMALL: (0.5, 2), "openai/scripted": (3, 15), LARGE: (5, 25)}
SETTINGS = {
    # Nothing of the demo is kept, so Ctrl-C need not wait for steps to end.
    "SQUAD_DRAIN_SECONDS": "0",
    "SQUAD_MODEL_FACTS": json.dumps(
        {model: {"input_price": read, "output_price": written} for model, (read, written) in _PRICES.items()}
    ),
}

_COUNTDOWN_TEST = """\
import unittest

from auth.countdown import seconds_left


class CountdownTest(unittest.TestCase):
    def test_counts_down(self):
        self.assertEqual(seconds_left(issued_at=0, now=1790), 10)

    def test_stops_at_zero(self):
        self.assertEqual(seconds_left(issued_at=0, now=2000), 0)
"""


def create_repo(folder: Path) -> Path:
    """The sample, under git, which diffs and attempts need."""
    repo = sample.create(folder / "sample")
    (repo / "countdown_test.py").write_text(_COUNTDOWN_TEST)
    # The user's own configuration could sign the commit, or run hooks.
    plain = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ("git", "-c", "user.name=demo", "-c", "user.email=demo@localhost")
    for arguments in (("init",), ("add", "--all"), ("commit", "--message=Add login tokens")):
        subprocess.run([*git, *arguments], cwd=repo, env=plain, capture_output=True, check=True)
    return repo


def sessions(folder: Path) -> dict[str, StartOptions]:
    """By task."""
    return {
        COUNTDOWN: {
            "label": "logout countdown",
            "preset": "anvil",
            "attempts": [SMALL, LARGE],
            "at_once": 1,
            "check": f"{sample.CHECK} countdown_test",
            "check_tries": 1,
        },
        WORDING: {"label": "error wording", "preset": "oracle", "asks": True, "files": [_screenshot(folder)]},
        script.TASK: {
            "label": "login expiry",
            "preset": "lead",
            "check": sample.CHECK,
            "protect": [sample.PROTECTED],
            "asks": True,
            "approve": ["edit_file"],
        },
        REVIEW: {"label": "release review", "preset": "lead", "asks": True},
    }


def _screenshot(folder: Path) -> Path:
    image = Image.new("RGB", (880, 280), "#eef0f4")
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((60, 50, 820, 230), radius=16, fill="white", outline="#d5d8df", width=2)
    pen.text((100, 85), "Error 401", fill="#c42b31", font=ImageFont.load_default(40))
    pen.text(
        (100, 155), "Token validation failed: is_valid returned False", fill="#333", font=ImageFont.load_default(28)
    )
    image.save(path := folder / "screenshot.png")
    return path
