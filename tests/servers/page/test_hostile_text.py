"""Text from models and files stays text. `visit` fails a test on any script, breach of policy or outside request."""

import json

import pytest
from aiohttp import web
from playwright.sync_api import expect

from squad.testing import Call, Fault, Reply, call
from squad.testing.background import BackgroundServer
from tests.harness import by_task, until
from tests.harness.bad_markdown import DRAW, bad_markdown
from tests.harness.browser import go
from tests.harness.media import picture

TAG = "<img src=x onerror=alert(1) class=planted>"


@pytest.fixture
def other_host():
    """The address of a second server, which nothing may visit."""
    visits = []

    async def note(request):
        visits.append(request.path)
        return web.Response()

    server = BackgroundServer(note)
    yield server.url
    server.close()
    assert not visits


def assert_inert(page, selector):
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    expect(page.locator(selector).first).to_contain_text(TAG)
    expect(page.locator(".planted, main :is(script, style, iframe), main img:not([src^='blob:'])")).to_have_count(0)
    links = page.locator("a[href]").evaluate_all("links => links.map(link => link.protocol)")
    assert set(links) == {"http:"}


def test_markup_in_every_field_is_shown_as_it_is(page, squad, model, repo, other_host):
    text = f"""{TAG}
</pre></code><script>alert(1)</script><style>* {{ display: none }}</style><iframe src="{other_host}"></iframe>

![remote]({other_host}/pixel.png) [script](javascript:alert(1)) [upper](JaVaScRiPt:alert(1)) <javascript:alert(1)>
[data](data:text/html,x) [relative](//127.0.0.1:1/x) [ours](/new) [quote]({other_host}/"onmouseover="alert(1))

# {TAG}
| {TAG} |
|---|
| `{TAG}` |"""
    (repo / f"{TAG}.png").write_bytes(picture())
    (repo / "drawing.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{other_host}"/></svg>')
    calls = [
        call("write_file", path=TAG, content=text),
        call("read_file", path=TAG),
        call("save_handoff", path="notes.md", content=text),
        Call(TAG, TAG),
        Call("read_file", json.dumps({"path": {"onclick": TAG, "class": "planted"}, "__proto__": TAG, TAG: 1})),
    ]
    model.script = by_task(
        Work=[Reply(text, calls, extra={"reasoning_content": text}), text],
        Ask=[call("ask_user", question=text, options=[TAG])],
        Run=[call("run_command", command=f"echo safe\u202e {TAG}")],
        Fail=[Fault(400, TAG)],
    )
    options = {"label": TAG, "preset": "anvil", "asks": True, "metadata": {TAG: TAG}, "approve": ["run_command"]}
    files = [repo / f"{TAG}.png", repo / "drawing.svg"]
    worked = squad.start(f"Work {text}", files=files, check=f"cat '{TAG}'", attempts=1, **options).wait(30)
    failed = squad.start("Fail", **options).wait(30)
    squad.start("Ask", **options)
    squad.start("Run", **options)
    until(lambda: len(squad.asks()) == 2)

    page.goto("/")
    expect(page.locator(".ask .command")).to_contain_text(r"safe\u{202e}")
    for selector in (".ask .option", ".live .name", ".history .doing"):
        assert_inert(page, selector)
    tabs = {"/attempts": ".attempt", "/changes": ".file summary", "/check": ".output", "/handoffs": ".document"}
    for tab, selector in (tabs | {"/log": ".events", "": ".step"}).items():
        go(page, f"/sessions/{worked.id}{tab}")
        expect(page.locator(selector).first).to_be_visible()
        assert_inert(page, selector)
    expect(page.locator(".step .markdown").last.get_by_role("link", name="remote")).to_be_visible()
    expect(page.locator(".step .markdown").last).to_contain_text("[script](javascript:alert(1))")
    expect(page).to_have_title(f"(2) {TAG} · squad")
    go(page, f"/sessions/{failed.id}")
    assert_inert(page, ".callout")
    go(page, f"/?label={TAG}")
    assert_inert(page, ".filters")


def test_the_policy_stops_what_a_slip_in_the_page_would_let_in(browser, site, other_host):
    with browser.new_page() as page:
        page.goto(site.link)
        breached = page.evaluate(
            """async (url) => {
                const breached = new Set();
                const all = new Promise((resolve) => addEventListener("securitypolicyviolation", (event) => {
                    if (breached.add(event.effectiveDirective).size === 3) resolve([...breached]);
                }));
                new Image().src = url;
                fetch(url).catch(() => {});
                document.head.appendChild(document.createElement("style")).textContent = "* { color: red }";
                return all;
            }""",
            other_host,
        )
    assert set(breached) == {"img-src", "connect-src", "style-src-elem"}


def test_any_markdown_is_drawn_and_a_huge_text_a_piece_at_a_time(page, squad):
    """How long the worst texts take is measured in benchmarks/web_page.py."""
    page.goto(f"/sessions/{squad.start('**a** ' + 'words ' * 20_000 + 'The end').id}")
    task = page.locator(".told")
    expect(task).to_contain_text("**a**")
    expect(task).not_to_contain_text("The end")
    task.get_by_role("button", name="Show more").click()
    expect(task).to_contain_text("The end")
    expect(task).to_have_css("font-variant-ligatures", "none")
    assert all(drawn["height"] for drawn in page.evaluate(DRAW, bad_markdown(10_000)))
