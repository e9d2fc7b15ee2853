"""Earlier releases, run from this repository's history, meet this one."""

import json
import socket
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from squad.store.scripts import FORMAT
from squad.testing import Gate, call
from tests.harness import by_task, until
from tests.harness.repos import make_repo
from tests.release.test_stored_format import as_then

COMMITS = {1: "7bc97d0", 2: "5584b0a"}
REFUSAL = f"format {FORMAT}, which is newer than this release. Upgrade squad."


class Release:
    """The one that wrote this format."""

    def __init__(self, stored_format, fleet):
        folder, self.log = fleet.folder / "release", fleet.folder / "older.log"
        export = ["git", "archive", COMMITS[stored_format], "squad", "workers", "presets", "skills"]
        archive = subprocess.run(export, cwd=Path(__file__).parents[2], capture_output=True)
        if archive.returncode:
            pytest.skip("This copy does not have the release in its history.")
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        for name in ("presets", "skills"):
            (folder / name).rename(folder / "squad" / name)
        self._place = {"env": fleet.environment | {"PYTHONPATH": f"{folder}:{folder}/workers"}, "cwd": fleet.workspace}

    def python(self, *arguments):
        return subprocess.run([sys.executable, "-P", *arguments], capture_output=True, text=True, **self._place)

    def command(self, *arguments):
        return self.python("-m", "squad", *arguments)

    @contextmanager
    def worker(self):
        with self.log.open("w") as log:
            worker = subprocess.Popen([sys.executable, "-m", "squad_workers"], stdout=log, stderr=log, **self._place)
        try:
            yield worker
        finally:
            worker.kill()
            worker.wait()


def queues_of(fleet, worker):
    with celery_app("test", set_as_current=False) as app:
        app.conf.update(celery_settings(Address.parse(fleet.redis.url)))
        name = f"squad-{worker.pid}@{socket.gethostname()}"
        return (app.control.inspect([name]).active_queues() or {}).get(name)


@pytest.mark.parametrize("stored_format", COMMITS)
def test_its_work_goes_on_and_its_processes_are_shut_out(fleet, stored_format):
    older = Release(stored_format, fleet)
    log, client = older.log, fleet.redis.client
    fleet.model.script = ["Done."]
    with older.worker() as worker:
        queued = older.command("start", "Go", "--model", fleet.model.name, "--queue", "other").stdout.strip()
        until(lambda: " ready." in log.read_text(), timeout=90)
        squad = fleet.squad()
        assert (squad.subagent(queued).get().status, int(client.get("squad:format"))) == ("queued", stored_format)

        eaten = squad.start("Go")
        until(lambda: "raised unexpected" in log.read_text())
        fleet.worker(queues="default,other")
        until(lambda: queues_of(fleet, worker) == [])
        refusals = log.read_text().count("raised unexpected")
        agents = [squad.subagent(queued), eaten, *(squad.start("Go") for _ in range(8))]

        assert {agent.wait(30).text for agent in agents} == {"Done."}
        assert (len(fleet.model.requests), log.read_text().count("raised unexpected")) == (10, refusals)
        assert REFUSAL in log.read_text()
        assert REFUSAL in older.command("cancel", queued).stderr


def everything_stored(fleet):
    return {key: fleet.redis.client.dump(key) for key in fleet.redis.all_keys()}


def test_format_2_with_work_under_way_opens_whole_finishes_and_is_archived(fleet, tmp_path, monkeypatch):
    older, client, gate = Release(2, fleet), fleet.redis.client, Gate()
    source = "".join(f"def function_{number}(é): return {number**3}\n" for number in range(1000))
    repo = make_repo(fleet.workspace, {"a.txt": "before\n", "long.py": source})
    reads = [call("read_file", path="long.py", offset=number + 1) for number in range(40)]
    fleet.model.script = by_task(
        queued=["Done."],
        long=[*reads, gate.then(reads[0]), "Read."],
        editing=[
            call("run_command", command="cp long.py copy.py; echo one >> a.txt"),
            gate.then(call("run_command", command="echo two >> a.txt")),
            "Edited.",
        ],
        edited=[call("write_file", path="b.txt", content="whole\n"), "Wrote.", gate.then("Forked.")],
        asking=[call("ask_user", question="Which?"), lambda request: request.last],
        lead=[call("start_subagent", task="child"), "Waiting.", "Led."],
        child=[gate.then("Helped.")],
        racing=[call("write_file", path="c.txt", content="fixed\n"), gate.then("Fixed.")],
    )
    with older.worker():
        done = older.python(Path(__file__).with_name("older_work.py"), fleet.model.name)
    assert done.returncode == 0, done.stderr + older.log.read_text()
    then, asked_then = json.loads(done.stdout), len(fleet.model.requests)

    monkeypatch.setenv("SQUAD_ARCHIVE_URL", archive := (tmp_path / "archive").as_uri())
    squad = fleet.squad(conversation="work")
    agents = {id: squad.subagent(id) for id in then}
    for id, (report, transcript, events) in then.items():
        assert (as_then(agents[id].get(), report), agents[id].transcript()) == (report, transcript)
        assert as_then(list(agents[id].events(follow=False)), events) == events
    labelled = {report["label"]: agents[id] for id, (report, _, _) in then.items()}
    assert len(json.dumps(labelled["long"].transcript())) > 1_200_000
    assert client.get("squad:format") == b"2"

    gate.open()
    worker = fleet.worker(1, "default,backlog", SQUAD_ARCHIVE_URL=archive, SQUAD_ARCHIVE_AFTER_SECONDS="0.1")
    (ask,) = squad.asks()
    ask.answer("That one.")
    reports = {id: agent.wait(60) for id, agent in agents.items()}
    answers = {"long": "Read.", "editing": "Edited.", "asking": "That one.", "racing": "Fixed.", "fork": "Forked."}
    answers["lead"] = "Led."
    assert {label: reports[labelled[label].id].text for label in answers} == answers
    asked = [request.task.split()[1:] for request in fleet.model.requests if request.task.startswith("queued")]
    assert sorted(asked, key=lambda task: task[0]) == [[team, str(n)] for team in "abc" for n in range(5)]
    assert json.dumps(labelled["lead"].transcript()).count("Helped.") == 1
    resumed = Counter(request.task for request in fleet.model.requests[asked_then:])
    assert (resumed["long"], resumed["editing"], resumed["edited"]) == (2, 2, 1)

    def is_all_archived():
        sessions = client.zrange("squad:recent", 0, -1)
        return all(client.hexists(b"squad:session:" + id, "archived") for id in sessions)

    until(lambda: is_all_archived() and not client.keys("squad:blobs:*"))
    worker.kill()
    assert [key for kind in ("transcript", "patch", "events") for key in client.keys(f"squad:{kind}:*")] == []

    stored = everything_stored(fleet)
    assert REFUSAL in older.command("rm", "work").stderr
    with older.worker() as refused:
        assert (refused.wait(60), REFUSAL in older.log.read_text()) == (2, True)
    assert everything_stored(fleet) == stored

    steers = {steer.report.label: steer.report for steer in squad.steers(timeout=30)}
    assert steers.keys() == {"edited", *answers}
    assert steers["edited"].patch == then[labelled["edited"].id][0]["patch"]
    assert "+whole" in steers["edited"].patch
    for id, (_, transcript, _) in then.items():
        assert (agents[id].get(), agents[id].transcript()[: len(transcript)]) == (reports[id], transcript)
    applied = [labelled[label].apply() for label in ("editing", "fork", "racing")]
    assert applied == [["a.txt", "copy.py"], ["b.txt"], ["c.txt"]]
    assert [(repo / name).read_text() for name in ("a.txt", "copy.py")] == ["before\none\ntwo\n", source]
