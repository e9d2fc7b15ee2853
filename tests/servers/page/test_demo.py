import signal
from pathlib import Path

import psutil
from playwright.sync_api import expect

from tests.harness import clean_environment, until
from tests.harness.browser import Site, visit


def processes_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(folder))]


def test_the_demo_serves_a_fleet_at_work_until_ctrl_c_and_leaves_nothing(browser, tmp_path):
    environment = clean_environment() | {"SQUAD_HOME": str(tmp_path / "home")}
    with Site(environment, tmp_path, tmp_path / "demo.log", ("demo", "--serve")) as site:
        try:
            with visit(browser, site) as page:
                page.goto(site.link)
                page.locator("a.row[data-depth='1']", has_text="security").click()
                expect(page.locator(".draft")).not_to_be_empty()
                page.keyboard.press("s")
                page.get_by_role("button", name="Please log in again").click()
                page.locator(".history a.row", has_text="logout countdown").click()
                page.get_by_role("link", name="Attempts").click()
                expect(page.locator(".attempt .badge")).to_have_text(["failed", "completed"])
                expect(page.locator(".attempt.won")).to_contain_text("+    return max(")
                page.keyboard.press("s")
                page.locator("a.row", has_text="login expiry").click()
                page.get_by_role("link", name="Handoffs").click()
                expect(page.locator(".document")).to_contain_text("seconds")
                server = page.evaluate("import('/static/lib/api.js').then((api) => api.get('/server'))")
                folder = Path(server["cwd"]).parent
                assert processes_in(folder)
        finally:
            site.process.signal(signal.SIGINT)
            status = site.process.wait(60)

    assert (status, "Traceback" in site.log.read_text()) == (0, False), site.log.read_text()
    assert (folder.exists(), (tmp_path / "home").exists()) == (False, False)
    until(lambda: not processes_in(folder))
