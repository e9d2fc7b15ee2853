"""docs/http.md is held to the server."""

import re
import shutil
import subprocess

import pytest

from squad.cli.commands.serve import DEFAULT_PORT
from tests.examples.running import ROOT
from tests.harness import by_task, clean_environment
from tests.servers.http.serving import TOKEN, operations

PAGE = (ROOT / "docs/http.md").read_text(encoding="utf-8")


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_its_commands_run(api, site, model):
    model.script = by_task(Explain=["It greets."], Is=['{"safe": true}'])
    script = "\n".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    script = script.replace(f"http://127.0.0.1:{DEFAULT_PORT}", site.url)
    environment = clean_environment() | {"TOKEN": TOKEN, "no_proxy": "*"}

    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], env=environment, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
    assert (done.stdout.count('"finish_reason":"completed","text":"It greets."'), done.stdout.count("event: end")) == (
        3,
        2,
    )
    assert api.read("/sessions", conversation="reviews")["reports"][0]["output"] == {"safe": True}
    assert api.read("/conversations/reviews/steers") == {"steers": [], "more": 0}


def test_it_lists_every_route(site):
    table = PAGE.partition("## Routes")[2].partition("## Errors")[0]
    last_words = {re.findall(r"/[\w-]+", path)[-1] for _, path in operations(site).values()}
    assert last_words - set(re.findall(r"/[\w-]+", table)) == set()
