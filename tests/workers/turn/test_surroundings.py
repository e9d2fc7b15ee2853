"""What an agent is told of its project and its machine."""

import asyncio
import json
import re
import subprocess
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

from squad.testing import call
from squad_workers.agent.history import Compaction
from squad_workers.agent.prompt import SITUATION, SKILLS_CHARACTERS
from squad_workers.llm.wires.chat_format.messages import outgoing
from squad_workers.turn.briefing import Briefing
from squad_workers.turn.rules import RuleFiles


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_rule_files_are_given_once_each_with_their_imports(tmp_path):
    files = {
        ".git/HEAD": "",
        "AGENTS.md": "Same.\n",
        ".github/copilot-instructions.md": b"\xef\xbb\xbfSame.\r\n",
        "CLAUDE.md": "See @docs/a.md. Not `@docs/code.md`, me@docs/code.md or @types/node.\n```\n@docs/code.md\n```",
        "docs/a.md": "@b.md",
        "docs/b.md": "@../CLAUDE.md",
        "docs/code.md": "No.",
        "app/.clinerules/style.md": "Style.",
        "app/.clinerules/workflows/deploy.md": "No.",
    }
    write(tmp_path, files)
    names = [rule.name for rule in RuleFiles(tmp_path / "app").opening()]
    assert names == ["../AGENTS.md", "../CLAUDE.md", "../docs/a.md", "../docs/b.md", ".clinerules/style.md"]


@pytest.mark.parametrize("path", ["../out/a.md", "{tmp}/out/a.md", "link/a.md", ".git/config", "hidden/a.md", "~/a.md"])
def test_no_import_or_link_leads_out_of_the_project(tmp_path, path):
    project = tmp_path / "project"
    write(tmp_path, dict.fromkeys(["out/a.md", "project/.git/config", "project/hidden/a.md"], "SECRET"))
    write(project, {"CLAUDE.md": "@" + path.format(tmp=tmp_path)})
    for link, target in {"link": "out", ".clinerules": "out", "AGENTS.md": "out/a.md"}.items():
        (project / link).symlink_to(tmp_path / target)
    rules = RuleFiles(project, [project / "hidden"]).opening()
    assert "SECRET" not in str(rules)
    assert "AGENTS.md:1: This rule file is left out" in rules[0].problem


def test_a_file_in_another_encoding_is_reported_and_hides_no_other(tmp_path):
    write(tmp_path, {"AGENTS.md": "One.".encode("utf-16"), "CLAUDE.md": b"Two.\nCaf\xe9", ".clinerules": "Three."})
    wide, latin, good = RuleFiles(tmp_path).opening()
    assert wide.problem.startswith("AGENTS.md:1:") and latin.problem.startswith("CLAUDE.md:2:")
    assert latin.text.startswith("Two.") and good.text == "Three."


def test_a_sub_folders_rules_come_once_with_the_first_touch(hub, squad, model):
    write(hub.workspace, {"a/AGENTS.md": "RULE-A", "a/b/x.py": "x", "c/CLAUDE.md": "RULE-C", "top.py": "y"})
    read = call("read_file", path="a/b/x.py")
    model.script = [call("read_file", path="top.py"), [read, read], call("run_command", command="ls c"), "Done."]

    squad.start("Go", preset="anvil").wait(30)
    assert [re.findall("RULE-.", each) for each in model.requests[-1].results] == [[], ["RULE-A"], [], ["RULE-C"]]
    hub.squad(project_files=False).start("Go", preset="anvil").wait(30)
    assert "RULE-" not in str(model.requests[-1].messages)


def test_it_is_told_where_it_is_after_what_siblings_share(hub, squad, model):
    subprocess.run(["git", "init", "-q", "-b", "topic"], cwd=hub.workspace, check=True)
    write(hub.workspace, {"new.py": ""})
    model.script = ["Done.", "Again."]
    days = {str(date.today())}

    agent = squad.start("Go", preset="anvil")
    agent.wait(30)
    write(hub.workspace, {"later.py": ""})
    agent.message("More")
    agent.wait(30)

    first, second = model.requests
    shared, own = first.system.split(SITUATION)
    assert re.search(r"Date: \w+, (\S+)", own)[1] in days | {str(date.today())}
    assert all(word in own and word not in shared for word in ("System: ", "Sandbox: ", "topic", "?? new.py"))
    assert second.messages[: len(first.messages)] == first.messages
    system = outgoing(first.messages, SimpleNamespace(needs_cache_marks=True, is_gateway=False))[0]
    assert [(part["text"], "cache_control" in part) for part in system["content"]] == [
        (shared, True),
        (SITUATION + own, False),
    ]


def test_a_follow_up_on_a_later_day_is_told_the_date_once():
    messages = [{"role": "user", "content": "More"}]

    async def record_note(text):
        messages.append({"role": "user", "content": text})

    journal = SimpleNamespace(messages=messages, compaction=Compaction(), record_note=record_note)
    bench = SimpleNamespace(root=Path("/"))
    briefing = Briefing(journal, bench, f"Prompt{SITUATION}Date: Monday\nGit: clean")
    for day in ("Monday", "Tuesday", "Tuesday", "Wednesday"):
        asyncio.run(briefing.update(f"Date: {day}"))
    assert re.findall(r"Date: (\w+)", str(messages)) == ["Tuesday", "Wednesday"]


def test_a_skills_script_runs_from_the_folder_that_get_skill_names(hub, squad, model):
    skill = {"SKILL.md": "---\nname: ../My Stamp\n---\nRun it.", "scripts/go.sh": "#!/bin/sh\r\necho $((6 * 7))\r\n"}
    write(hub.workspace / ".squad/skills/stamp", skill)

    def script(request):
        if request.step == 1:
            file = json.loads(request.last)["folderForCommands"] + "/scripts/go.sh"
            return call("run_command", command=f"{file}; ls -l {file} | cut -c 1-10")
        return request.last if request.step else call("get_skill", name="../My Stamp")

    model.script = script
    assert squad.start("Go", preset="anvil").wait(30).text.split() == ["42", "-r-xr-xr-x"]


def test_each_of_hundreds_of_skills_can_be_found(hub, squad, model):
    names = [f"routine-of-the-team-{number:03}" for number in range(400)]
    write(
        hub.workspace / ".squad/skills",
        {f"{name}.md": f"---\ndescription: {'Long. ' * 20}\n---\nGo." for name in names},
    )

    def script(request):
        if request.step == 0:
            return call("list_skills", query="TEAM 399")
        offset = 0 if request.step == 1 else json.loads(request.last).get("nextOffset")
        return "Done." if offset is None else call("list_skills", query="routine", offset=offset)

    model.script = script
    squad.start("Go").wait(30)
    found, *pages = ([each["name"] for each in json.loads(page)["skills"]] for page in model.requests[-1].results)
    assert found == names[-1:]
    assert len(pages) > 1 and [name for page in pages for name in page] == names
    assert len(model.requests[0].system.split("# Skills")[1].split(SITUATION)[0]) < SKILLS_CHARACTERS + 200


def test_a_session_runs_on_the_first_listed_model_that_has_a_route(hub, model):
    write(hub.workspace, {".github/agents/a.agent.md": "---\nmodel: [Gemini 2.5 Pro, GPT-4.1]\n---\nHelp."})
    model.script = ["Done."]
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SQUAD_MODEL", raising=False)
        hub.squad(model=None).start("Go", preset="a").wait(30)
    assert model.requests[0].model == "gpt-4.1"
