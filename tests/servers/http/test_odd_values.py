"""One odd value at a time, in requests that are otherwise good. schemathesis's seldom get this far."""

import os
from urllib.parse import quote

from squad.servers.http import bodies
from squad.testing import call
from tests.harness.repos import make_repo
from tests.servers.http.serving import FILES, refusal, serving

TEXTS = ["a\0b", "x" * 200_000]
if os.environ.get("SQUAD_TEST_EXAMPLES"):
    TEXTS += ["", "--help", "a\nb", "x" * 5000, "../" * 3, "~nobody", "é\u202e%s{0}"]
ODD = {str: TEXTS, list: [[text] for text in TEXTS], int: [0, 10**30, 10**400], float: [1e-300, 1e308]}
KINDS = {"string": [str], "array": [list], "integer": [int], "number": [int, float]}


def odd_fields(body):
    for name, field in body.model_json_schema()["properties"].items():
        for choice in field.get("anyOf", [field]):
            yield from ({name: value} for kind in KINDS.get(choice.get("type"), ()) for value in ODD[kind])


def test_none_makes_the_server_fail(fleet):
    make_repo(fleet.workspace, FILES)
    fleet.model.script = [call("write_file", path="new.py", content=""), "Done."]
    worker = fleet.worker()
    with serving(fleet) as site, site.client() as api:
        path = f"/sessions/{api.run(preset='anvil', isolation='worktree')['id']}"
        # So that nothing which is made up here is ever run or fetched.
        worker.kill()
        needs = {
            "at_once": {"attempts": 2},
            "compare": {"isolation": "worktree"},
            "ref": {"repo": str(fleet.workspace)},
        }
        needs |= {"message": {"branch": "new"}}
        replies = [
            (odd, api.post(url, json=good | needs.get(next(iter(odd)), {}) | odd))
            for url, body, good in [
                (f"{path}/apply", bodies.Apply, {}),
                (f"{path}/undo", bodies.Undo, {}),
                ("/sessions", bodies.Start, {"task": "Go", "check": "true"}),
                (f"{path}/fork", bodies.Fork, {"text": "Go"}),
                (f"{path}/messages", bodies.Message, {"text": "Go"}),
            ]
            for odd in odd_fields(body)
        ]
        for text in (quote(each, safe="") for each in TEXTS if 0 < len(each) < 10_000):
            urls = ["/sessions/{}", "/presets/{}", "/skills/{}", "/conversations/{}/steers", "/sessions?search={}"]
            replies += [(url, api.get(url.format(text))) for url in urls]
        assert [(str(odd)[:60], reply.url.path) for odd, reply in replies if reply.is_server_error] == [], (
            site.log.read_text()
        )
        assert {refusal(reply)[0] for _, reply in replies if reply.is_error} >= {400, 404}
        assert sum(reply.is_success for _, reply in replies) > 10
