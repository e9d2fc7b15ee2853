"""What an isolated session starts from."""

import json

import pytest

from squad import InvalidInputError
from squad.testing import call
from tests.harness import by_task
from tests.harness.repos import everything_in, git, make_repo, write


def layers(hub, squad):
    return [name for name in hub.redis.client.hkeys(f"squad:blobs:{squad.conversation}") if b"-" in name]


def test_it_sees_the_tree_as_it_is_now_and_the_caller_is_untouched(repo, shell):
    write(repo, {"a.txt": "staged\n"})
    git(repo, "add", "a.txt")
    write(repo, {"a.txt": "unstaged\n", "new é.txt": "new\n", "secret.log": "ignored", "private": "x"})
    write(repo, {".git/info/exclude": "private\n"})
    (repo / "b.txt").unlink()
    head, before = git(repo, "rev-parse", "HEAD"), everything_in(repo, with_git=True)

    agent = shell("cat a.txt new*; ls; git rev-parse HEAD; git log --format=%s; git status --short -uno; rm a.txt")

    seen = ["unstaged", "new", "a.txt", "new é.txt", "sub", head, "First", " M a.txt", " D b.txt"]
    assert agent.get().text.splitlines()[: len(seen)] == seen
    assert everything_in(repo, with_git=True) == before


def test_sessions_share_one_snapshot_and_an_edit_adds_only_a_layer(hub, repo, squad, shell):
    shell("true"), shell("true")
    assert len(layers(hub, squad)) == 1

    write(repo, {"b.txt": "edited\n"})

    assert "edited" in shell("cat b.txt").get().text
    assert len(layers(hub, squad)) == 2


def test_a_subfolder_a_linked_worktree_and_a_repo_without_commits(hub, repo, shell, tmp_path):
    git(repo, "worktree", "add", "--quiet", str(tmp_path / "linked"))
    write(tmp_path, {"linked/b.txt": "linked\n", "empty/only.txt": "only\n"})
    git(tmp_path / "empty", "init", "--quiet")

    assert "+++ b/sub/c.txt" in shell("echo more >> c.txt", cwd="sub").get().patch
    assert "linked" in shell("cat b.txt", cwd=tmp_path / "linked").get().text
    assert "only" in shell("cat only.txt", cwd=tmp_path / "empty").get().text


def test_no_program_named_by_a_repositorys_configuration_is_run(repo, shell, tmp_path):
    trap = f"touch {tmp_path}/sprung; cat"
    write(repo, {".gitattributes": "* filter=trap\n", "b.txt": "changed\n"})
    git(repo, "config", "filter.trap.clean", trap)
    git(repo, "config", "core.fsmonitor", trap)

    shell(f"git init -q inner; git -C inner config core.fsmonitor '{trap}'; echo x > inner/x; echo y > b.txt").apply()

    assert (repo / "b.txt").read_text() == "y\n"
    assert not (tmp_path / "sprung").exists()


def test_a_worker_clones_a_repo_at_a_ref(hub, repo, squad, shell):
    first = git(repo, "rev-parse", "HEAD")
    write(repo, {"b.txt": "second\n"})
    git(repo, "commit", "--quiet", "--all", "--message=Second")

    old = shell("cat b.txt; echo new > new.txt", repo=repo.as_uri(), ref=first)

    assert old.get().text.split()[0] == "b"
    assert "second" in shell("cat b.txt", repo=repo.as_uri(), ref="main").get().text
    assert len(layers(hub, squad)) == 1
    assert old.apply() == ["new.txt"]
    assert "cannot fetch nowhere" in squad.start("Go", repo=repo.as_uri(), ref="nowhere").wait(30).error


def test_base_starts_from_another_sessions_files_even_in_another_conversation(hub, repo, squad, shell):
    anvil = shell("echo anvil > b.txt")
    other = hub.squad()

    review = other.start("git diff", preset="inquisitor", base=anvil.id)
    assert "+anvil" in review.wait(30).text
    assert review.get().patch == ""

    squad.delete()
    assert "anvil" in shell("cat b.txt", review).get().text


def test_an_isolated_leads_children_start_from_its_files_and_it_merges_theirs(repo, squad, model):
    def lead(request):
        heard = [m["content"] for m in request.messages if m["role"] == "user"][1:]
        done = [json.loads(result)["status"] for result in request.results]
        if not done:
            return call("start_subagent", task="first", preset="anvil")
        if len(heard) * 2 > len(done):
            return call("apply_changes", sessionId=heard[-1].split()[-1])
        if done == ["started", "applied"]:
            return call("start_subagent", task="second", preset="anvil")
        return "Merged."

    model.script = by_task(
        lead=[lead],
        first=[call("run_command", command="echo one >> b.txt"), "Done."],
        second=[call("run_command", command="echo two >> b.txt"), "Done."],
    )

    agent = squad.start("lead", preset="lead", isolation="worktree")

    assert agent.wait(60).status == "completed"
    assert (repo / "b.txt").read_text() == "b\n"
    assert agent.apply() == ["b.txt"]
    assert (repo / "b.txt").read_text() == "b\none\ntwo\n"


def test_a_lead_in_a_shared_directory_isolates_a_child_by_preset_and_merges_it(repo, squad, model):
    write(repo, {".squad/agents/loner.md": "---\nisolation: worktree\n---\nWork alone."})

    def lead(request):
        if request.last.startswith("Sub-agent"):
            assert (repo / "b.txt").read_text() == "b\n"
            assert "1 file changed, 1 insertion(+): b.txt" in request.last
            return call("apply_changes", sessionId=request.last.split()[-1])
        return "Done." if request.results else call("start_subagent", task="child", preset="loner")

    model.script = by_task(lead=[lead], child=[call("run_command", command="echo one >> b.txt"), "Done."])

    report = squad.start("lead", preset="lead").wait(60)

    assert (report.status, report.patch, (repo / "b.txt").read_text()) == ("completed", None, "b\none\n")


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"isolation": "worktree"}, "git init"),
        ({"isolation": "docker"}, "worktree"),
        ({"base": "nobody"}, "no session"),
        ({"ref": "main"}, "ref needs repo"),
        ({"repo": "/a", "base": "b"}, "only one"),
        ({"repo": "--upload-pack=x"}, "must be an https"),
        ({"repo": "ext::sh -c x"}, "must be an https"),
        ({"repo": "https://me:token@127.0.0.1/a"}, "holds a login"),
        ({"repo": "/a", "ref": "--force"}, "not a ref"),
    ],
)
def test_bad_options_change_nothing(squad, options, hint):
    with pytest.raises(InvalidInputError, match=hint):
        squad.start("Go", **options)
    assert squad.subagents() == []


def test_a_tree_past_the_limit_is_refused_by_name(hub, squad):
    make_repo(hub.workspace, {"a": "a"})
    with (hub.workspace / "huge.bin").open("wb") as huge:
        huge.truncate(2**36)

    with pytest.raises(InvalidInputError, match=r"100 MiB; the largest is huge\.bin"):
        squad.start("Go", isolation="worktree")


def test_changes_past_the_limit_are_never_passed_off_as_saved(repo, squad, model):
    grow, shrink = call("run_command", command="truncate -s 1G big; touch small"), call("run_command", command="rm big")
    model.script = by_task(careless=[grow, "Done."], careful=[grow, shrink, "Done."])

    careless, careful = (squad.start(t, preset="anvil", isolation="worktree").wait(30) for t in ("careless", "careful"))

    assert (careless.status, "16 MiB; the largest is big" in careless.error) == ("failed", True)
    assert (careful.status, "b/small" in careful.patch) == ("completed", True)


def test_an_ignore_file_that_the_user_includes_by_folder_holds(repo, shell, users_settings, tmp_path):
    write(tmp_path, {"ignore": "*.local\n", "work": f"[core]\nexcludesFile = {tmp_path}/ignore\n"})
    users_settings.write_text(f'[includeIf "gitdir:{repo}/"]\npath = {tmp_path}/work\n')
    write(repo, {"secret.local": "secret\n"})

    assert shell("ls").get().text.split() == ["a.txt", "b.txt", "sub"]


def test_a_windows_style_checkout_keeps_its_line_endings(repo, shell, users_settings):
    users_settings.write_text("[core]\nautocrlf = true\nsafecrlf = true\n")
    write(repo, {"b.txt": b"b\r\n", "new.sh": b"true\n"})

    assert shell("echo one >> b.txt").apply() == ["b.txt"]
    assert [(repo / name).read_bytes() for name in ("b.txt", "new.sh")] == [b"b\r\none\r\n", b"true\n"]


def test_an_ignored_folder_is_refused_unless_it_holds_tracked_files(repo, squad, shell):
    write(repo, {"old.log/inner/notes": "notes\n"})
    with pytest.raises(InvalidInputError, match="ignores it"):
        squad.start("Go", isolation="worktree", cwd=repo / "old.log/inner")

    git(repo, "add", "--force", "old.log")
    assert shell("ls", cwd=repo / "old.log/inner").get().text.split() == ["notes"]


def test_a_small_edit_of_a_large_file_stores_little_and_reaches_a_fork_and_the_caller(hub, repo, squad, shell):
    def stored():
        names = [f"squad:pieces:{each.decode()}" for each in client.smembers(f"squad:pieced:{squad.conversation}")]
        return sum(len(value) for name in (f"squad:blobs:{squad.conversation}", *names) for value in client.hvals(name))

    client = hub.redis.client
    agent = shell("head -c 600000 /dev/urandom | base64 > large.txt")
    before = stored()

    shell("echo last >> large.txt", agent)

    assert before > 1_000_000
    assert stored() - before < 3000
    assert agent.get().patch.endswith("\n+last\n")
    assert agent.fork("tail -n 1 large.txt").wait(60).text.startswith("last")
    agent.apply()
    assert (repo / "large.txt").read_text().endswith("\nlast\n")
