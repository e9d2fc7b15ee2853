"""The variables that point a checkout's commands at its own code and virtualenv, instead of the original's."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from squad_workers.workspace.checkout import Checkout
from squad_workers.workspace.editable import python_path

# Elsewhere, these tools name a virtualenv after the project's path, which differs in each checkout.
_IN_PROJECT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}


def for_set_up(environment: Mapping[str, str], checkout: Checkout) -> dict[str, str]:
    """A bare `pip` finds the .venv that the command has just made, and no tool takes the worker's for its own."""
    own = {name: value for name, value in environment.items() if name != "VIRTUAL_ENV"}
    return own | _IN_PROJECT | _path(environment, checkout.root / ".venv")


def for_commands(environment: Mapping[str, str], checkout: Checkout, distrusted: Sequence[str] = ()) -> dict[str, str]:
    """Blocks. A virtualenv that holds one of the `distrusted` files is not activated."""
    own = {**environment, **_IN_PROJECT}
    if folders := python_path(environment, checkout.root, checkout.files.source):
        own["PYTHONPATH"] = os.pathsep.join(folders)
    markers = (file for folder in (checkout.directory, checkout.root) for file in sorted(folder.glob("*/pyvenv.cfg")))
    tainted = {folder for path in distrusted for folder in (checkout.root / path, *(checkout.root / path).parents)}
    if marker := next((each for each in markers if each.parent not in tainted), None):
        own |= {"VIRTUAL_ENV": str(marker.parent)} | _path(environment, marker.parent)
    return own


def _path(environment: Mapping[str, str], virtualenv: Path) -> dict[str, str]:
    return {"PATH": os.pathsep.join([str(virtualenv / "bin"), environment.get("PATH", os.defpath)])}
