"""What the page shows."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from aiohttp import web
from playwright.sync_api import expect

from squad.testing import Fault, Gate, Hang, Reply, call
from tests.harness import by_task, until
from tests.harness.browser import PHONE, go, logged_in, visit
from tests.harness.media import picture

WRITE = call("write_file", path="naïve plan.txt", content="three\n")


def names(page, section):
    return page.locator(f"{section} a.row .name")


def test_the_overview_has_asks_first_then_live_trees_then_what_finished(page, squad, model):
    page.goto("/")
    expect(page.get_by_text("Nothing has finished yet")).to_be_visible()
    model.script = by_task(
        Lead=[
            [call("start_subagent", task=task, label=task.lower(), preset="anvil") for task in ("Quick", "Slow")],
            "Hm.",
        ],
        Quick=["Quickly done."],
        Slow=[call("run_command", command="sleep 600")],
        Ask=[call("ask_user", question="Which one?")],
        Break=[Fault(400, "No such luck")],
    )
    squad.start("Break", label="broken").wait(30)
    squad.start("Ask", label="asker", asks=True)
    squad.start("Lead", label="boss", preset="lead")
    squad.start("Quick", label="stranded", queue="unserved")

    expect(page.locator("main h2:visible")).to_have_text(["Waiting for you", "At work", "Finished"])
    expect(page.locator(".ask")).to_contain_text("Which one?")
    expect(page).to_have_title("(1) squad")
    expect(page.locator(".asks .callout")).to_contain_text("unserved")
    expect(names(page, ".live")).to_have_text(["stranded", "boss", "quick", "slow", "asker"])
    slow = page.locator("a.row[data-depth='1']", has_text="slow")
    expect(slow.locator(".doing")).to_have_text("run_command sleep 600")
    expect(slow.get_by_role("img")).to_have_accessible_name("running")
    expect(slow.locator(".cost")).to_have_text(re.compile(r"^\$[1-9]\d*\.\d\d$"))
    expect(slow.locator(".time")).to_have_text(re.compile(r"\b[1-9]\d?s$"))
    expect(page.locator(".history a.row")).to_contain_text("No such luck")

    page.get_by_role("link", name="1 worker").click()
    expect(page.get_by_role("row", name="unserved")).to_contain_text("none")
    expect(page.get_by_role("cell", name=squad.workers()[0].id)).to_be_visible()
    page.get_by_role("link", name="By model").click()
    page.reload()
    expect(page.get_by_role("row", name="openai/scripted")).to_contain_text("$")


def test_search_filters_and_pages_are_in_the_url(page, squad, model):
    model.script = by_task(Fine=["Done."], Break=[Fault(400)])
    needle = squad.start("Break the Needle", label="odd", preset="oracle", metadata={"ticket": 7}).wait(30)
    list(squad.map([f"Fine {number}" for number in range(50)]))
    page.goto("/")
    expect(names(page, ".history")).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    page.reload()
    expect(names(page, ".history")).to_have_text(["odd"])

    page.get_by_role("link", name="Newest").click()
    page.get_by_label("Search").fill("needle")
    expect(names(page, ".history")).to_have_text(["odd"])
    page.get_by_label("Any status").select_option("completed")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("needle")
    expect(page.get_by_text("No session matches")).to_be_visible()
    for query in ("status=failed&hours=1", "preset=oracle", f"search={needle.id}"):
        go(page, f"/?{query}")
        expect(names(page, ".history")).to_have_text(["odd"])

    names(page, ".history").click()
    page.get_by_role("link", name="ticket: 7").click()
    expect(names(page, ".history")).to_have_text(["odd"])
    page.go_back()
    expect(page.locator(".callout.bad")).to_contain_text("The script answered with a fault")


def test_a_url_that_leads_nowhere_says_so(page):
    page.may_be_refused = True
    page.goto("/sessions/0123456789abcdef")
    expect(page.get_by_text("There is no such session")).to_be_visible()
    go(page, "/?metadata=nonsense&hours=constructor")
    expect(page.locator(".callout.bad")).to_contain_text("metadata")


@pytest.fixture
def second_half(model, monkeypatch):
    """An event of the model's loop, before which a streamed reply stops short of the word SECOND."""
    gate, answer = Gate(), model._answer

    async def in_halves(http, request):
        first, word, second = (await answer(http, request)).text.partition("SECOND")
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(http)
        await stream.write(first.encode())
        await asyncio.wrap_future(gate.then("").opened)
        await stream.write((word + second).encode())
        return stream

    monkeypatch.setattr(model, "_answer", in_halves)
    return gate


def test_a_reply_shows_as_it_streams_also_after_a_reload_and_then_once(page, squad, model, second_half):
    # The model sends 16 characters at a time.
    model.script = ["The 🙂 **first** ".ljust(32, ".") + "SECOND half"]
    page.goto(f"/sessions/{squad.start('Go', stream=True).id}")
    expect(page.locator(".draft strong")).to_have_text("first")
    page.reload()
    expect(page.locator(".draft strong")).to_have_text("first")
    expect(page.locator(".badge")).to_have_text("running")
    second_half.open()
    expect(page.locator(".badge")).to_have_text("completed")
    expect(page.locator(".step .markdown")).to_have_text([re.compile(r"^The 🙂 first \.+SECOND half$")])


@pytest.mark.parametrize(
    ("late", "shown"), [("Stored and", ""), ("Stored and read.\n", ""), ("Stored too", "Stored too")]
)
def test_events_that_come_after_their_reply_was_read_do_not_show_it_again(page, late, shown):
    page.goto("/")
    draft = """async (text) => {
        const draft = new (await import("/static/parts/draft.js")).Draft();
        draft.noteRead([{ message: { role: "assistant", content: "Stored and read." } }]);
        draft.receive({ type: "text", offset: 0, text });
        draft.draw({ status: "running", asks: [] });
        return draft.element.querySelector(".draft").textContent;
    }"""

    assert page.evaluate(draft, late) == shown


MARKDOWN = """# Title

Some *light*, **heavy** and `co*de*`, with snake_case_names and [a link](https://example.com/a_(b)).

1. One
   - inner
2. Two

> Quoted

| Name | Value |
|---|---|
| a | 1 |

```python
x = "**"
```"""


def test_a_transcript_has_markdown_images_and_folded_calls(page, squad, model, repo):
    (repo / "shot.png").write_bytes(picture(size=(30, 20)))
    (repo / "read.png").write_bytes(picture(size=(40, 20)))
    reads = [call("read_file", path=path) for path in ("notes.txt", "absent.txt", "read.png")]
    model.script = [Reply("Looking.", reads, extra={"reasoning_content": "Let me think"}), MARKDOWN]
    agent = squad.start("Look", files=[repo / "shot.png"])
    page.goto(f"/sessions/{agent.wait(30).id}")

    answer = page.locator(".step .markdown").last
    shown = {"h3": "Title", "em": "light", "strong": "heavy", "p code": "co*de*", "ol ul li": "inner"}
    for selector, text in (shown | {"blockquote": "Quoted", "td:last-child": "1", "pre": 'x = "**"'}).items():
        expect(answer.locator(selector)).to_have_text(text)
    expect(answer.get_by_role("link")).to_have_attribute("href", "https://example.com/a_(b)")
    expect(page.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 30)
    expect(page.get_by_alt_text("read.png")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("summary", has_text="absent.txt").get_by_role("img")).to_have_accessible_name("failed")
    expect(page.locator(".output")).to_have_count(0)
    page.locator("summary", has_text="notes.txt").click()
    expect(page.locator(".output")).to_contain_text("two")
    page.get_by_text("Reasoning").click()
    expect(page.get_by_text("Let me think")).to_be_visible()

    with page.expect_download() as download:
        page.get_by_role("button", name="Transcript").click()
    assert [each["role"] for each in json.loads(Path(download.value.path()).read_text())] == [
        each["role"] for each in agent.transcript() if each["role"] != "system"
    ]


def test_a_long_transcript_opens_at_its_end_and_leaves_a_reader_in_place(page, squad, model):
    gate = Gate()
    steps = [[call("read_file", path=f"absent-{step}-{each}") for each in range(20)] for step in range(11)]
    model.script = [*steps, gate.then("The end."), "More."]
    agent = squad.start("The beginning")
    model.wait_for(lambda request: request.step == len(steps))
    page.goto(f"/sessions/{agent.id}")
    expect(page.locator(".doing-now")).to_be_in_viewport()
    gate.open()
    expect(page.get_by_text("The end.")).to_be_in_viewport()

    page.get_by_role("button", name="earlier messages").click()
    expect(page.locator(".call")).to_have_count(220)
    page.get_by_role("heading", name="Task").scroll_into_view_if_needed()
    agent.message("Go on")
    expect(page.get_by_text("More.")).to_be_attached()
    expect(page.get_by_role("heading", name="Task")).to_be_in_viewport()


def test_each_tab_has_a_url_that_survives_a_reload(page, squad, model):
    handoffs = [call("save_handoff", path=path, content=f"# In {path}") for path in ("a.md", "b/c.md")]
    model.script = [[WRITE, *handoffs], "Done."]
    report = squad.start("Go", preset="anvil", check="echo not good; exit 3", check_tries=1).wait(30)
    page.goto(f"/sessions/{report.id}")
    expect(page.locator(".callout.bad")).to_contain_text("Failed: check")
    tabs = {
        "Check": (".output", "not good"),
        "Changes": (".file", re.compile(r"^naïve plan\.txt.*\+three")),
        "Log": (".events", "check failed with exit status 3"),
        "Handoffs": (".document h3", "In a.md"),
        "b/c.md": (".document h3", "In b/c.md"),
    }
    for link, (selector, text) in tabs.items():
        page.get_by_role("link", name=link).click()
        page.reload()
        expect(page.locator(selector)).to_contain_text(text)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert Path(download.value.path()).read_text() == "# In b/c.md"


def test_attempts_stand_side_by_side_and_any_can_be_applied(page, squad, model, repo):
    def script(request):
        return "Done." if request.step else call("write_file", path="who.txt", content=f"{request.model}\n")

    model.script = script
    attempts = {"attempts": ["openai/poor", "openai/good"], "at_once": 1, "check_tries": 1}
    report = squad.start("Go", preset="anvil", check="grep good who.txt", **attempts).wait(30)
    page.goto(f"/sessions/{report.id}/attempts")

    poor, good = page.locator(".attempt").first, page.locator(".attempt").last
    expect(poor).to_contain_text(re.compile(r"The check failed.*\+poor"))
    expect(good).to_contain_text(re.compile(r"Winner.*The check passed.*\+good", re.DOTALL))
    assert poor.bounding_box()["y"] == good.bounding_box()["y"]
    poor.get_by_role("button", name="Apply this one").click()
    page.get_by_label("Repository").fill(str(repo))
    page.get_by_role("button", name="Apply changes").click()
    expect(page.get_by_role("status")).to_contain_text("Applied: 1 file")
    assert (repo / "who.txt").read_text() == "poor\n"


def test_every_view_fits_a_phone_and_an_ask_is_answered_by_touch(browser, site, squad, model):
    long = "unbroken" * 25
    calls = [call("write_file", path=long, content=long), call("save_handoff", path=long, content=long)]
    model.script = [Reply(f"{MARKDOWN}\n{long}", calls), call("run_command", command=f"echo {long}"), Hang()]
    agent = squad.start(long, label=long, preset="anvil", asks=True, approve=["run_command"], metadata={long: long})
    until(squad.asks)
    session = f"/sessions/{agent.id}"
    views = {"/fleet": "td", "/new": "form", f"{session}/fork": "form", f"{session}/changes": ".line"}
    views |= {f"{session}/handoffs": ".document", f"{session}/log": ".event", session: ".ask", "/": ".live .row"}
    with visit(browser, site, **PHONE, **logged_in(site, site.token)) as page:
        page.goto("/")
        for url, selector in views.items():
            go(page, url)
            expect(page.locator(selector).last).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"], url
        page.set_viewport_size({"width": 240, "height": 700})
        go(page, f"{session}/log")
        expect(page.locator(".tabs [aria-current]")).to_be_in_viewport(ratio=0.9)
        page.get_by_role("button", name="Approve").tap()
        assert long in model.wait_for(lambda request: request.step == 2).last


def test_the_theme_is_the_systems_until_it_is_switched(page):
    page.goto("/")
    light, dark = "rgb(250, 250, 251)", "rgb(15, 16, 19)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
