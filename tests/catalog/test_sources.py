import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from squad.catalog import Catalog, discovery, load_catalog, loader
from squad.core.errors import InvalidInputError, NotFoundError
from squad.core.tool_names import CODING, DELEGATE, READ, RUN


def test_the_bundled_catalog(project):
    catalog = project.load()
    assert {name: (preset.model_id, preset.tools) for name, preset in catalog.presets.items()} == {
        "anvil": ("anthropic/claude-opus-4.6", CODING),
        "inquisitor": ("openai/gpt-5.5", READ + RUN),
        "lead": (None, READ + DELEGATE),
        "oracle": ("anthropic/claude-opus-4.6", READ),
        "phantom": ("google/gemini-3-flash-preview", READ),
    }
    assert all(preset.prompt.startswith(f"You are {name}, ") for name, preset in catalog.presets.items())
    skills = "api-design code-review debugging documentation migration refactoring test-generation"
    assert " ".join(catalog.skills) == skills
    assert catalog.problems == ()


def test_each_source_beats_the_one_before_as_soon_as_it_appears(project):
    for folder in ("global/settings", ".agents", ".claude", ".cline", ".squad"):
        project.write(f"{folder}/skills/debugging.md", folder)
        assert project.load().skill("debugging").instructions == folder
    for folder in ("global/settings", ".claude", ".cline", ".squad"):
        project.write(f"{folder}/agents/anvil.md", folder)
        assert project.load().preset("anvil").prompt == folder
    assert load_catalog(project.root, project_files=False).preset("anvil").source == "global"


def test_an_unknown_name_lists_the_known_ones(project):
    with pytest.raises(NotFoundError, match="anvil, inquisitor, lead, oracle, phantom"):
        project.load().preset("anvl")


def test_a_broken_file_blocks_the_name_inside_it_until_it_is_mended_or_overridden(project):
    project.write(".claude/agents/other.md", "---\nname: anvil\ntools: [Read\n---\nBody")
    catalog = project.load("anvil")
    for copy in (catalog, Catalog.from_blobs(catalog.presets_blob.data, catalog.skills_blob.data)):
        with pytest.raises(InvalidInputError, match=r"other\.md:3"):
            copy.preset("anvil")
    project.write(".claude/agents/other.md", "---\nname: anvil\ntools: [Read]\n---\nBody")
    assert project.load("anvil").preset("anvil").tools == ("read_file",)
    project.write(".claude/agents/other.md", "---\nname: anvil")
    project.write(".squad/agents/anvil.md", "Mine")
    assert project.load("anvil").preset("anvil").prompt == "Mine"


def test_links_are_found_once_and_a_clash_is_reported(project):
    agents = project.write(".squad/agents/team/twin.md", "First").parent.parent
    second = project.write(".squad/agents/team/z/twin.md", "Second")
    (agents / "view").symlink_to(agents / "team")
    (agents / "team/loop").symlink_to(agents)
    os.mkfifo(agents / "pipe.md")
    catalog = project.load()
    assert catalog.preset("twin").prompt == "First"
    assert [problem.path for problem in catalog.problems] == [str(second)]


def test_a_skill_folder_carries_its_own_text_files(project):
    folder = project.write(".claude/skills/pdf/SKILL.md", "See docs/forms.md").parent
    project.write(".claude/skills/pdf/docs/forms.md", "Forms")
    project.write(".claude/skills/pdf/logo.png", b"\x89PNG\0")
    (folder / "secret.txt").symlink_to(project.write("secret.txt", "hunter2"))
    (folder / "up").symlink_to(project.root)
    catalog = project.load()
    assert catalog.skill("pdf").files == {"docs/forms.md": "Forms"}
    assert "forms" not in catalog.skills
    assert len(catalog.problems) == 3


def test_a_skill_stops_at_its_file_limit(project):
    project.write(".squad/skills/big/SKILL.md", "Big")
    for number in range(201):
        project.write(f".squad/skills/big/{number:03}.txt", "x")
    catalog = project.load()
    assert len(catalog.skill("big").files) == 200
    assert "200.txt" in catalog.problems[0].message


def test_blobs_round_trip_and_depend_only_on_content(project):
    project.write(".squad/skills/pdf/SKILL.md", "Café")
    project.write(".squad/skills/pdf/a.txt", "A")
    catalog = project.load()
    copy = Catalog.from_blobs(catalog.presets_blob.data, catalog.skills_blob.data)
    for copied, original in ((copy.presets, catalog.presets), (copy.skills, catalog.skills)):
        assert copied == {name: entry.model_copy(update={"path": ""}) for name, entry in original.items()}
    assert (copy.presets_blob, copy.skills_blob) == (catalog.presets_blob, catalog.skills_blob)
    assert Catalog.from_blobs(None, catalog.skills_blob.data).presets == {}


def test_the_next_call_sees_an_edit_or_removal_of_the_wanted_preset(project):
    for number in range(50):
        path = project.write(".squad/agents/anvil.md", f"{number:02}")
        assert project.load("anvil").preset("anvil").prompt == f"{number:02}"
    path.unlink()
    assert project.load("anvil").preset("anvil").source == "bundled"


def test_a_recheck_keeps_the_catalog_until_a_file_changes(project, monkeypatch):
    monkeypatch.setattr(loader, "RECHECK_SECONDS", -1)
    project.write(".squad/skills/tip.md", "Old")
    first = project.load()
    with ThreadPoolExecutor(4) as pool:
        assert all(catalog is first for catalog in pool.map(project.load, ["anvil"] * 20))
    project.write(".squad/skills/tip.md", "New")
    assert project.load().skill("tip").instructions == "New"


def test_a_warm_call_touches_as_many_files_with_500_presets_as_with_five(project, monkeypatch):
    monkeypatch.setattr(loader, "RECHECK_SECONDS", 3600)
    real_stat, counts = os.stat, []
    for total in (5, 500):
        for number in range(total):
            last = project.write(f".squad/agents/p{number}.md", "Prompt")
        while discovery.stamp(str(last)) != discovery.stamp(str(last)):
            pass
        project.load("p0")
        with monkeypatch.context() as patch:
            calls = []
            patch.setattr(os, "stat", lambda path, calls=calls: calls.append(path) or real_stat(path))
            assert len(project.load("p0").presets) == total + 5
        counts.append(len(calls))
    assert counts[0] == counts[1] > 0
