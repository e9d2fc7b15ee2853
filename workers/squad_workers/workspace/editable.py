"""Makes Python import a checkout's code, though the worker's virtualenv has an editable install of the original."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# How setuptools and the `editables` library, which other build back ends use, name a package and its place.
_MAPPED = re.compile(r"""['"](\w+)['"]\s*[:,]\s*['"](/[^'"\n]+)['"]""")


def python_path(environment: Mapping[str, str], root: Path, source: str | None) -> list[str]:
    """PYTHONPATH for commands in the checkout `root`, whose files came from `source`. It wins over any install."""
    given = list(filter(None, environment.get("PYTHONPATH", "").split(os.pathsep)))
    installed = [folder for packages in _site_packages(environment) for folder in _import_folders(packages)]
    kept = [str(_counterpart(Path(entry), root, source) or entry) for entry in given]
    added = [str(own) for folder in installed if (own := _counterpart(folder, root, source))]
    return list(dict.fromkeys([*kept, *added]))


def _site_packages(environment: Mapping[str, str]) -> Iterator[Path]:
    prefixes = [Path(folder).parent for folder in environment.get("PATH", "").split(os.pathsep)]
    prefixes += [Path(environment.get("VIRTUAL_ENV", "")), Path(environment.get("HOME", ""), ".local")]
    for prefix in filter(Path.is_absolute, dict.fromkeys(prefixes)):
        yield from prefix.glob("lib/python*/*-packages")


def _import_folders(packages: Path) -> Iterator[Path]:
    for file in sorted(packages.glob("*.pth")):
        with suppress(OSError):
            lines = os.fsdecode(file.read_bytes()).splitlines()
            yield from (Path(line.rstrip()) for line in lines if line.startswith("/"))
    for file in sorted(packages.glob("_*editable*.py")):
        with suppress(OSError):
            for name, place in _MAPPED.findall(os.fsdecode(file.read_bytes())):
                path = Path(place.removesuffix("/__init__.py"))
                if path.stem == name:
                    yield path.parent


def _counterpart(folder: Path, root: Path, source: str | None) -> Path | None:
    if not folder.is_absolute():
        return None
    folder = Path(os.path.realpath(folder))
    # The install may be of another clone or worktree of the project. Then it has a package of the same name.
    top = next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)
    if top and _packages(own := root / folder.relative_to(top)) & _packages(folder):
        return own
    if source and folder.is_relative_to(source) and os.path.isdir(own := root / folder.relative_to(source)):
        return own
    return None


def _packages(folder: Path) -> set[str]:
    return {file.parent.name for file in folder.glob("*/__init__.py")} - {"test", "tests"}
