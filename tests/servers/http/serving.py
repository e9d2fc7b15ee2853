"""A real `squad serve`, and a client for it."""

import json
from contextlib import contextmanager

import httpx

from tests.harness.browser import Site

TOKEN, READ_TOKEN = "w" * 32, "r" * 32
FILES = {"main.py": "print('hello')\n", ".gitignore": "ignored/\n"}


class Api(httpx.Client):
    def ok(self, method, path, body=None, *, key=None, **query):
        reply = self.request(method, path, json=body, params=query, headers={"Idempotency-Key": key} if key else None)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def read(self, path, **query):
        return self.ok("GET", path, **query)

    def start(self, task="Go", *, key=None, **options):
        return self.ok("POST", "/sessions", {"task": task, **options}, key=key)["id"]

    def settled(self, id):
        report = self.read(f"/sessions/{id}", wait=30)
        assert report["finish_reason"], report
        return report

    def run(self, task="Go", **options):
        return self.settled(self.start(task, **options))


class Server(Site):
    def client(self, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return Api(base_url=f"{self.url}/v1", headers=headers, timeout=60, trust_env=False, verify=False)


@contextmanager
def serving(fleet, cwd=None, **settings):
    given = {"SQUAD_API_TOKEN": TOKEN, "SQUAD_API_READ_TOKEN": READ_TOKEN, "SQUAD_MODEL": fleet.model.name} | settings
    log = fleet.folder / f"serve-{len([*fleet.folder.glob('serve-*')])}.log"
    with Server(fleet.environment | given, cwd or fleet.workspace, log) as server:
        yield server


def sent(reply):
    """Each server-sent event, as its name, its id and its data."""
    assert reply.status_code == 200, reply.read()
    fields = {}
    for line in reply.iter_lines():
        if line:
            name, _, fields[name] = line.partition(": ")
        elif "data" in fields:
            yield fields.get("event"), fields.get("id"), json.loads(fields["data"])
            fields = {}


def refusal(reply):
    """The status and the code of a problem document."""
    problem = reply.json()
    assert reply.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["type"]) == (reply.status_code, "about:blank")
    assert problem["title"] and problem["detail"]
    return reply.status_code, problem["code"]


def operations(site):
    """Each route's method and path, by its name."""
    with site.client(None) as anyone:
        paths = anyone.get(f"{site.url}/openapi.json").json()["paths"]
    return {each["operationId"]: (method.upper(), path) for path in paths for method, each in paths[path].items()}
