import re
from pathlib import Path

from flower.urls import settings

from squad_workers.dashboard.layout import EDITS


def test_every_edit_finds_its_place_in_the_installed_flower():
    pages = {name: Path(settings["template_path"], name).read_text(encoding="utf-8") for name in EDITS}
    edits = [(name, pattern) for name in EDITS for pattern, _ in EDITS[name]]
    assert [(name, pattern) for name, pattern in edits if not re.search(pattern, pages[name], re.DOTALL)] == []
