"""What the page can do to sessions."""

import re

from playwright.sync_api import expect

from squad.core.options import StartOptions
from squad.testing import Gate, Hang, call
from tests.harness import by_task, until
from tests.harness.browser import go, logged_in, visit
from tests.harness.media import picture
from tests.harness.repos import git

IMAGE = {"name": "shot.png", "mimeType": "image/png", "buffer": picture()}
WRITE = call("write_file", path="new.txt", content="three\n")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def session_shown(page, squad, other_than=None):
    expect(page).to_have_url(re.compile(rf"/sessions/(?!{other_than})\w+$"))
    return squad.subagent(page.url.rpartition("/")[2]).wait(30)


def test_the_form_has_every_option_and_starts_after_a_refusal(page, squad, model, repo, site):
    page.may_be_refused = True
    model.script = ['{"ok": true}']
    page.goto("/new")
    offered = page.locator("form [name]").evaluate_all("fields => fields.map(field => field.name)")
    assert {name.partition(".")[0] for name in offered} >= StartOptions.__optional_keys__
    page.get_by_label("Task").fill("Do it")
    page.locator("[name=preset]").select_option("anvil")
    page.get_by_label("Isolate it").check()
    page.get_by_text("More options").click()
    fields = {"label": "mine", "cwd": str(repo), "check": "true", "budget.requests": "lots", "conversation": "ours"}
    fields |= {"metadata": '{"ticket": 7}', "model_options": '{"temperature": 0.5}', "instructions": "Be brief."}
    for name, value in (fields | {"output_schema": '{"type": "object"}', "priority": "high"}).items():
        page.locator(f"[name='{name}']").fill(value)
    page.reload()
    expect(page.locator("[name=preset]")).to_have_value("anvil")
    page.get_by_label("Files to attach").set_input_files(IMAGE)
    press(page, "Start")
    expect(page.locator(".problem")).to_contain_text("requests")
    assert squad.recent(1) == []

    page.get_by_label("Most requests").fill("5")
    press(page, "Start")
    report = session_shown(page, squad)
    assert (report.task, report.label, report.preset, report.conversation) == ("Do it", "mine", "anvil", "ours")
    assert (report.metadata, report.check.passed, report.patch, report.output) == (
        {"ticket": 7},
        True,
        "",
        {"ok": True},
    )
    assert site.fleet.redis.client.hget(f"squad:session:{report.id}", "priority") == b"high"
    [request] = model.requests
    assert (request.body["temperature"], "Be brief." in request.system, "ask_user" in request.tools) == (
        0.5,
        True,
        True,
    )
    expect(page.get_by_alt_text("shot.png")).to_be_visible()
    go(page, "/new")
    expect(page.get_by_label("Label")).to_be_empty()


def test_what_is_typed_during_a_send_is_kept_and_a_removed_file_is_not_sent(page, squad, model):
    held = []
    agent = squad.start("Go")
    agent.wait(30)
    page.goto(f"/sessions/{agent.id}")
    page.route("**/messages", lambda route: held.append(route))
    page.locator("[type=file]").set_input_files(IMAGE)
    press(page, "Remove files")
    page.get_by_label("Message").fill("First")
    page.keyboard.press("Control+Enter")
    # Not in the route's handler, which can run while Control is still down.
    until(lambda: page.title() and held)
    page.keyboard.type("Next")
    held[0].continue_()
    expect(page.locator(".told:not(.unread) .markdown")).to_have_text(["Go", "First"])
    expect(page.get_by_label("Message")).to_have_value("Next")
    expect(page.get_by_alt_text("shot.png")).to_have_count(0)


def test_a_start_whose_answer_was_lost_is_not_doubled(page, squad):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.may_be_refused = True
    page.goto("/new")
    page.route("**/v1/sessions", lose_the_answer, times=1)
    page.get_by_label("Task").fill("Once")
    press(page, "Start")
    expect(page.locator(".problem")).to_contain_text("does not answer")
    press(page, "Start")
    assert [session_shown(page, squad).id] == [report.id for report in squad.recent(5)]


def test_message_fork_cancel_and_delete(page, squad, model):
    gate = Gate()
    model.script = [gate.then("First."), "Second.", Hang()]
    agent = squad.start("Go", asks=True)
    model.wait_for(bool)
    page.goto(f"/sessions/{agent.id}")
    page.get_by_label("Message").fill("And then?")
    page.locator("[type=file]").set_input_files(IMAGE)
    press(page, "Send")
    expect(page.locator(".unread")).to_contain_text("And then?")
    gate.open()
    expect(page.locator(".step .markdown")).to_have_text(["First.", "Second."])
    expect(page.locator(".unread")).to_have_count(0)
    expect(page.get_by_alt_text("shot.png")).to_be_visible()

    page.get_by_title("Fork after step 1").click()
    page.get_by_label("Message").fill("Another way")
    page.get_by_label("Label").fill("other")
    page.get_by_label("May it ask me?").select_option("No")
    expect(page.get_by_label("Most dollars")).to_have_attribute("placeholder", "As it is")
    press(page, "Fork")
    fork = session_shown(page, squad, other_than=agent.id)
    assert (fork.label, fork.conversation) == ("other", agent.get().conversation)
    expect(page.locator(".told .markdown")).to_have_text(["Go", "Another way"])
    forked = model.wait_for(lambda request: "Another way" in request.last)
    assert ("ask_user" in model.requests[0].tools, "ask_user" in forked.tools) == (True, False)
    expect(page.locator(".badge")).to_have_text("completed")

    agent.message("Hang")
    for all_of_it in (False, True):
        page.get_by_label("Message").fill("Hang")
        press(page, "Send")
        expect(page.locator(".badge")).to_have_text("running")  # Each status has its own buttons.
        press(page, "Cancel")
        page.get_by_label("Stop the rest of its conversation too").set_checked(all_of_it)
        press(page, "Cancel session")
        expect(page.locator(".badge")).to_have_text("cancelled")
        assert (agent.wait(30) if all_of_it else agent.get()).settled == all_of_it

    press(page, "Delete")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.go_forward()

    page.may_be_refused = True
    press(page, "Delete")
    press(page, "Delete conversation")
    expect(page.get_by_text("Nothing has finished yet")).to_be_visible()
    assert squad.recent(1) == []


def test_each_way_to_answer_an_ask(page, squad, model):
    command = call("run_command", command="echo it ran")
    question = call("ask_user", question="Which?", options=["Red", "Blue"])
    echo = lambda request: request.last  # noqa: E731
    model.script = by_task(Run=[command, echo], Twice=[command, command, echo], Ask=[question, echo])
    ways = {
        "approves": ("Run", "", "Approve", "it ran"),
        "always": ("Twice", "", "Always", "it ran"),
        "denies": ("Run", "Not today", "Deny", "Not today"),
        "chooses": ("Ask", "", "Blue", "Blue"),
        "types": ("Ask", "Green", "Answer", "Green"),
        "declines": ("Ask", "You choose", "Decline", "You choose"),
    }
    options = {"preset": "anvil", "asks": True, "approve": ["run_command"]}
    agents = {label: squad.start(task, label=label, **options) for label, (task, *_) in ways.items()}
    page.goto("/")
    for label, (_, typed, button, heard) in ways.items():
        card = page.locator(".ask", has=page.get_by_role("link", name=label))
        card.get_by_role("textbox").fill(typed)
        press(card, button)
        assert heard in agents[label].wait(30).text
        expect(card).to_have_count(0)  # The others move up then, and take no click while they do.
    expect(page.get_by_role("heading", name="Waiting for you")).to_be_hidden()


def test_an_ask_that_has_just_moved_under_the_pointer_takes_no_click(page, squad, model):
    model.script = [call("run_command", command="true"), "Done."]
    for _ in range(2):
        squad.start("Go", preset="anvil", asks=True, approve=["run_command"])
    page.goto("/")
    expect(page.locator(".ask")).to_have_count(2)
    page.evaluate(
        """() => new MutationObserver(() => {
            window.wasHeld = document.querySelector(".ask .primary").disabled;
        }).observe(document.querySelector(".ask-grid"), { childList: true })"""
    )
    squad.asks()[0].approve()
    expect(page.locator(".ask")).to_have_count(1)
    assert page.evaluate("window.wasHeld")
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()


def test_apply_to_files_and_to_a_branch_and_undo(page, squad, model, repo):
    page.may_be_refused = True
    model.script = [WRITE, "Done."]
    report = squad.start("Go", preset="anvil", isolation="worktree").wait(30)
    page.goto(f"/sessions/{report.id}/changes")

    def act(verb, **fields):
        press(page, verb)
        for name, value in ({"cwd": str(repo)} | fields).items():
            page.locator(f"dialog [name={name}]").fill(value)
        press(page, f"{verb} changes")

    (repo / "new.txt").write_text("mine\n")
    act("Apply")
    expect(page.locator("dialog .problem")).to_contain_text("new.txt")
    (repo / "new.txt").unlink()
    press(page, "Apply changes")
    expect(page.locator("dialog")).to_have_count(0)
    assert (repo / "new.txt").read_text() == "three\n"

    act("Undo")
    expect(page.get_by_role("status")).to_contain_text("Undone: 1 file")
    assert not (repo / "new.txt").exists()

    act("Apply", branch="theirs", message="Add a file")
    expect(page.locator("dialog")).to_have_count(0)
    assert git(repo, "log", "-1", "--format=%s", "theirs") == "Add a file"


def test_the_keyboard_is_enough(page, squad, model):
    model.script = [call("run_command", command="echo it ran"), "Done.", "Again."]
    keys = page.keyboard

    def tab_to(locator):
        expect(locator).to_be_visible()
        for _ in range(40):
            if locator.evaluate("element => element === document.activeElement"):
                return
            keys.press("Tab")
        raise AssertionError(f"Tab does not reach {locator}")

    agent = squad.start("Find me", preset="anvil", asks=True, approve=["run_command"])
    page.goto("/")
    expect(page.locator(".ask")).to_be_visible()
    keys.press("a")
    keys.press("Enter")
    tab_to(page.get_by_role("button", name="Approve"))
    assert len(squad.asks()) == 1
    keys.press("Enter")
    agent.wait(30)

    keys.press("/")
    keys.type("find")
    keys.press("Escape")
    expect(page.get_by_role("heading", name="Matches")).to_be_visible()
    expect(page.locator(".history a.row")).to_have_count(1)
    keys.press("j")
    keys.press("Enter")
    tab_to(page.locator(".call summary"))
    keys.press("Enter")
    expect(page.locator(".output")).to_contain_text("it ran")
    keys.press("m")
    keys.type("More")
    keys.press("Control+Enter")
    expect(page.get_by_text("Again.")).to_be_visible()
    keys.press("Escape")
    keys.press("]")
    expect(page).to_have_url(re.compile("/changes$"))
    keys.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("New session")
    keys.press("Escape")

    model.script = ["Started."]
    keys.press("n")
    keys.type("By keyboard")
    keys.press("Control+Enter")
    assert session_shown(page, squad).task == "By keyboard"


def test_the_read_token_sees_everything_and_is_offered_nothing(browser, site, squad, model):
    model.script = [WRITE, call("ask_user", question="Which?", options=["Red"])]
    agent = squad.start("Go", preset="anvil", asks=True)
    until(squad.asks)
    reading = re.compile("^(Keys|◐|Report|Transcript|Download)$")
    with visit(browser, site, **logged_in(site, site.read_token)) as page:
        page.goto("/")
        for url, text in {
            "/": "somebody else must answer",
            f"/sessions/{agent.id}": "write_file",
            f"/sessions/{agent.id}/changes": "+three",
            "/new": "Your token can only read",
        }.items():
            go(page, url)
            expect(page.get_by_text("Read only")).to_be_visible()
            expect(page.get_by_text(text)).to_be_visible()
            expect(page.locator("button:visible, .button:visible").filter(has_not_text=reading)).to_have_count(0)


def test_logging_in_keeps_the_url_and_logging_out_forgets_the_token(browser, site, squad):
    with visit(browser, site) as page:
        page.may_be_refused = True
        page.goto("/fleet")
        page.get_by_label("Token").fill("wrong")
        press(page, "Log in")
        expect(page.locator(".problem")).to_contain_text("token")
        page.get_by_label("Token").fill(site.token)
        press(page, "Log in")
        expect(page.get_by_role("heading", name="Workers")).to_be_visible()
        press(page, "Log out")
        expect(page.get_by_label("Token")).to_be_visible()
        page.goto(f"/#token={site.token}")
        expect(page.get_by_role("heading", name="Sessions")).to_be_visible()
        assert "token" not in page.url
