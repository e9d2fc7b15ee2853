"""Flower as an operator uses it: in a browser, while workers, Redis and Flower itself come and go."""

import json
import os
import re
import signal
from urllib.parse import quote
from uuid import UUID

import pytest
from playwright.sync_api import expect

from squad.testing import Gate, Hang, call
from tests.harness import Fleet, by_task, until
from tests.harness.browser import chromium
from tests.workers.dashboard.driving import name_of, revoke, task_of, tasks_of, watching

LABEL = """<img src=x onerror=alert(1)> it's "é" preset=x"""
PAGE = "https://agents.example/squad"
SETTINGS = {"FLOWER_BASIC_AUTH": "me:mine", "FLOWER_PORT": "0", "FLOWER_URL_PREFIX": "watch", "SQUAD_PAGE_URL": PAGE}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("operator"), SQUAD_LEASE_SECONDS="5") as fleet:
        fleet.worker()
        yield fleet


@pytest.fixture(scope="module")
def flower(fleet, serve):
    return watching(serve(fleet.environment | SETTINGS, "flower"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(http_credentials={"username": "me", "password": "mine"}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        # Its timers are how it refreshes, so the tests run them faster.
        page.add_init_script(
            "const wait = setTimeout; setTimeout = (run, ms, ...rest) => wait(run, ms == 2000 ? 300 : ms, ...rest)"
        )
        yield page
        assert faults == []


def row_of(page, subagent):
    return page.locator("#tasks-table tbody tr", has_text=subagent.id)


def visit_task(link):
    """A task's buttons are drawn before the script that makes them work has loaded."""
    with link.page.expect_event("load"):
        link.click()


def listed(flower, name):
    [worker] = [worker for worker in flower.json("/workers?json=1")["data"] if worker["hostname"] == name]
    return worker["status"], worker["active"]


def heartbeats(flower):
    """How many of Celery's it has heard."""
    until(lambda: flower.fetch("/workers?json=1")[0] == 200)
    return sum(worker.get("worker-heartbeat", 0) for worker in flower.json("/workers?json=1")["data"])


def doctor(fleet, check):
    findings = json.loads(fleet.command("doctor", "--json").stdout)["findings"]
    return [finding["text"] for finding in findings if finding["check"] == check]


def test_rows_appear_by_themselves_name_their_lead_and_lead_to_terminate_and_revoke(fleet, flower, page):
    page.goto(f"{flower.url}/tasks")
    delegate = call("start_subagent", task="child", preset="phantom", label="the child")
    fleet.model.script = by_task(parent=[delegate, "Waiting.", "Done."], child=[Hang()])
    squad = fleet.squad()
    lead, queued = squad.start("parent", preset="lead", label=LABEL), squad.start("Go", queue="unserved")

    child = page.locator("#tasks-table tbody tr", has_text="the child").filter(has_text="STARTED")
    expect(child.get_by_role("link", name=LABEL)).to_have_attribute("href", f"{PAGE}/sessions/{lead.id}")
    waiting = row_of(page, lead).filter(has_text=re.compile("WAITING"))
    expect(waiting.locator("td").first).to_have_text(LABEL)
    expect(waiting.get_by_role("link", name=lead.id)).to_have_attribute("href", f"{PAGE}/sessions/{lead.id}")

    page.get_by_role("button", name="Queued").click()
    expect(page.locator("#tasks-table .badge")).to_have_text(["PENDING"])
    expect(page.locator(".task-state-filter.active")).to_have_text("Queued")
    visit_task(row_of(page, queued).get_by_role("link", name="PENDING"))
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#task-page .badge")).to_have_text("REVOKED")
    assert queued.get().status == "cancelled"

    page.get_by_role("link", name="Tasks").click()
    # Until the page has restored its last filter, the buttons do nothing.
    expect(page.locator(".task-state-filter.active")).to_have_text("Queued")
    page.get_by_role("button", name="Started").click()
    expect(page.locator("#tasks-table .badge")).to_have_text(["STARTED"])
    visit_task(child.get_by_role("link", name="the child"))
    expect(page.locator("#task-lead")).to_have_text(LABEL)
    session = page.locator("#task-session").inner_text()
    page.get_by_role("button", name="Terminate").click()
    expect(page.locator("#task-page .badge")).to_have_text("REVOKED")
    assert lead.wait(30).status == "completed"
    assert fleet.redis.client.hget(f"squad:session:{session}", "status") == b"cancelled"


def test_shut_down_drains_and_the_turn_goes_on_elsewhere(fleet, flower, page):
    gate = Gate()
    fleet.model.script = [gate.then(call("list_handoffs")), Hang()]
    worker = fleet.worker(queues="moving", SQUAD_DRAIN_SECONDS="100")
    subagent, name = fleet.squad().start("Go", queue="moving"), name_of(flower, worker)
    first = task_of(flower, subagent, "STARTED")
    until(lambda: any(request.task == "Go" for request in fleet.model.requests))
    page.goto(f"{flower.url}/worker/{quote(name)}")
    page.get_by_role("button", name="Actions").click()
    page.get_by_role("button", name="Shut Down").click()
    expect(page.locator("#worker-status")).to_have_text("Draining")
    expect(page.locator("#worker-shutdown")).to_have_count(0)
    page.goto(flower.url + "/")
    cells = page.locator("#workers-table tbody tr", has=page.get_by_title(name)).locator("td")
    expect(cells.nth(1)).to_have_text("Draining")
    expect(cells.nth(2)).to_have_text("1")
    assert next(text for text in doctor(fleet, "workers") if f"-{worker.pid}-" in text).endswith("draining.")

    gate.open()
    assert worker.wait() == 0
    expect(cells.nth(1)).to_have_text("Offline")
    expect(cells.nth(2)).to_have_text("0")
    assert flower.fetch(f"/api/worker/shutdown/{quote(name)}", {}) == (404, f"No worker named {name!r} is online.")

    # Its queue is now unserved, until the other worker is told to take it.
    other = name_of(flower, fleet.workers[0])
    assert "No worker serves it" in next(text for text in doctor(fleet, "queues") if text.startswith("moving"))
    page.goto(f"{flower.url}/worker/{quote(other)}#tab-queues")
    page.get_by_label("New consumer").fill("no such:queue")
    page.get_by_role("button", name="Add").click()
    expect(page.locator(".toast")).to_contain_text("is not a queue name")
    page.get_by_label("New consumer").fill("moving")
    page.get_by_role("button", name="Add").click()
    second = task_of(flower, subagent, "STARTED")
    left = flower.json(f"/api/task/info/{first['uuid']}")
    assert (second["worker"], left["state"], left["result"]) == (other, "SUCCESS", "queued")
    until(lambda: fleet.advertised()[0]["queues"] == ["default", "moving"])
    assert "No worker" not in next(text for text in doctor(fleet, "queues") if text.startswith("moving"))
    page.locator("#worker-cancel-consumer-moving").click()
    expect(page.locator("#worker-queues tr")).to_have_count(1)
    until(lambda: fleet.advertised()[0]["queues"] == ["default"])

    page.goto(f"{flower.url}/task/{first['uuid']}")
    visit_task(page.locator("#task-successor"))
    page.get_by_role("button", name="Terminate").click()
    assert subagent.wait(30).status == "cancelled"


@pytest.mark.parametrize(
    ("how", "shown"), [(signal.SIGKILL, ("RETRY", "worker lost")), (signal.SIGQUIT, ("SUCCESS", "queued"))]
)
def test_a_lost_workers_task_is_neither_running_nor_revoked(fleet, flower, how, shown):
    fleet.model.script = [Hang()]
    worker = fleet.worker(queues=how.name, SQUAD_DRAIN_SECONDS="0.1")
    subagent, name = fleet.squad().start("Go", queue=how.name), name_of(flower, worker)
    first = task_of(flower, subagent, "STARTED")
    until(lambda: subagent.get().status == "running")
    assert listed(flower, name) == (True, 1)
    assert flower.fetch(f"/api/task/revoke/{first['uuid']}", {})[0] == 409
    os.kill(worker.pid, how)
    until(lambda: listed(flower, name) == (False, 0))
    task_of(flower, subagent, "PENDING")
    left = task_of(flower, subagent, shown[0])
    assert (left["uuid"], left["result"]) == (first["uuid"], shown[1])
    assert f'currently_executing_tasks{{worker="{name}"}} 0.0' in flower.text("/metrics")
    revoke(flower, first, terminate=True)
    assert subagent.wait(30).status == "cancelled"


def test_a_new_flower_shows_and_stops_what_began_before_it(fleet, serve):
    delegate = call("start_subagent", task="child", preset="phantom")
    fleet.model.script = by_task(parent=[delegate, "Waiting."], child=[Hang()], slow=[Hang()], old=[Hang()])
    squad = fleet.squad()
    running, old, waiting = squad.start("slow", label="it's"), squad.start("old"), squad.start("parent", preset="lead")
    queued = squad.start("Go", queue="unserved")
    everyone = (running, old, waiting, queued)
    until(lambda: [each.get().status for each in everyone] == ["running", "running", "waiting", "queued"])

    flower = serve(fleet.environment | SETTINGS, "flower")
    tasks = [task for each in everyone for task in tasks_of(flower, each)]
    assert [task["state"] for task in tasks] == ["STARTED", "STARTED", "WAITING", "PENDING"]
    assert (tasks[0]["label"], UUID(tasks[0]["uuid"]).version) == ("it's", 4)
    assert listed(flower, tasks[0]["worker"]) == (True, 3)
    for task in tasks:
        revoke(flower, task, terminate=True)
    assert [each.wait(30).status for each in everyone] == ["cancelled"] * 4
    assert [task["state"] for each in everyone for task in tasks_of(flower, each)] == ["REVOKED"] * 4
    flower.kill()


def test_controls_that_cannot_work_are_gone_from_the_page_and_the_api(fleet, flower, page):
    fleet.model.script = ["Done."]
    fleet.squad().start("Go").wait(30)  # The Tasks tab is empty until the worker has had one.
    name = quote(name_of(flower, fleet.workers[0]))
    page.goto(f"{flower.url}/worker/{name}")
    controls = page.locator("main button, main input").evaluate_all("all => all.map(each => each.id)")
    queues = ["worker-cancel-consumer-default", "add-consumer-name", "worker-add-consumer"]
    assert controls == ["worker-group", "worker-shutdown", *queues]
    tabs = page.get_by_role("tab")
    expect(tabs).to_have_text(["Pool", "Broker", "Queues", "Tasks", "Config", "System", "Other"])
    for tab in tabs.all():
        tab.click()
        expect(page.locator(tab.get_attribute("href")).locator("td").first).to_be_visible()

    paths = [f"worker/pool/{verb}/{name}" for verb in ("restart", "grow", "shrink", "autoscale")]
    paths += [f"task/{verb}/squad.turn" for verb in ("rate-limit", "timeout", "apply", "async-apply", "send-task")]
    replies = [flower.fetch(f"/api/{path}", {}) for path in [*paths, "task/abort/x"]]
    replies.append(flower.fetch("/api/task/result/x"))
    assert {(status, text.partition(".")[0]) for status, text in replies} == {(410, "This does not apply to squad")}


def test_every_page_says_when_redis_or_flower_is_out_of_reach(fleet, flower, page):
    squad = fleet.squad()
    queued = squad.start("Go", queue="backlog")
    task = task_of(flower, queued, "PENDING")
    page.goto(f"{flower.url}/broker")
    depth = page.locator("#queue-table tr", has_text="backlog").locator("td").nth(1)
    expect(depth).to_have_text("1")

    fleet.redis.kill()
    expect(page.get_by_role("alert")).to_contain_text("Cannot reach Redis")
    worker = quote(flower.text("/workers").partition('<tr id="')[2].partition('"')[0], safe="%")
    for path in ("/tasks", f"/task/{task['uuid']}", f"/worker/{worker}", "/"):
        assert "Cannot reach Redis" in flower.text(path)
    status, text = flower.fetch(f"/api/task/revoke/{task['uuid']}", {})
    assert (status, "Cannot reach Redis" in text) == (503, True)
    assert [path for path in ("/nowhere", "/tasks") if "Redis" in flower.fetch(path, login="")[1]] == []

    fleet.redis.start()
    before = heartbeats(flower)
    squad.start("Go", queue="backlog")
    expect(depth).to_have_text("2")
    expect(page.get_by_role("alert", include_hidden=True)).to_have_text("")
    until(lambda: heartbeats(flower) > before)
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("Flower does not answer")
    squad.cancel()
