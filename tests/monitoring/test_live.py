import json

from squad.testing import Fault, call


def script(request):
    if request.model in ("locked", "down"):
        return Fault(401, "Bad key") if request.model == "locked" else Fault(503, "Overloaded", retry_after=0.01)
    if request.model == "lazy":
        return "Hello."
    if not request.results:
        return call("read_handoff", path="word.txt")
    return Fault(400, "Bad signature") if request.model == "picky" else json.loads(request.last)["content"]


def live(hub, *arguments):
    result = hub.command("doctor", "--live", "--json", *arguments)
    findings = json.loads(result.stdout)["findings"]
    return result.returncode, [(each["status"], each["text"]) for each in findings if each["check"] == "live"]


def test_each_route_is_tried_and_nothing_is_left_behind(hub, squad, model):
    model.script = script

    _, [(status, text)] = live(hub)

    assert (status, len(model.requests)) == ("ok", 2)
    assert f"openai/{model.requests[0].model} called a tool and used its result" in text
    assert "doctor" not in [report.label for report in squad.recent()]


def test_it_says_what_failed(hub, model):
    model.script = script

    code, findings = live(hub, *(f"--model=openai/{name}" for name in ("locked", "down", "lazy", "picky")))

    assert (code, {status for status, _ in findings}) == (1, {"problem"})
    assert [text for _, text in findings] == [
        "openai/locked failed before any tool call. openai/locked answered 401: Bad key (check OPENAI_API_KEY)",
        "openai/down failed before any tool call. openai/down answered 503: Overloaded",
        "openai/lazy answered without calling the tool.",
        "openai/picky failed after the tool's result. openai/picky answered 400: Bad signature",
    ]
