"""How soon the web page shows a large store and a long transcript, in Chromium."""

import asyncio
import os
import re
import time

from benchmarks import growths
from benchmarks.model import model_server
from benchmarks.results import show_median
from benchmarks.stack import Stack
from tests.harness.bad_markdown import DRAW, bad_markdown
from tests.harness.browser import Site, chromium, visit

# Playwright's own waits poll too seldom to time anything by.
_PAINTED = """async ([selector, count]) => {
  while (document.querySelectorAll(selector).length !== count) await new Promise(requestAnimationFrame);
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}"""


def run(quick):
    sessions, steps, rounds = (100, 120, 1) if quick else (10_000, 1000, 7)
    with model_server() as model, Stack("--appendonly", "no") as stack:
        long = _fill(stack, model, sessions, steps)
        environment = os.environ | {"SQUAD_REDIS_URL": stack.redis.url}
        site = Site(environment, stack.project, stack.folder / "serve.log")
        with site, chromium() as browser, visit(browser, site) as page:
            page.goto(site.link)
            print(f"  {sessions:,} sessions, and a transcript of {steps:,} steps")
            for what, (milliseconds, limit) in _measures(page, long, steps).items():
                show_median(what, [milliseconds() for _ in range(rounds)], "ms", under=limit)


def _fill(stack, model, sessions, steps):
    with stack.worker(model, "lean"):
        [original] = stack.run(model, 1)
        growths.clone(stack, original, sessions)
        asyncio.run(growths.index_clones(stack))
        [long] = stack.run(model, 1, steps=steps)
    return long


def _measures(page, long, steps):
    """By name: a function that gives one time, and the target."""

    def timed(act, selector, count):
        began = time.perf_counter()
        act()
        page.evaluate(_PAINTED, [selector, count])
        return (time.perf_counter() - began) * 1000

    def load(url, selector, count):
        return timed(lambda: page.goto(url), selector, count)

    def transcript():
        return load(f"/sessions/{long.id}", ".earlier button", 1)

    def whole_transcript():
        transcript()
        return timed(page.get_by_role("button", name=re.compile("earlier")).click, ".step .number", steps)

    def open_a_call():
        whole_transcript()
        return timed(lambda: page.evaluate("document.querySelector('.call summary').click()"), ".output", 1)

    def worst_markdown():
        load("/new", "form", 1)
        return max(drawn["milliseconds"] for drawn in page.evaluate(DRAW, bad_markdown(100_000)))

    return {
        "loading the overview": (lambda: load("/", ".history a.row", 50), 1000),
        "loading it with a filter": (lambda: load("/?status=completed&preset=bench", ".history a.row", 50), 1000),
        "a search that reads every session": (lambda: load("/?search=absent", ".empty", 1), 2000),
        "loading the long transcript, at its end": (transcript, 1000),
        "showing all of it": (whole_transcript, 1000),
        "opening a tool call, with all of it shown": (open_a_call, 100),
        "the slowest Markdown of 100,000 characters": (worst_markdown, 1000),
    }
