"""No caller makes the server read or write its own files outside the workspace roots."""

import os

import pytest

from squad.sessions.roots import Roots
from squad.testing import call
from tests.harness.repos import everything_in, git, make_repo, write
from tests.servers.http.serving import refusal, serving

OUTSIDE = (403, "outside_roots")
WRITE = call("write_file", path="new.py", content="NEW = 1\n")


@pytest.fixture
def private(tmp_path):
    """A repository outside the roots, which no test may change."""
    private = make_repo(tmp_path / "private", {"secret.md": "hunter2"})
    before = everything_in(private)
    yield private
    assert everything_in(private) == before


def start(api, **options):
    return api.post("/sessions", json={"task": "Go", "queue": "unserved", **options})


def test_files_and_cwd_however_they_are_spelt(api, site, repo, private):
    (repo / "link").symlink_to(private)
    (repo / "loop").symlink_to("loop")
    beside = site.cwd.with_name(f"{site.cwd.name}-beside")
    write(beside, {"secret.md": "hunter2"})
    id = start(api).json()["id"]
    for folder in map(str, [private, os.path.relpath(private, site.cwd), repo / "link", beside, "~", "/missing"]):
        file = {"files": [f"{folder}/secret.md"]}
        replies = [
            start(api, cwd=folder),
            start(api, cwd=folder, isolation="worktree"),
            start(api, **file),
            api.post(f"/sessions/{id}/messages", json={"text": "Look", **file}),
            api.post(f"/sessions/{id}/fork", json={"text": "Look", **file}),
            api.post(f"/sessions/{id}/fork", json={"cwd": folder}),
            api.post(f"/sessions/{id}/apply", json={"cwd": folder}),
            api.post(f"/sessions/{id}/undo", json={"cwd": folder}),
        ]
        assert [*map(refusal, replies)] == [OUTSIDE] * len(replies), folder
        batch = api.post("/batches", json={"tasks": [{"task": "Go", **file}, {"task": "Go", "cwd": folder}]})
        assert batch.text.count("outside this server's workspace roots") == 2
    assert start(api, cwd=f"{repo}/loop/../link").is_client_error
    assert start(api, files=[f"{repo}/loop/../link/secret.md"]).is_client_error
    os.mkfifo(repo / "pipe")
    for odd in (repo / "pipe", repo, "a\0b"):
        assert refusal(start(api, files=[str(odd)])) == (400, "invalid_input")


def test_a_link_that_appears_after_the_check_is_not_followed(tmp_path, private, monkeypatch):
    (tmp_path / "link").symlink_to(private)
    monkeypatch.setattr("squad.sessions.roots._real", lambda path: path)
    with pytest.raises(OSError):
        Roots((tmp_path,)).open(tmp_path / "link/secret.md", tmp_path)


def test_a_repo_that_is_a_directory(api, repo, private):
    for url in (str(private), f"file://{private}", f"file://localhost{repo}/%2e%2e/%2e%2e/%2e%2e"):
        assert refusal(start(api, repo=url)) == OUTSIDE
    assert start(api, repo=str(repo)).is_success


@pytest.mark.parametrize("way", ["git file", "git link", "commondir", "alternates", "objects link", "log link"])
def test_a_repository_that_leads_to_another(api, repo, private, way):
    folder, theirs = repo / "inner", private / ".git"
    make_repo(folder, {"a": "a"})
    own = folder / ".git"
    if way.startswith("git"):
        own.rename(repo / "set-aside")
        own.symlink_to(theirs) if way == "git link" else own.write_text(f"gitdir: {theirs}\n")
    elif way == "commondir":
        write(own, {"commondir": f"{theirs}\n", "gitdir": f"{own}\n"})
    elif way == "alternates":
        write(own, {"objects/info/alternates": f"{theirs}/objects\n"})
    elif way == "log link":
        (own / "logs/refs/heads/new").symlink_to(private / "secret.md")
    else:
        free = next(each for each in theirs.glob("objects/??") if not (own / "objects" / each.name).exists())
        (own / "objects" / free.name).symlink_to(free)

    assert refusal(start(api, cwd=str(folder), isolation="worktree", compare="main")) == OUTSIDE
    assert refusal(api.post("/sessions/x/apply", json={"cwd": str(folder), "branch": "new"})) == OUTSIDE


def test_a_patch_is_not_written_through_a_link(api, model, repo, private):
    model.script = [call("write_file", path="docs/secret.md", content="Mine"), "Done."]
    id = api.run(preset="anvil", isolation="worktree", cwd=str(repo))["id"]
    (repo / "docs").symlink_to(private)
    for ignored in ("", "docs"):
        write(repo, {".git/info/exclude": ignored})
        assert refusal(api.post(f"/sessions/{id}/apply", json={"cwd": str(repo)})) == (409, "conflict")


def test_a_linked_worktree_or_hook_is_no_such_thing(api, repo, private):
    (private / ".git/hooks").mkdir(exist_ok=True)
    (private / ".git/hooks/pre-push").symlink_to(private / "secret.md")
    git(private, "worktree", "add", "--quiet", repo / "linked")
    assert start(api, cwd=str(repo / "linked"), isolation="worktree").is_success


def test_a_session_that_somebody_else_started_outside(api, hub, squad, model):
    model.script = [WRITE, "Done."]
    make_repo(hub.workspace, {"a": "a"})
    path = f"/sessions/{squad.start('Go', preset='anvil').wait(30).id}"
    replies = [
        api.get(f"{path}/diff"),
        api.get(f"{path}/changed-files"),
        api.post(f"{path}/undo"),
        api.post(f"{path}/fork"),
        api.post(f"{path}/fork", json={"isolation": "worktree"}),
    ]
    assert [*map(refusal, replies)] == [OUTSIDE] * len(replies)
    assert (hub.workspace / "new.py").exists()


def test_a_root_inside_a_repository_and_the_projects_own_files(hub, private):
    top, preset = hub.workspace, "---\ndescription: x\n{}---\nWork.\n"
    root = make_repo(top, {"root/a": "a", ".squad/agents/above.md": preset.format("")}) / "root"
    write(
        root, {".squad/agents/own.md": preset.format(""), ".squad/agents/away.md": preset.format(f"cwd: {private}\n")}
    )
    (root / ".squad/agents/linked.md").symlink_to(top / ".squad/agents/above.md")
    (root / ".squad/skills").symlink_to(private)
    assert "secret" in [skill.name for skill in hub.squad(cwd=root).skills()]

    with serving(hub, top, SQUAD_WORKSPACE_ROOTS=str(root)) as site, site.client() as api:
        assert api.read("/server")["cwd"] == str(root)
        entries = [*api.read("/presets"), *api.read("/skills")]
        assert {each["name"] for each in entries if each["source"] == "project"} == {"own", "away"}
        assert refusal(start(api, preset="away")) == refusal(start(api, isolation="worktree")) == OUTSIDE
        assert start(api, preset="own").is_success
        assert refusal(start(api, preset="own", client={"project_files": False})) == (404, "not_found")


def test_a_home_is_no_root(hub):
    with serving(hub, HOME=str(hub.workspace)) as site, site.client() as api:
        assert api.read("/server")["roots"] == []
        assert refusal(start(api)) == OUTSIDE
        assert start(api, repo="https://git.invalid/a.git").is_success
