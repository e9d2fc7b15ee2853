"""The scripts behind `make`: where packages come from, how bubblewrap is got, and what the Lua's lint catches."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from scripts import install_packages, lint_lua

ROOT = Path(__file__).parents[2]


def index_with(folder, version):
    project = folder / "sample"
    project.mkdir(parents=True)
    name = f"sample-{version}-py3-none-any.whl"
    with zipfile.ZipFile(project / name, "w") as wheel:
        about = f"sample-{version}.dist-info"
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: sample\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    (project / "index.html").write_text(f'<a href="{name}">{name}</a>')
    return folder.as_uri()


def test_uv_installs_from_the_indexes_that_pip_is_configured_with(tmp_path, monkeypatch):
    overruled, main, extra = (index_with(tmp_path / version, version) for version in ("3", "2", "1"))
    config = tmp_path / "pip.conf"
    config.write_text(f"[global]\nindex-url = {overruled}\nextra-index-url =\n  {extra}\n[install]\nindex-url = {main}")
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(config))

    assert install_packages.install_with_uv(["--no-config", "--no-cache", "--target", tmp_path / "site", "sample"])
    assert (tmp_path / "site" / "sample-2.dist-info").is_dir()


class Machine:
    """A checkout whose PATH has only basic programs, and the stand-ins that a test adds."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        self.bin.mkdir()
        for name in ("cp", "dirname", "env", "mkdir", "rm", "sort", "touch"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.add("uname", "echo Linux")
        self.add("id", "echo 0")
        self.add("apt-get", "echo apt-get >>asked; exit 1")

    def add(self, name, body):
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)

    def add_conda(self, whose_bwrap):
        self.add("packaged", whose_bwrap)
        self.add("conda", 'echo conda >>asked; mkdir -p "$5/bin"; cp bin/packaged "$5/bin/bwrap"')

    def install_bubblewrap(self):
        """The package managers that it asked, and what it said."""
        asked = self.folder / "asked"
        asked.write_text("")
        script = self.folder / "scripts" / "install-bubblewrap"
        result = subprocess.run(script, env={"PATH": str(self.bin)}, capture_output=True, text=True, check=True)
        return set(asked.read_text().split()), result.stderr


@pytest.mark.parametrize(
    ("version", "condas_runs", "asked", "is_kept"),
    [
        ("0.11.0", True, set(), False),
        ("0.8.0", True, {"conda"}, True),
        ("0.8.0", False, {"conda"}, False),
        (None, True, {"conda"}, True),
        (None, False, {"conda", "apt-get"}, False),
    ],
)
def test_bubblewrap_is_got_when_it_is_missing_or_old(tmp_path, version, condas_runs, asked, is_kept):
    machine = Machine(tmp_path)
    machine.add_conda(whose_bwrap="echo bubblewrap 0.11.1" if condas_runs else "exit 1")
    if version:
        machine.add("bwrap", f"echo bubblewrap {version}")
    assert machine.install_bubblewrap()[0] == asked
    assert (tmp_path / ".tools/bubblewrap/bin/bwrap").exists() == is_kept


def test_failing_to_get_bubblewrap_is_said_once_and_stops_nothing(tmp_path):
    machine = Machine(tmp_path)
    assert "without a sandbox" in machine.install_bubblewrap()[1]
    assert machine.install_bubblewrap() == (set(), "")


def test_macos_has_no_bubblewrap_to_get(tmp_path):
    machine = Machine(tmp_path)
    machine.add("uname", "echo Darwin")
    assert machine.install_bubblewrap() == (set(), "")


@pytest.mark.skipif(not shutil.which("luacheck"), reason="needs luacheck, which `make lint` installs")
def test_the_lua_lint_finds_what_is_undefined_or_used_by_no_script():
    shared = "local function used() end\nlocal function dead() return os.time() end\n"
    own = {"a.lua": "used()\nreturn redis.call('PING')\n", "b.lua": "local spare\nleak = usde()\n"}
    scripts = {Path(name): (text, f"{shared}\n{text}") for name, text in own.items()}
    assert lint_lua.problems(scripts, {Path("shared.lua"): shared, Path("stray.lua"): "local x\n"}) == [
        "b.lua:1: (W211) unused variable 'spare'",
        "b.lua:2: (W111) setting non-standard global variable 'leak'",
        "b.lua:2: (W113) accessing undefined variable 'usde'",
        "shared.lua:2: (W113) accessing undefined variable 'os'",
        "shared.lua:2: (W211) unused function 'dead'",
        "stray.lua:1: no script is joined to this file",
    ]
