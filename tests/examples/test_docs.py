"""The manual is held to the product: its snippets run, its links resolve, and it names every setting and command."""

import json
import re
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt
from pydantic import AliasChoices

from squad.cli import app
from squad.config.server_settings import ServerSettings
from squad.config.settings import Settings
from squad.config.worker_settings import WorkerSettings
from squad.testing import call
from tests.examples.running import ROOT, python
from tests.harness import clean_environment
from tests.harness.repos import make_repo

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FILES = {"main.py": "import auth.tokens\n", "auth/tokens.py": "LIFETIME = 30\n", "billing/tax.py": "RATE = 0.2\n"}


def parse(page):
    return MarkdownIt("js-default").parse(page.read_text(encoding="utf-8"))


SNIPPETS = [
    pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
    for page in PAGES
    for token in parse(page)
    if token.type == "fence" and token.info.split()[:1] == ["python"]
]


def any_agent(request):
    if request.step == 0 and "You are anvil" in request.system:
        return call("write_file", path="auth/hints.py", content="LIFETIME: int\n")
    if schema := re.search(r"fits this schema:\n(.*)", request.system):
        return json.dumps(instance_of(json.loads(schema[1])))
    return "Done."


def instance_of(schema):
    if schema["type"] == "object":
        return {name: instance_of(schema["properties"][name]) for name in schema.get("required", ())}
    number = schema.get("minimum", 1)
    plain = {"string": "Fine.", "integer": number, "number": number, "boolean": True, "array": []}
    return schema.get("enum", [plain[schema["type"]]])[0]


def sessions(hub):
    return {session.decode() for session in hub.redis.client.zrange("squad:recent", 0, -1)}


@pytest.mark.parametrize("code", SNIPPETS)
def test_a_snippet_runs(code, hub, squad, model, tmp_path):
    snippet = tmp_path / "snippet.py"
    snippet.write_text(code, encoding="utf-8")
    if re.search(r"(?m)^def test_", code):
        return run_as_a_users_test(snippet)
    model.script, earlier = any_agent, sessions(hub)

    done = python(make_repo(hub.workspace, FILES), hub.environment, snippet)

    assert (done.returncode, done.stderr) == (0, "")
    reports = [squad.subagent(id).wait(30) for id in sessions(hub) - earlier]
    assert [report.error for report in reports if report.status == "failed"] == []
    assert reports or not re.search(r"\.(start|map)\(", code)
    return None


def run_as_a_users_test(snippet):
    """It brings its own model, so it needs local mode."""
    folder = snippet.parent
    environment = clean_environment() | {"SQUAD_HOME": str(folder / "home"), "CLINE_DATA_DIR": str(folder / "cline")}
    try:
        alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = python(folder, environment | alone, "-m", "pytest", f"--basetemp={folder / 'temp'}", snippet)
    finally:
        python(folder, environment, "-m", "squad", "down")
    assert done.returncode == 0, done.stdout


def test_every_snippet_is_found():
    assert len(SNIPPETS) == sum(page.read_text(encoding="utf-8").count("```python") for page in PAGES) > 0


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = parse(page)
    headings = (tokens[place + 1] for place, token in enumerate(tokens) if token.type == "heading_open")
    titles = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    parts = urlsplit(link)
    target = page.parent / unquote(parts.path) if parts.path else page
    return parts.scheme or (target.exists() and (not parts.fragment or parts.fragment in anchors(target)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    inline = [part for token in parse(page) for part in token.children or ()]
    links = [link for part in inline if (link := part.attrGet("href") or part.attrGet("src"))]
    assert [link for link in links if not resolves(page, link)] == []


def test_the_files_that_the_contributors_guide_names_exist():
    paths = re.findall(r"`([\w/]+\.(?:py|lua|md))`", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"))
    missing = [
        path for path in paths if not any((top / path).exists() for top in (ROOT, ROOT / "workers/squad_workers"))
    ]
    assert paths and missing == []


def variables(settings):
    for name, field in settings.model_fields.items():
        alias = field.validation_alias or f"SQUAD_{name.upper()}"
        yield from alias.choices if isinstance(alias, AliasChoices) else [alias]


def test_every_setting_is_documented():
    documented = re.findall(r"\w+", (ROOT / "docs/settings.md").read_text(encoding="utf-8"))
    assert {*variables(Settings), *variables(WorkerSettings), *variables(ServerSettings)} - set(documented) == set()


def test_every_command_is_documented():
    group = next(value for value in vars(app).values() if isinstance(value, click.Group))
    commands = group.list_commands(click.Context(group))
    documented = re.findall(r"(?m)^\| `(\w+)", (ROOT / "docs/cli.md").read_text(encoding="utf-8"))
    assert "run" in commands and set(commands) - set(documented) == set()
