"""All that the client can do, over HTTP."""

import base64
import inspect
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from squad import AsyncReports, AsyncSquad, AsyncSteer, AsyncSubagent
from squad.core.options import StartOptions
from squad.core.queries import SessionFilters
from squad.servers.http import bodies
from squad.servers.http.routes.sessions import list_sessions
from squad.testing import Gate, Hang, call
from tests.harness import by_task, until
from tests.harness.media import picture
from tests.harness.repos import git
from tests.servers.http.serving import operations, refusal, sent

ROUTES = {
    AsyncSquad: {
        **dict.fromkeys(["sessions", "recent", "subagents"], "list_sessions"),
        **dict.fromkeys(["subagent", "conversation_of"], "get_session"),
        **dict.fromkeys(["cwd", "is_local"], "server"),
        **dict.fromkeys(["start", "conversation", "join"], "start"),
        **{name: name for name in ["approve", "deny", "answer", "usage", "workers", "diagnostics"]},
        **{name: name for name in ["save_handoff", "read_handoff"]},
        **{name: f"list_{name}" for name in ["asks", "steers", "handoffs", "presets", "skills"]},
        **{name: f"get_{name}" for name in ["preset", "skill"]},
        **{name: f"{name}_conversation" for name in ["cancel", "delete"]},
        "map": "run_batch",
        "tools": None,  # They are at /mcp.
        "close": None,  # A request holds nothing open.
    },
    AsyncSubagent: {
        **dict.fromkeys(["get", "wait"], "get_session"),
        **{name: name for name in ["message", "fork", "cancel", "events", "transcript"]},
        **{name: name for name in ["apply", "diff", "changed_files", "undo"]},
    },
    AsyncSteer: {"ack": "acknowledge"},
    AsyncReports: {"cancel": "cancel_conversation", "asend": "run_batch", "athrow": "run_batch", "aclose": "run_batch"},
}
WRITE = call("write_file", path="new.py", content="NEW = 1\n")


def upload(name, data):
    return {"name": name, "data": base64.b64encode(data).decode()}


def test_every_method_of_the_client_has_a_route(site):
    for kind, routes in ROUTES.items():
        assert {name for name in vars(kind) if not name.startswith("_")} == routes.keys()
        assert set(routes.values()) - {None} <= operations(site).keys()


def test_every_argument_has_a_field():
    def arguments(function):
        names = inspect.signature(function).parameters.keys() - {"self", "key", "id"}
        many = {"options": StartOptions.__annotations__, "filters": SessionFilters.__annotations__}
        return {each for name in names for each in many.get(name, ["output_schema" if name == "output" else name])}

    for function, body in [
        (AsyncSquad.start, bodies.Start),
        (AsyncSquad.map, bodies.Batch),
        (AsyncSquad.approve, bodies.Approval),
        (AsyncSquad.deny, bodies.Denial),
        (AsyncSubagent.fork, bodies.Fork),
        (AsyncSubagent.message, bodies.Message),
        (AsyncSubagent.apply, bodies.Apply),
        (AsyncSubagent.undo, bodies.Undo),
    ]:
        assert arguments(function) == body.model_fields.keys() - {"conversation", "client"}
    assert arguments(AsyncSquad) - bodies.Client.model_fields.keys() == {"redis_url", "cwd", "conversation"}
    assert arguments(AsyncSquad.sessions) == arguments(list_sessions) - {"shared"}


def test_a_priority_is_stored_and_another_word_is_refused(api, model, hub):
    model.script = ["Done."]

    report = api.run(priority="high")

    assert hub.redis.client.hget(f"squad:session:{report['id']}", "priority") == b"high"
    refused = api.post("/sessions", json={"task": "Go", "priority": "urgent"})
    assert refused.is_client_error and "'low', 'normal' or 'high'" in refused.text


def test_a_report_is_pythons_as_json(api, model, squad):
    model.script = ['{"ok": true}']
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    options = {"label": "judge", "metadata": {"ticket": 7}, "approve": ["run_command"], "timeout": 60}

    report = api.run(output_schema=schema, instructions="Be brief.", **options)

    assert report == squad.subagent(report["id"]).get().model_dump(mode="json")
    assert (report["output"], report["label"], report["metadata"]) == ({"ok": True}, "judge", {"ticket": 7})
    assert "Be brief." in model.requests[0].system


def test_budgets_hold_for_a_session_and_for_its_conversation(api, model):
    model.script = [call("list_files"), "Done."]
    for capped in ({"budget": {"requests": 1}}, {"client": {"budget": {"requests": 1}}}):
        assert api.run(**capped)["finish_reason"] == "budget"
    assert api.run()["status"] == "completed", "one caller's terms are not another's"


def test_a_key_does_nothing_twice(api, model, tmp_path):
    model.script = lambda request: "Done."
    body, key = {"task": "Go", "files": [upload("a.txt", b"one")]}, str(tmp_path)
    with ThreadPoolExecutor(4) as threads:
        (id,) = set(threads.map(lambda _: api.start(**body, key=key), range(4)))
    other = body | {"files": [upload("a.txt", b"two")]}
    assert refusal(api.post("/sessions", json=other, headers={"Idempotency-Key": key})) == (409, "conflict")

    forks = set()
    for _ in range(2):
        api.settled(id)
        api.ok("POST", f"/sessions/{id}/messages", {"text": "More", "files": body["files"]}, key=f"{key} message")
        api.settled(id)
        forks.add(api.ok("POST", f"/sessions/{id}/fork", {"step": 1}, key=f"{key} fork")["id"])
    assert (len(forks), len(model.requests)) == (1, 2)
    assert api.read(f"/sessions/{forks.pop()}/transcript")["total"] == 2


def test_a_wait_that_runs_out_gives_the_report_and_cancel_settles_it(api, model):
    model.script = [Hang()]
    first = api.start(conversation="to cancel")
    second = api.start(conversation="to cancel")
    assert api.read(f"/sessions/{first}", wait=0.01)["status"] in ("queued", "running")
    assert refusal(api.delete("/conversations/to cancel")) == (409, "conflict")

    assert api.ok("POST", f"/sessions/{first}/cancel")["status"] == "cancelled"
    assert [report["id"] for report in api.ok("POST", "/conversations/to cancel/cancel")] == [second]
    api.ok("DELETE", "/conversations/to cancel")
    assert refusal(api.get(f"/sessions/{first}")) == (404, "not_found")


def test_sessions_are_filtered_searched_and_paged(api, model):
    model.script = ["Done."]
    tasks = ['Mend the "ÉCLAIR" parser', "Mend a/b\\c", "Test 100% of the parser"]
    ids = [api.run(task, conversation="listed", metadata={"n": n})["id"] for n, task in enumerate(tasks)]

    def found(**query):
        return [ids.index(each["id"]) for each in api.read("/sessions", conversation="listed", **query)["reports"]]

    assert found(status=["failed", "completed"]) == [2, 1, 0]
    assert found(metadata='{"n": 1}') == [1]
    assert found(cursor=api.read("/sessions", conversation="listed", limit=2)["next_cursor"]) == [0]
    searches = {"PARSER": [2, 0], "parser mend": [0], '"éclair"': [0], "a/b\\c": [1], "100%": [2], ids[1]: [1]}
    searches |= {"phantom": [2, 1, 0], "content": [], ".*": []}
    assert {words: found(search=words) for words in searches} == searches


def test_events_come_live_and_resume(api, model, squad):
    gate = Gate()
    model.script = [call("list_files"), gate.then("All done.")]
    path = f"/sessions/{(id := api.start())}/events"
    with api.stream("GET", path) as reply:
        before = []
        for event in sent(reply):
            before.append(event)
            if event[2]["type"] == "tool_result":
                break
    assert api.read("/activity", session=[id, "unknown"]) == {id: before[-1][2]}

    with api.stream("GET", path, params={"after": 1}, headers={"Last-Event-ID": before[-1][1]}) as reply:
        gate.open()
        *after, end = sent(reply)

    expected = [(None, event.id, event.model_dump(mode="json")) for event in squad.subagent(id).events()]
    assert (before + after, end) == (expected, ("end", None, {}))
    texts = [data["text"] for _, _, data in sent(api.get(path, params={"text": True})) if data.get("type") == "text"]
    assert "".join(texts) == "All done."


def test_a_transcript_comes_in_pages_with_its_steps_and_files(api, model, squad):
    model.script = [call("read_file", path="main.py"), call("read_file", path="missing"), "Done.", "Forked."]
    id = api.run(files=[upload("shot.png", picture()), "main.py"])["id"]
    fork = api.settled(api.ok("POST", f"/sessions/{id}/fork", {"text": "Again"})["id"])["id"]

    def page(id, **query):
        return api.read(f"/sessions/{id}/transcript", **query)["entries"]

    last, whole = page(fork, offset=-3), page(fork)
    assert [entry["message"] for entry in whole] == squad.subagent(fork).transcript()
    assert [entry["step"] for entry in whole] == [0, 1, 1, 2, 2, 3, 3, 3, 4]
    assert [entry["ok"] for entry in whole[:5]] == [None, None, True, None, False]
    assert (last, page(fork, offset=9), page(id, offset=-100)) == (whole[-3:], [], whole[:6])
    for offset in (7, 1, 4, 0):
        assert page(fork, offset=offset, limit=2) == whole[offset : offset + 2]
    contents = [api.get(f"/sessions/{id}/files/{file['digest']}").content for file in whole[0]["files"]]
    assert whole[0]["files"][0].keys() == {"name", "media_type", "digest", "size"}
    assert (contents[0][:4], contents[1]) == (b"\x89PNG", b"print('hello')\n")
    assert refusal(api.get(f"/sessions/{id}/files/{'0' * 32}")) == (404, "not_found")


def test_a_transcript_and_a_search_that_take_several_scripts(api, hub):
    tasks = ["needle", *["hay " * 250_000] * 3]
    id, *_ = [api.start(task, queue="unserved", conversation="large") for task in tasks]
    assert [each["id"] for each in api.read("/sessions", conversation="large", search="needle")["reports"]] == [id]

    step = [
        '{"content": "Look.", "role": "assistant"}',
        '{"role":"tool","tool_call_id":"c","content":"%s"}' % ("x" * 5000),
    ]
    hub.redis.client.rpush(f"squad:transcript:{id}", *step * 1000)
    end, start = (api.read(f"/sessions/{id}/transcript", offset=offset) for offset in (-2, 0))
    assert (end["total"], [(each["position"], each["step"]) for each in end["entries"]]) == (
        2001,
        [(1999, 1000), (2000, 1000)],
    )
    assert 300 < len(start["entries"]) < 1000


def test_changes_are_shown_applied_and_undone(api, model, repo):
    model.script, there = [WRITE, "Done."], {"cwd": str(repo)}
    report = api.run(preset="anvil", isolation="worktree", **there)
    path, changed = f"/sessions/{report['id']}", {"paths": ["new.py"]}
    assert "+NEW = 1" in report["patch"] == api.read(f"{path}/diff")["patch"]
    assert api.read("/sessions", tree=report["id"])["reports"][0]["patch"] is None

    assert api.ok("POST", f"{path}/apply", {"branch": "new", "message": "Add it", **there}) == changed
    assert git(repo, "log", "-1", "--format=%s", "new") == "Add it"
    assert (api.ok("POST", f"{path}/apply", there), (repo / "new.py").exists()) == (changed, True)
    assert (api.ok("POST", f"{path}/undo", there), (repo / "new.py").exists()) == (changed, False)

    path = f"/sessions/{api.run(preset='anvil', **there)['id']}"
    assert api.read(f"{path}/changed-files") == changed == api.ok("POST", f"{path}/undo")


def test_asks_are_answered_once(api, model):
    question, listing = call("ask_user", question="Which?"), call("list_files")
    model.script = by_task(Go=[question, listing, listing, lambda request: " ".join(request.results)])
    id = api.start(asks=True, approve=["list_files"], conversation="asking")
    for verb, body in [("answer", {"text": "The left"}), ("approve", None), ("deny", {"reason": "Enough"})]:
        (ask,) = until(lambda: api.read("/asks"))
        assert (api.read("/asks", conversation="asking"), api.read("/asks", conversation="other")) == ([ask], [])
        api.ok("POST", f"/asks/{ask['id']}/{verb}", body)
        assert refusal(api.post(f"/asks/{ask['id']}/deny")) == (409, "conflict")
    assert api.settled(id)["status"] == "completed"
    results = [each["content"] for each in model.requests[-1].messages if each["role"] == "tool"]
    assert [word in text for word, text in zip(["The left", "main.py", "Enough"], results, strict=True)] == [True] * 3


def test_a_steer_comes_until_it_is_acknowledged(api, model):
    model.script = ["Done."]
    id, path = api.start(conversation="steered"), "/conversations/steered/steers"
    first = api.read(path, wait=30)
    (steer,) = first["steers"]
    assert (steer["session_id"], steer["report"]["text"], api.read(path)) == (id, "Done.", first)
    for _ in range(2):
        api.ok("POST", f"/steers/{steer['id']}/ack")
    assert api.read(path, wait=30) == {"steers": [], "more": 0}


def test_an_inbox_lends_each_steer_to_one_caller(api, model):
    model.script = ["Done."]
    id = api.start(inbox="team/a")

    def take(**query):
        return api.ok("POST", "/inboxes/team%2Fa/take", **query)["steer"]

    assert take(wait=30, loan=0.001)["session_id"] == id
    again = until(take)
    assert (again["session_id"], take()) == (id, None)
    api.ok("POST", f"/steers/{again['id']}/ack")


def test_handoffs_in_a_conversation_of_any_name(api, hub):
    name = "a/handoffs/b %2F?é"
    path = f"/conversations/{quote(name, safe='')}/handoffs"
    api.ok("PUT", f"{path}/auth/recon.md", {"content": "# Found"})
    assert (api.read(path), api.read(f"{path}/auth%2Frecon.md")) == (["auth/recon.md"], {"content": "# Found"})
    with hub.squad(conversation=name) as squad:
        assert squad.read_handoff("auth/recon.md") == "# Found"


def test_a_batch_streams_its_reports_and_resumes(api, model, tmp_path):
    model.script = by_task(quick=["Quick."], slow=[(gate := Gate()).then("Slow.")])
    body = {"tasks": ["quick", {"task": "slow", "label": "own"}, "quick too"], "label": "shared", "concurrency": 1}
    request = {"json": body, "headers": {"Idempotency-Key": str(tmp_path)}}
    with api.stream("POST", "/batches", **request) as reply:
        events = sent(reply)
        assert next(events)[2]["text"] == "Quick."
        until(lambda: len(model.requests) == 2)
        events.close()
    gate.open()

    *reports, end = sent(api.post("/batches", **request))

    assert sorted((each["index"], each["label"]) for _, _, each in reports) == [*enumerate(["shared", "own", "shared"])]
    assert (end[0], len(model.requests)) == ("end", 3)
    ((name, _, problem),) = sent(api.post("/batches", json={"tasks": ["quick"], "preset": "nobody"}))
    assert (name, problem["code"]) == ("problem", "not_found")


def test_the_fleet_and_the_catalog(api, model, squad, site):
    model.script = ["Done."]
    api.run()
    as_json = lambda records: [record.model_dump(mode="json") for record in records]  # noqa: E731
    assert api.read("/workers") == as_json(squad.workers())
    assert api.read("/usage", by="preset") == as_json(squad.usage("preset"))
    assert api.read("/presets/anvil") in api.read("/presets") == as_json(squad.presets())
    assert api.read("/skills/debugging") in api.read("/skills") == as_json(squad.skills())
    api.start(queue="unserved")
    queues = {each["name"]: (each["workers"], each["depth"]) for each in api.read("/queues")}
    assert (queues["default"], queues["unserved"]) == ((1, 0), (0, 1))
    diagnosis = api.read("/diagnostics")
    assert not diagnosis["healthy"]
    assert any("unserved" in each["text"] for each in diagnosis["findings"] if each["status"] == "problem")
    assert api.read("/server").items() >= {"redis": True, "read_only": False, "roots": [str(site.cwd)]}.items()


def test_a_session_is_under_the_callers_span(api, hub, model):
    model.script = ["Done."]
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    reply = api.post("/sessions", json={"task": "Go", "queue": "unserved"}, headers={"traceparent": traceparent})
    assert hub.redis.client.hget(f"squad:session:{reply.json()['id']}", "traceparent").decode() == traceparent
    batch = api.post("/batches", json={"tasks": ["Go"]}, headers={"traceparent": traceparent})
    assert hub.redis.client.hget(f"squad:session:{next(sent(batch))[2]['id']}", "traceparent").decode() == traceparent
