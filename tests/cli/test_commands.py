"""Each command in a process of its own, with its output in a pipe."""

import json
import re
import subprocess
import sys

import pytest

from squad.core.limits import MIB
from squad.testing import Fault, Gate, Hang
from tests.harness import clean_environment, free_port, until

SQUAD = [sys.executable, "-m", "squad"]


def test_start_wait_and_message_from_separate_processes(hub, model):
    gate = Gate()
    model.script = [gate.then("First."), "Second."]

    started = hub.command("start", "-", "--label", "scout", "--instructions", "Be brief.", stdin="\ufeffLook é")
    (id,) = started.stdout.splitlines()
    early = hub.command("wait", id, "--timeout", "0")
    gate.open()
    first, second = hub.command("wait", id), hub.command("message", id, "More", "--wait", "--key", id)
    again = hub.command("message", id, "More", "--wait", "--key", id)

    assert [(run.returncode, run.stdout) for run in (early, first, second, again)] == [
        (124, ""),
        (0, "First.\n"),
        (0, "Second.\n"),
        (0, "Second.\n"),
    ]
    report = json.loads(hub.command("get", id, "--json").stdout)
    assert (report["task"], report["label"], report["preset"]) == ("Look é", "scout", "phantom")
    assert report["conversation"] in started.stderr
    assert "Be brief." in model.requests[0].system
    assert "[scout] was told: More\n" in hub.command("logs", id, "--follow").stdout
    assert hub.command("logs", id, "--transcript").stdout.endswith("--- user\nMore\n\n--- assistant\nSecond.\n")


def test_a_failed_run_exits_1_and_shows_its_retries(hub, model):
    faults = [Fault(402, "Out of credit"), Fault(429, retry_after=0)]
    model.script = lambda request: faults.pop()

    run = hub.command("run", "Go")

    assert (run.returncode, run.stdout) == (1, "")
    assert "[lead] notice: " in run.stderr
    assert re.search(r"failed: .*Out of credit", run.stderr.splitlines()[-1])


def test_a_conversation_is_cancelled_and_only_then_removed(hub, squad, model):
    model.script = [Hang()]
    first = squad.start("One")
    hub.command("start", "Two", SQUAD_CONVERSATION=squad.conversation)

    refused = hub.command("rm", first.id)
    cancelled = hub.command("cancel", squad.conversation, "--json")

    assert (refused.returncode, "2 unsettled" in refused.stderr) == (2, True)
    assert [report["status"] for report in json.loads(cancelled.stdout)] == ["cancelled"] * 2
    assert hub.command("rm", first.id).returncode == 0
    assert squad.subagents() == []


def test_a_queue_without_a_worker_is_pointed_out(hub, squad):
    id = squad.start("Go", queue="nobodys").id
    hint = "squad worker --queues nobodys"

    with subprocess.Popen([*SQUAD, "wait", id], env=hub.environment, stderr=subprocess.PIPE, text=True) as waiting:
        try:
            assert hint in hub.command("get", id).stdout
            assert hint in hub.command("ls").stdout
            assert hint in waiting.stderr.readline()
            hub.command("cancel", id)
            assert waiting.wait(30) == 1
        finally:
            waiting.kill()


def test_handoffs_are_printed_and_exported_exactly_and_replace_nothing(hub, squad):
    content = "é\r\n\x1b[31m no last newline"
    squad.save_handoff("a/b.md", content)
    squad.save_handoff("z.md", "new")
    out = hub.workspace / "out"
    out.mkdir()
    (out / "z.md").write_text("mine")

    printed = subprocess.check_output([*SQUAD, "handoffs", squad.conversation, "a/b.md"], env=hub.environment)
    refused = hub.command("handoffs", squad.conversation, "--export", out)

    assert printed == content.encode()
    assert (refused.returncode, [path.name for path in out.iterdir()]) == (2, ["z.md"])
    assert hub.command("handoffs", squad.conversation, "--export", out, "--force").returncode == 0
    assert (out / "a/b.md").read_bytes() == content.encode()


@pytest.mark.parametrize("paths", [["a", "a/b"], ["link/b"], [".git/config"]])
def test_an_export_that_cannot_be_done_safely_writes_nothing(hub, squad, tmp_path, paths):
    (hub.workspace / "link").symlink_to(tmp_path)
    for path in paths:
        squad.save_handoff(path, "x")

    assert hub.command("handoffs", squad.conversation, "--export", ".").returncode == 2
    assert not any((hub.workspace / path).exists() for path in paths)


def test_a_closed_pipe_is_quiet(hub, squad):
    squad.save_handoff("big", "line\n" * 200_000)
    command = [*SQUAD, "handoffs", squad.conversation, "big"]

    with subprocess.Popen(command, env=hub.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"line\n"
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 141)


def test_the_catalog_is_listed_and_checked(hub):
    assert hub.command("presets", "--check").returncode == 0
    broken = hub.workspace / ".squad/agents/broken.md"
    broken.parent.mkdir(parents=True)
    broken.write_text("---\nname: broken\nmaxIterations: many\n---\nHello.")

    check = hub.command("presets", "--check")

    assert (check.returncode, check.stdout.startswith(f"{broken}:3: error: ")) == (1, True)
    assert re.search(r"^lead +bundled +Coordinator", hub.command("presets").stdout, re.MULTILINE)
    assert len(json.loads(hub.command("skills", "--json").stdout)) == 7


def test_squad_worker_serves_its_queues(fleet):
    command = [*SQUAD, "worker", "--concurrency", "1", "--queues", "a,b"]
    with subprocess.Popen(command, env=fleet.environment) as worker:
        try:
            assert sorted(until(fleet.advertised, timeout=90)[0]["queues"]) == ["a", "b"]
        finally:
            worker.kill()


def test_ls_imports_nothing_slow(hub):
    imports = hub.command("ls", PYTHONPROFILEIMPORTTIME="1").stderr

    assert "squad.cli.tree" in imports
    assert not re.findall(r" (celery|kombu|litellm|aiohttp|rich\.console)$", imports, re.MULTILINE)


def test_without_a_key_run_names_the_variables_and_the_demo(hub, tmp_path):
    environment = clean_environment() | {"SQUAD_HOME": str(tmp_path / "home"), "CLINE_DATA_DIR": str(tmp_path)}

    run = subprocess.run([*SQUAD, "run", "Go"], env=environment, capture_output=True, text=True)

    assert (run.returncode, (tmp_path / "home").exists()) == (2, False)
    assert re.fullmatch(r"squad: .*ANTHROPIC_API_KEY.*squad demo.*\n", run.stderr)


@pytest.mark.parametrize(
    ("arguments", "given", "hint"),
    [
        (["run", "Go", "--preset", "nobody"], {}, "anvil, inquisitor"),
        (["run", " "], {}, "empty"),
        (["run", "Go", "--cwd", "missing"], {}, "no directory"),
        (["start", "-"], {"stdin": "é" * MIB}, "1 MiB"),
        (["start", "Go", "--label", "\x1b[2J\n"], {}, "one line"),
        (["start", "Go", "--timeout", "nan"], {}, "--timeout"),
        (["handoffs", "known", "../x"], {}, "not a handoff path"),
        (["ls"], {"SQUAD_MODE": "cloud"}, "SQUAD_MODE"),
        (["run", "Go"], {"SQUAD_REDIS_URL": "redis://127.0.0.1:{port}"}, "Cannot reach Redis"),
        (["wait", "nothing"], {}, "no session"),
        (["rm", "nothing"], {}, "no session or conversation"),
        (["run"], {}, "squad run --help"),
        (["ls", "--x\n\x1b[2J"], {}, "No such option"),
        (["rum"], {}, "No such command"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_and_changes_nothing(hub, arguments, given, hint):
    hub.squad(conversation="known").save_handoff("x", "x")
    sessions = hub.redis.client.zcard("squad:recent")

    run = hub.command(*arguments, **{name: value.format(port=free_port()) for name, value in given.items()})

    assert (run.returncode, run.stdout) == (2, "")
    assert re.fullmatch(r"squad: [^\n\x1b]+\n", run.stderr)
    assert hint in run.stderr
    assert hub.redis.client.zcard("squad:recent") == sessions
