"""Who gets in, and what a bad request is told."""

import json
import re

import pytest

from squad.servers.http.guard import BODY_BYTES
from squad.testing import Hang
from tests.harness import until
from tests.servers.http.serving import READ_TOKEN, TOKEN, operations, refusal, sent, serving

MCP = [(method, "/mcp") for method in ("GET", "POST", "DELETE")]


def requests(site, id="x", conversation="c"):
    names = {"id": id, "conversation": conversation, "digest": "0" * 32}
    for method, path in [*operations(site).values(), *MCP]:
        yield method, site.url + re.sub(r"\{(\w+)\}", lambda name: names.get(name[1], "x"), path)


@pytest.mark.parametrize("token", [None, TOKEN[:-1], TOKEN + "w", "x" * 32])
def test_no_route_answers_without_the_token(site, token):
    with site.client(token) as stranger:
        replies = [stranger.request(method, url) for method, url in requests(site)]
    assert {(*refusal(reply), reply.headers["www-authenticate"]) for reply in replies} == {
        (401, "unauthorized", "Bearer")
    }


@pytest.mark.parametrize("path", ["/%761/server", "//v1/server", "/static/%2e%2e/app.py", "/static/..%2fapp.py"])
def test_no_spelling_of_a_path_gets_round_it(site, path):
    with site.client(None) as stranger:
        assert refusal(stranger.get(site.url + path))[0] in (401, 404)


def test_the_page_needs_none_and_has_a_strict_policy(site):
    with site.client(None) as anyone:
        replies = [anyone.get(site.url + path) for path in ("/", "/fleet", "/sessions/x/log", "/static/main.js")]
    assert [reply.status_code for reply in replies] == [200] * 4
    (policy,) = {reply.headers["content-security-policy"] for reply in replies}
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_a_browser_may_keep_the_pages_files_and_no_data(api, site):
    replies = [api.get(f"{site.url}/static/main.js"), api.get("/sessions")]
    assert [reply.headers["cache-control"] for reply in replies] == ["no-cache", "no-store"]


def test_the_read_token_sees_all_and_changes_nothing(api, site, hub, model):
    model.script = [Hang()]
    id = api.start("A secret", conversation="watched")
    until(lambda: model.requests)
    redis = hub.redis.client

    def stored():
        keys = [key for key in hub.redis.all_keys() if id in key or "watched" in key]
        return {key: redis.hgetall(key) if redis.type(key) == b"hash" else redis.dump(key) for key in keys}

    before = stored()
    with site.client(READ_TOKEN) as reader:
        for method, url in requests(site, id, "watched"):
            if url.endswith("/events"):
                with reader.stream(method, url, params={"text": True, "descendants": True}) as reply:
                    assert next(sent(reply))[2]["type"] == "created"
            elif method == "GET" and "/v1/" in url:
                assert reader.get(url).status_code in (200, 400, 404), url
            else:
                assert refusal(reader.request(method, url, json={})) == (403, "read_only"), url
        assert reader.read(f"/sessions/{id}/transcript")["entries"][0]["message"]["content"] == "A secret"
        assert reader.read("/server")["read_only"]
    assert stored() == before

    with api.stream("GET", f"/sessions/{id}/events", params={"text": True}) as reply:
        next(sent(reply))
    assert stored() != before, "with the other token, that GET does write"


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Origin": "https://other.example"}, "cross_site"),
        ({"Origin": "null"}, "cross_site"),
        ({"Origin": "http://127.0.0.1:1"}, "cross_site"),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, "wrong_host"),
        ({"Host": "127.0.0.1.rebound.example"}, "wrong_host"),
        ({"Host": "localhost.rebound.example:80"}, "wrong_host"),
    ],
)
def test_other_sites_are_refused_even_with_the_token(api, site, headers, code):
    for method, url in [*requests(site), ("GET", site.url), ("OPTIONS", f"{site.url}/v1/sessions")]:
        reply = api.request(method, url, headers=headers)
        assert refusal(reply) == (403, code)
        assert "access-control-allow-origin" not in reply.headers


def test_its_own_page_and_its_public_name_are_let_in(hub):
    with serving(hub, SQUAD_API_HOSTS="Squad.example") as site, site.client() as api:
        for headers in [
            {"Origin": site.url},
            {"Host": "localhost:1", "Origin": "http://localhost:1"},
            {"Host": "[::1]:1"},
            {"Host": "squad.example", "Origin": "https://squad.example"},
            {"Origin": "https://squad.example"},
        ]:
            assert api.get("/server", headers=headers).status_code == 200
        assert refusal(api.get("/server", headers={"Host": "other.example"})) == (403, "wrong_host")


@pytest.mark.parametrize("path", ["/v1/sessions", "/mcp"])
def test_a_body_over_the_limit_is_refused_whether_or_not_it_says_its_size(api, site, path):
    body = b" " * (BODY_BYTES + 1)
    for content in (body, iter([body[:100], body[100:]])):
        assert refusal(api.post(site.url + path, content=content)) == (413, "too_large")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "`task` in the body is missing"),
        ({"task": " "}, "The task is empty"),
        ({"task": "x" * (2**20 + 1)}, "limit of 1 MiB"),
        ({"task": "Go", "presett": "x"}, "`presett` in the body is unknown"),
        ({"task": "Go", "by_model": True}, "`by_model` in the body is unknown"),
        ({"task": "Go", "asks": "no"}, "`asks` in the body is not valid"),
        ({"task": "Go", "budget": {}}, "A budget needs a cap"),
        ({"task": "Go", "ref": "main"}, "ref needs repo"),
        ({"task": "Go", "output_schema": {"$ref": "other.json"}}, "is not in this file"),
        ({"task": "Go", "files": [{"name": "a", "data": "?"}]}, "is not base64"),
        ({"task": "Go", "files": [{"name": "a", "data": "AAAA"}]}, "is not UTF-8 text, a PDF or an image"),
        ('{"task": "Go"', "not valid JSON"),
        ('{"task": "Go", "timeout": NaN}', "not valid JSON"),
        ('{"task": "Go", "metadata": {"a": "\\ud800"}}', "not valid JSON"),
        ('{"task": "Go", "metadata": {"a": ' + "[" * 5000 + "]" * 5000 + "}}", "not valid JSON"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_body_is_told_why(api, body, words):
    content = body if isinstance(body, str) else json.dumps(body)
    reply = api.post("/sessions", content=content, headers={"Content-Type": "application/json"})
    assert refusal(reply) == (400, "invalid_input")
    assert words in reply.json()["detail"]


def test_every_other_error_is_a_problem_too(api):
    assert refusal(api.get("/nothing")) == refusal(api.get("/sessions/x/events")) == (404, "not_found")
    assert refusal(api.put("/sessions")) == (405, "method_not_allowed")
    assert api.put("/sessions").headers["allow"] == "GET, POST"
    assert refusal(api.post("/sessions", data={"task": "Go"})) == (415, "not_json")
    assert refusal(api.post("/sessions", json={"task": "Go", "model": "anthropic/x"})) == (409, "no_route")
    for query in ("staus=failed", "status=lost", "metadata=1", "metadata={", "limit=1001", "cursor=x", "until=0.5"):
        assert refusal(api.get(f"/sessions?{query}")) == (400, "invalid_input")
