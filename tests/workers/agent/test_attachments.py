"""Images, PDFs and text files, from the caller or a tool to the model."""

import asyncio
import base64
import io
import json
import sys

import pytest
from PIL import Image

from squad import Budget, InvalidInputError
from squad.core import limits
from squad.core.media import attached
from squad.core.messages import with_attachments
from squad.core.reports import Usage
from squad.store.packing import decompress
from squad.testing import Fault, call
from squad_workers.agent.attachments import Showing, Sight
from squad_workers.agent.history import Compaction, History
from squad_workers.agent.model import Failure, ModelError, Reply, Request
from squad_workers.llm.facts import model_facts
from tests.harness.media import pdf, picture
from tests.workers.extensions.helpers import start, worker, write_servers

RED, BLUE = (255, 0, 0), (0, 0, 255)


def parts(messages, kind):
    lists = [message["content"] for message in messages if isinstance(message["content"], list)]
    return [part[kind] for content in lists for part in content if part["type"] == kind]


def colours(messages):
    images = [base64.b64decode(part["url"].partition(",")[2]) for part in parts(messages, "image_url")]
    return [Image.open(io.BytesIO(image)).getpixel((0, 0)) for image in images]


@pytest.fixture
def files(hub, monkeypatch):
    monkeypatch.chdir(hub.workspace)
    contents = {"red.png": picture(), "blue.png": picture(colour="blue"), "cut.png": picture()[:60]}
    for name, content in (contents | {"spec.pdf": pdf(), "notes.txt": b"ZX-4471"}).items():
        (hub.workspace / name).write_bytes(content)


def test_files_go_with_a_task_and_a_message(squad, model, files):
    model.script = lambda request: "Seen."
    agent = squad.start("Look", files=["red.png", "spec.pdf", "notes.txt"])
    assert agent.wait(30).task == "Look"
    agent.message("And this", files=["blue.png"])
    assert agent.wait(30).status == "completed"

    request = model.requests[-1]
    assert colours(request.messages) == [RED, BLUE]
    [document] = parts(request.messages, "file")
    assert document["file_data"] == "data:application/pdf;base64," + base64.b64encode(pdf()).decode()
    assert request.task.endswith("[Attached: notes.txt]ZX-4471")
    assert agent.transcript()[0] == {"role": "user", "content": "Look"}


def test_a_batch_stores_a_shared_file_once_and_a_bad_file_fails_only_its_item(hub, squad, model, files):
    model.script = lambda request: str(colours(request.messages))
    items = [{"task": "Bad", "files": ["cut.png"]}, "A", "B"]

    bad, *good = sorted(squad.map(items, files=["red.png"]), key=lambda report: report.index)

    assert "'cut.png' is damaged" in bad.error
    assert [report.text for report in good] == [str([RED])] * 2
    blobs = hub.redis.client.hvals(f"squad:blobs:{good[0].conversation}")
    assert sum(decompress(blob.removeprefix(b"\xffsquad:z")).startswith(b"\x89PNG") for blob in blobs) == 1


@pytest.mark.parametrize(
    ("given", "complaint"),
    [(["gone.png"], "No such file"), (["."], "not a regular file"), ("red.png", "files"), (["red.png"] * 21, "20")],
)
def test_bad_files_start_nothing(squad, model, files, given, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        squad.start("Look", files=given)

    assert not model.requests


def test_read_file_shows_an_image_after_the_results_of_its_step(squad, model, files):
    model.script = [[call("read_file", path=path) for path in ("red.png", "cut.png", "blue.png")], "Seen."]

    assert squad.start("Look").wait(30).text == "Seen."

    request = model.requests[-1]
    assert [message["role"] for message in request.messages[-4:]] == ["tool", "tool", "tool", "user"]
    assert colours(request.messages[-1:]) == [RED, BLUE]
    assert request.results[0] == "[red.png: an image of 30 x 20 pixels]"
    assert request.results[1].startswith("Error: The image 'cut.png' is damaged")


def test_an_image_that_the_provider_refuses_does_not_end_the_session(squad, model, files):
    model.script = lambda request: Fault(400) if BLUE in colours(request.messages) else request.last
    agent = squad.start("Look", files=["red.png"])
    agent.wait(30)
    agent.message("And this", files=["blue.png"])

    assert "You cannot see blue.png: the model's provider refused it" in agent.wait(30).text
    assert colours(model.requests[-1].messages) == [RED]
    assert [event.kind for event in agent.events(follow=False) if event.type == "notice"].count("file_not_shown") == 1
    agent.message("Go on", files=["spec.pdf"])
    assert agent.wait(30).status == "completed"
    assert (colours(model.requests[-1].messages), len(parts(model.requests[-1].messages, "file"))) == ([RED], 1)


def test_a_budget_reserves_for_a_pdf(hub, squad, model, files):
    model.script = lambda request: "Seen."
    (hub.workspace / "long.pdf").write_bytes(pdf(20))
    agents = [squad.start("Look", files=[name], budget=Budget(tokens=100_000)) for name in ("spec.pdf", "long.pdf")]

    assert [agent.wait(30).finish_reason == "budget" for agent in agents] == [False, True]


SERVER = """import json, sys
ODD = {"properties": {"$filter": {"type": "string", "required": True}}, "required": True, "oneOf": [{}]}
TOOLS = [{"name": "shoot", "inputSchema": ODD, "outputSchema": {"type": "array"}}, {"name": "bare"}]
for m in map(json.loads, sys.stdin):
    said = {"type": "text", "text": json.dumps(m.get("params", {}).get("arguments"))}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "camera", "version": "1"}},
        "tools/list": {"tools": TOOLS},
        "tools/call": {"content": [said, {"type": "image", "mimeType": "image/png", "data": sys.argv[1]}]},
    }.get(m["method"])
    if "id" in m:
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **reply}), flush=True)
"""


def test_an_mcp_tool_with_an_invalid_schema_works_and_shows_its_image(fleet):
    arguments = ["-c", SERVER, base64.b64encode(picture()).decode()]
    write_servers(fleet.folder, camera={"command": sys.executable, "args": arguments})
    worker(fleet, SQUAD_MCP_CONFIG="mcp.json")

    assert start(fleet, "mcp__camera", [call("mcp__camera__shoot", _filter="x")]).wait(60).text == "Done."

    request = fleet.model.requests[-1]
    assert "mcp__camera__bare" in request.tools
    assert json.loads(request.results[0].splitlines()[0]) == {"$filter": "x"}
    assert colours(request.messages) == [RED]


def message_with(*contents):
    files = [attached(f"file{index}", content) for index, content in enumerate(contents)]
    message = with_attachments({"role": "user", "content": "Look"}, [file.attachment for file in files])
    return message, {file.blob.digest: file.blob.data for file in files}


def shown(sight, *messages, error=None):
    sent = []

    class Model:
        async def complete(self, request):
            sent.append(request.messages)
            if error:
                raise error
            return Reply({}, Usage())

    async def read(digest):
        return next(blobs[digest] for _, blobs in messages if digest in blobs)

    async def announce(kind, text):
        pass

    asyncio.run(Showing(Model(), sight, read, announce).complete(Request([message for message, _ in messages])))
    return sent[-1]


def test_a_model_that_cannot_see_is_told_so_in_plain_text():
    assert (model_facts("openai/gpt-4o").sight, model_facts("openai/gpt-3.5-turbo").sight.images) == (Sight(), False)

    [message] = shown(Sight(images=False, pdfs=False), message_with(picture(), pdf(), b"Hello"))

    assert "You cannot see file0: this model does not take images" in message["content"]
    assert "You cannot see file1: this model does not take PDFs" in message["content"]
    assert message["content"].endswith("Hello")


def test_the_oldest_files_make_way_in_a_full_request():
    old, new = shown(Sight(), message_with(picture()), message_with(pdf(limits.PDF_PAGES)))

    assert "You cannot see file0" in old["content"]
    assert len(parts([new], "file")) == 1


def test_a_refusal_with_another_cause_is_reported():
    with pytest.raises(ModelError, match="Bad temperature"):
        shown(Sight(), message_with(picture()), error=ModelError("Bad temperature", Failure.REFUSED, status=400))


def test_files_count_in_the_window_and_one_that_cannot_fit_is_left_out():
    task, _ = message_with(pdf(10))
    roomy, tight = (History("", [], [task], Compaction(), window).request() for window in (100_000, 16_000))

    assert 20_000 < roomy.size.estimate < 20_200
    assert tight.size.estimate < 200
    assert "You cannot see file0: it does not fit your context" in tight.messages[1]["content"]


def test_the_commands_attach_files(hub, model, files):
    model.script = lambda request: str(colours(request.messages))

    first = json.loads(hub.command("run", "Look", "--preset", "phantom", "--file", "red.png", "--json").stdout)
    second = hub.command("message", first["id"], "And this", "--file", "blue.png", "--wait")

    assert (first["text"], second.stdout) == (str([RED]), f"{[RED, BLUE]}\n")
