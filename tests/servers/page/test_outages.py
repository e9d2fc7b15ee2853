from playwright.sync_api import expect

from squad.testing import Gate
from tests.harness.browser import Site, visit


def test_it_says_when_the_server_or_redis_is_lost_and_catches_up(browser, fleet):
    gate = Gate()
    fleet.model.script = [gate.then("Said meanwhile."), "Said after."]
    fleet.worker()
    agent = fleet.squad().start("Go")
    site = Site(fleet.environment, fleet.workspace, fleet.folder / "serve.log")
    with site, visit(browser, site) as page:
        page.goto(site.link.replace("/#", f"/sessions/{agent.id}#"))
        page.may_be_refused = True
        banner = page.locator("#connection")
        expect(page.locator(".doing-now")).to_have_text("Thinking…")

        site.process.kill()
        expect(banner).to_contain_text("Lost the server")
        page.get_by_label("Message").fill("Still there?")
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".problem")).to_contain_text("does not answer")
        gate.open()
        agent.wait(30)
        site.start()
        expect(page.get_by_text("Said meanwhile.")).to_be_visible()
        expect(banner).to_be_empty()

        fleet.redis.kill()
        expect(banner).to_contain_text("Lost Redis")
        page.reload()
        expect(banner).to_contain_text("Lost Redis")
        fleet.redis.start()
        expect(banner).to_be_empty()
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".step .markdown")).to_have_text(["Said meanwhile.", "Said after."])
        expect(page.locator(".told .markdown")).to_have_text(["Go", "Still there?"])
