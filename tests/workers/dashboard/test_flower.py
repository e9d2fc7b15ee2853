import asyncio
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from urllib.parse import quote

import psutil
import pytest

from squad import Squad
from squad.cli.commands.serve import DEFAULT_PORT
from squad.config.settings import Settings
from squad.local.redis_server import find_program
from squad.local.stack import LocalStack
from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from squad.store.store import Store
from squad.testing import Fault, Gate, Hang, ScriptedModel, call
from tests.harness import Fleet, RedisServer, by_task, clean_environment, free_port, is_alive, until
from tests.workers.dashboard.driving import name_of, revoke, task_of, tasks_of, watching

KEY, PASSWORD, PROMPT = "sk-the-providers-key", "the-redis-password", "the-private-prompt"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flower")
    with Fleet(folder, RedisServer(folder / "redis", password=PASSWORD), OPENAI_API_KEY=KEY) as fleet:
        fleet.worker(concurrency=2)
        yield fleet


@pytest.fixture(scope="module")
def flower(fleet, serve):
    """As someone with no settings gets it, in a project whose files must not run."""
    (fleet.workspace / "flowerconfig.py").write_text("raise SystemExit('This ran.')")
    environment = fleet.environment | {"FLOWER_BASIC_AUTH": "", "FLOWER_ADDRESS": "", "PYTHONPROFILEIMPORTTIME": "1"}
    return watching(serve(environment, "flower", "--port=0", folder=fleet.workspace))


def test_with_no_settings_it_is_on_loopback_behind_a_printed_password_and_loads_no_litellm(flower):
    listening = [c.laddr.ip for c in psutil.Process(flower.process.pid).net_connections() if c.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    for path, form in (("/tasks", None), ("/broker", None), ("/api/queues/length", None), ("/api/task/revoke/x", {})):
        assert [flower.fetch(path, form, login)[0] for login in ("", "squad:wrong")] == [401, 401]
    imports = flower.log.read_text()
    assert ("flower.app" in imports, "litellm" in imports) == (True, False)


def test_tasks_show_preset_label_session_and_outcome_and_nothing_shows_a_prompt_or_secret(fleet, flower):
    fleet.model.script = by_task(good=[f"About {PROMPT}."], bad=[Fault(400, f"{PROMPT} {KEY}")], slow=[Hang()])
    squad = fleet.squad()
    good = squad.start(f"good {PROMPT}", preset="oracle", label="<b>plan</b>", instructions=PROMPT)
    bad, slow = squad.start(f"bad {PROMPT}"), squad.start(f"slow {PROMPT}")
    tasks = [task_of(flower, *pair) for pair in ((good, "SUCCESS"), (bad, "FAILURE"), (slow, "STARTED"))]
    assert [(task["name"], task["result"]) for task in tasks] == [
        ("squad.oracle", "completed"),
        ("squad.phantom", "error"),
        ("squad.phantom", None),
    ]
    assert f'href="http://127.0.0.1:{DEFAULT_PORT}/sessions/{good.id}"' in flower.text(f"/task/{tasks[0]['uuid']}")
    assert tasks[0]["args"] == f"session={good.id} <b>plan</b>"
    assert KEY in fleet.model.requests[0].headers["Authorization"]

    worker = quote(tasks[0]["worker"])
    paths = ["/", "/workers?json=1", f"/worker/{worker}", "/tasks", "/broker", "/metrics", "/api/tasks"]
    paths += ["/api/workers", "/api/task/types", "/api/queues/length"]
    paths += [f"{page}/{task['uuid']}" for task in tasks for page in ("/task", "/api/task/info")]
    # Flower asks the worker anew for each visit, and goes on without an answer that is late.
    until(lambda: all(part in flower.text(f"/worker/{worker}") for part in ("broker_read_url", slow.id)))
    shown = {path: flower.text(path) for path in paths}
    table = {"draw": 1, "start": 0, "length": 99, "search[value]": "", "order[0][column]": 0, "order[0][dir]": "asc"}
    shown["table"] = flower.text("/tasks/datatable", table | {"columns[0][data]": "name"})
    shown["log"] = flower.log.read_text()
    assert good.id in shown["table"]
    for place in (f"/worker/{worker}", "/api/workers"):
        assert all(part in shown[place] for part in ("broker_read_url", "broker_transport_options", slow.id))
    assert [(place, s) for place, text in shown.items() for s in (KEY, PASSWORD, PROMPT) if s in text] == []
    assert "<b>plan" not in shown[f"/task/{tasks[0]['uuid']}"]
    assert 'le="1800.0"' in shown["/metrics"]
    slow.cancel()
    assert task_of(flower, slow, "REVOKED")["result"] == "cancelled"


def test_a_turn_that_fails_while_its_subagent_runs_shows_as_failed(fleet, flower):
    gate = Gate()
    delegate = call("start_subagent", task="child", preset="phantom")
    fleet.model.script = by_task(parent=[delegate, gate.then(Fault(400))], child=[Hang()])
    parent = fleet.squad().start("parent", preset="lead")
    until(lambda: any(request.task == "child" for request in fleet.model.requests))
    gate.open()
    assert task_of(flower, parent, "FAILURE")["result"] == "error"


def is_sleeping(process):
    with suppress(psutil.Error):
        return process.name() == "sleep"


def test_terminate_cancels_the_session_and_kills_its_command(fleet, flower):
    fleet.model.script = [call("run_command", command="sleep 600 & wait")]
    subagent = fleet.squad().start("Go", preset="anvil")
    below = psutil.Process(fleet.workers[0].pid).children
    [pid] = until(lambda: [p.pid for p in below(recursive=True) if is_sleeping(p)])
    task = task_of(flower, subagent, "STARTED")
    assert 'id="task-terminate"' in flower.text(f"/task/{task['uuid']}")
    assert is_alive(pid)
    revoke(flower, task, terminate=True)
    assert (subagent.wait(30).status, is_alive(pid)) == ("cancelled", False)
    task_of(flower, subagent, "REVOKED")


def test_the_broker_page_counts_both_lanes_and_revoke_cancels_with_no_worker_at_all(fleet, flower):
    squad = fleet.squad()
    new, revoked, resumed = (squad.start("Go", queue="unserved", preset="anvil") for _ in range(3))
    resumed.cancel()
    resumed.message("Again")
    assert flower.json("/api/queues/length")["active_queues"] == [
        {"name": "default", "messages": 0},
        {"name": "unserved", "messages": 3},
    ]
    assert re.search(r"unserved 3 ", " ".join(re.sub("<.*?>", " ", flower.text("/broker")).split()))
    task = task_of(flower, revoked, "PENDING")
    assert task["name"] == "squad.anvil"
    assert 'id="task-revoke"' in flower.text(f"/task/{task['uuid']}")
    assert flower.fetch(f"/api/task/revoke/{task['uuid']}", {}, "squad:wrong")[0] == 401
    assert revoked.get().status == "queued"
    revoke(flower, task)
    assert [subagent.get().status for subagent in (new, revoked, resumed)] == ["queued", "cancelled", "queued"]


def test_a_worker_that_is_slow_to_answer_is_not_said_to_have_refused(fleet, flower):
    worker = fleet.worker(queues="slow")
    name = name_of(flower, worker)
    with ThreadPoolExecutor() as threads:
        worker.signal(signal.SIGSTOP)
        adding = threads.submit(flower.fetch, f"/api/worker/queue/add-consumer/{quote(name)}", {"queue": "added"})
        wait([adding], timeout=2)  # Celery alone gives up after one second.
        worker.signal(signal.SIGCONT)
        assert adding.result()[0] == 200
    worker.signal(signal.SIGTERM)
    worker.wait()


def test_a_task_that_runs_another_turn_shows_as_that_one_and_each_revoke_hits_its_own(fleet, flower, request):
    fleet.model.script = by_task(quick=["Done."], slow=[Hang()])
    squad = fleet.squad()
    dropped, passed, last = (squad.start("slow", queue="shared") for _ in range(3))
    quick, slow = (squad.start(task, queue="shared", priority="high", preset="oracle") for task in ("quick", "slow"))
    sent = [
        until(lambda each=each: [task for task in tasks_of(flower, each) if task["sent"]])[0]
        for each in (dropped, passed, slow)
    ]
    revoke(flower, sent[0])
    worker = fleet.worker(concurrency=1, queues="shared")
    until(lambda: slow.get().status == "running")

    running = task_of(flower, slow, "STARTED")
    assert (running["uuid"], running["name"]) == (f"{sent[1]['uuid']}-{slow.id}", "squad.oracle")
    assert flower.json(f"/api/task/info/{sent[2]['uuid']}")["uuid"] == running["uuid"]
    assert task_of(flower, quick, "SUCCESS")["result"] == "completed"
    shown = [["REVOKED"], ["PENDING"], ["PENDING"], ["SUCCESS"], ["STARTED"]]
    everyone = (dropped, passed, last, quick, slow)
    until(lambda: [[task["state"] for task in tasks_of(flower, each)] for each in everyone] == shown)
    revoke(flower, sent[1], terminate=True)
    assert (passed.get().status, slow.get().status) == ("cancelled", "running")

    celery = celery_app("operator", set_as_current=False)
    celery.conf.update(celery_settings(Address.parse(fleet.redis.url)))
    request.addfinalizer(celery.close)
    celery.control.revoke(sent[1]["uuid"], terminate=True)
    assert slow.wait(30).status == "cancelled"
    revoke(flower, task_of(flower, last, "STARTED"), terminate=True)
    assert last.wait(30).status == "cancelled"
    worker.signal(signal.SIGTERM)
    worker.wait()


def test_each_turn_of_a_reordered_backlog_ends_with_one_row_and_its_own_outcome(fleet, flower):
    fleet.model.script = by_task(low=["Done."], normal=["Done."], high=[Fault(400)])
    squad = fleet.squad()
    started = {squad.start(each, priority=each).id: each for each in ("low", "normal", "high") * 15}

    def shown():
        tasks = [task for task in flower.json("/api/tasks").values() if task["session"] in started]
        return sorted((task["session"], task["result"] or "") for task in tasks)

    outcomes = sorted((id, "error" if task == "high" else "completed") for id, task in started.items())
    until(lambda: shown() == outcomes)


def test_a_turn_whose_end_the_heartbeat_learns_first_shows_how_it_ended(fleet, flower):
    fleet.model.script = by_task(hanging=[Hang()], next=["Done."])
    worker, squad = fleet.worker(concurrency=1, queues="raced"), fleet.squad()
    raced = squad.start("hanging", queue="raced")
    fleet.model.wait_for(lambda request: request.task == "hanging")

    async def fail_as_its_worker():
        store = Store(Address.parse(fleet.redis.url), patience=5)
        token = fleet.redis.client.hget(f"squad:session:{raced.id}", "owner")
        await store.turns.release({"session": raced.id, "token": token.decode()}, {"reason": "error", "error": "No."})
        await store.close()

    asyncio.run(fail_as_its_worker())

    squad.start("next", queue="raced").wait(30)
    assert [(task["state"], task["result"]) for task in tasks_of(flower, raced)] == [("FAILURE", "error")]
    assert re.search(rf"Turn left .* session={raced.id} status=failed", worker.log.read_text())
    worker.signal(signal.SIGTERM)
    worker.wait()


def test_revoking_an_earlier_turns_task_leaves_a_later_turn_alone(fleet, flower, request):
    slots, later = Gate(), Gate()
    fleet.model.script = by_task(busy=[slots.then("Done.")], finished=["One.", later.then("Two.")], stale=["Two."])
    squad = fleet.squad()
    finished = squad.start("finished")
    old = task_of(flower, finished, "SUCCESS")
    finished.message("Again")
    task_of(flower, finished, "STARTED", turn=2)
    assert "already ended" in revoke(flower, old, terminate=True)

    # Both slots are taken, so this one's first wake-up stays queued while its second turn begins.
    task_of(flower, squad.start("busy"), "STARTED")
    stale = squad.start("stale")
    [leftover] = until(lambda: [task for task in tasks_of(flower, stale) if task["sent"]])
    stale.cancel()
    fleet.model.script = by_task(stale=[later.then("Two.")], last=["Done."])
    stale.message("Again")
    assert "already ended" in revoke(flower, leftover)
    celery = celery_app("operator", set_as_current=False)
    celery.conf.update(celery_settings(Address.parse(fleet.redis.url)))
    request.addfinalizer(celery.close)
    celery.control.revoke(leftover["uuid"])
    until(lambda: leftover["uuid"] in fleet.logs())
    slots.open()
    task_of(flower, stale, "STARTED", turn=2)
    # A third slot reaches the leftover while the second turn runs. A new worker has not heard of the revoke.
    extra = fleet.worker(concurrency=1, queues="spare")
    name = until(lambda: [n for n in flower.json("/api/workers?refresh=1") if f"-{extra.pid}@" in n])[0]
    celery.control.revoke(leftover["uuid"])
    until(lambda: leftover["uuid"] in extra.log.read_text())
    flower.json(f"/api/worker/queue/add-consumer/{quote(name)}", {"queue": "default"})
    until(lambda: "Discarding revoked task" in extra.log.read_text())
    last = squad.start("last")
    assert task_of(flower, last, "SUCCESS")["result"] == "completed"
    assert sorted(task["state"] for task in tasks_of(flower, stale)) == ["STARTED", "SUCCESS"]
    later.open()
    assert [subagent.wait(30).status for subagent in (finished, stale)] == ["completed", "completed"]
    extra.signal(signal.SIGTERM)
    extra.wait()


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["--address=0.0.0.0"], {"FLOWER_BASIC_AUTH": "", "FLOWER_AUTH": " "}, "without auth"),
        ([], {"FLOWER_ADDRESS": "::", "FLOWER_UNAUTHENTICATED_API": "true"}, "without auth"),
        (["--address=0.0.0.0"], {"FLOWER_BASIC_AUTH": "a:b,admin:"}, "empty user or password"),
        ([], {"FLOWER_MAX_TASKS": "many"}, "FLOWER_* setting"),
        ([], {"SQUAD_PAGE_URL": "javascript:alert(1)"}, "SQUAD_PAGE_URL is not valid"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused(fleet, arguments, settings, cause):
    # Were a refusal missing, this Redis URL would still stop it before it listens anywhere.
    refused = fleet.command("flower", *arguments, SQUAD_REDIS_URL="not a URL", **settings)
    [line] = refused.stderr.splitlines()
    assert (refused.returncode, cause in line) == (2, True), line


def test_local_mode_with_flowers_own_settings(serve, tmp_path, monkeypatch, request):
    home = {"SQUAD_HOME": str(tmp_path / "Application Support")}
    with ScriptedModel([Hang()]) as model:
        for name, value in (home | model.environment).items():
            monkeypatch.setenv(name, value)
        stack = LocalStack(Settings.load())
        request.addfinalizer(stack.stop_redis)
        request.addfinalizer(stack.stop_workers)
        own = {"FLOWER_BASIC_AUTH": "me:mine", "FLOWER_PORT": "0", "FLOWER_URL_PREFIX": "watch"}
        flower = serve(clean_environment() | home | own, "flower")
        assert (flower.url.endswith("/watch"), flower.login) == (True, "me:mine")
        with Squad(cwd=tmp_path, model=model.name) as squad:
            subagent = squad.start("Go")
            task = task_of(flower, subagent, "STARTED")
            [queue] = flower.json("/api/queues/length")["active_queues"]
            assert queue["name"].startswith("local")
            revoke(flower, task, terminate=True)
            assert subagent.wait(30).status == "cancelled"
    flower.process.send_signal(signal.SIGTERM)
    assert flower.process.wait(10) == 0


def test_behind_sentinels_no_page_shows_either_password(serve, tmp_path, request):
    primary, port, settings = RedisServer(tmp_path / "redis", password=PASSWORD), free_port(), tmp_path / "s.conf"
    settings.write_text(
        f"bind 127.0.0.1\nport {port}\ndir {tmp_path}\nlogfile s.log\nrequirepass {PASSWORD}-of-sentinel\n"
        f"sentinel monitor main 127.0.0.1 {primary.port} 1\nsentinel auth-pass main {PASSWORD}\n"
    )
    sentinel = subprocess.Popen([find_program(), settings, "--sentinel"])
    request.addfinalizer(lambda: (sentinel.kill(), sentinel.wait()))
    hosts = f"127.0.0.1:{port},127.0.0.1:{port}"
    url = f"sentinel://:{PASSWORD}@{hosts}/0?master=main&sentinel_password={PASSWORD}-of-sentinel"
    with Fleet(tmp_path, primary, SQUAD_REDIS_URL=url) as fleet:
        fleet.worker()
        flower = watching(serve(fleet.environment, "flower", "--port=0"))
        [worker] = flower.json("/workers?json=1")["data"]
        paths = ["/", "/broker", f"/worker/{quote(worker['hostname'])}", "/api/workers"]
        shown = {path: flower.text(path) for path in paths} | {"log": flower.log.read_text()}
        flower.kill()
    assert "sentinel_kwargs" in shown["/api/workers"]
    assert [leak for text in shown.values() for leak in re.findall(f".{{0,80}}{PASSWORD}", text)] == []
