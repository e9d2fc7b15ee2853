"""What a web app or a long-lived service needs: asyncio, inboxes, typed answers and streamed text."""

import asyncio
import datetime
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel, Field, field_validator

from squad import AsyncSquad, AsyncSubagent, AsyncTools, InvalidInputError, Squad, Subagent, Tools
from squad.testing import Cut, Gate, Reply, call
from tests.harness import by_task, fail_then, until


class Review(BaseModel):
    score: int = Field(ge=0, le=10)
    due: datetime.date | None = None

    @field_validator("score")
    @classmethod
    def _not_seven(cls, score):
        assert score != 7, "seven says nothing"
        return score


@pytest.mark.parametrize(("blocking", "awaited"), [(Squad, AsyncSquad), (Subagent, AsyncSubagent), (Tools, AsyncTools)])
def test_both_clients_have_the_same_api(blocking, awaited):
    def api(kind):
        public = {name: member for name, member in vars(kind).items() if not name.startswith("_")}
        return {
            n: callable(m) and [(p.name, p.default) for p in inspect.signature(m).parameters.values()]
            for n, m in public.items()
        }

    assert api(blocking) == api(awaited)


def test_a_thousand_waits_share_a_few_connections(fleet):
    async def main():
        async with AsyncSquad(fleet.redis.url, model=fleet.model.name) as squad:
            agents = await asyncio.gather(*(squad.start("Go") for _ in range(1000)))
            waits = asyncio.gather(*(agent.wait(100) for agent in agents))
            await asyncio.to_thread(until, lambda: len(fleet.redis.client.pubsub_channels()) == 1000)
            connections = len(fleet.redis.client.client_list())
            await asyncio.gather(*(agent.cancel() for agent in agents))
            return connections, {report.status for report in await waits}

    connections, statuses = asyncio.run(main())

    assert connections <= 12
    assert statuses == {"cancelled"}


def test_each_steer_of_an_inbox_goes_to_one_reader_with_its_metadata(hub, squad, model):
    model.script, inbox = ["Done."], f"reviews {squad.conversation}"
    for number in range(12):
        hub.squad().start("Go", inbox=inbox, metadata={"pr": number, "tags": [], "big": 2**63})

    def read(_):
        return [steer.report.metadata for steer in hub.squad().steers(30, inbox=inbox)]

    with ThreadPoolExecutor() as readers:
        seen = [metadata for some in readers.map(read, range(3)) for metadata in some]

    assert sorted(seen, key=lambda m: m["pr"]) == [{"pr": number, "tags": [], "big": 2**63} for number in range(12)]


def test_a_steer_stays_with_a_slow_reader_and_comes_back_from_a_dead_or_failed_one(fleet, monkeypatch):
    monkeypatch.setattr("squad.store.connection._POLL_SECONDS", 0.1)
    program = (
        "import squad, sys\nfor s in squad.Squad().steers(inbox='jobs', follow=True): print(s.id, flush=True); input()"
    )
    environment = fleet.environment | {"SQUAD_LEASE_SECONDS": "3"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    squad = fleet.squad()
    with subprocess.Popen([sys.executable, "-c", program], env=environment, **pipes) as reader:
        squad.start("Go", inbox="jobs").cancel()
        id = reader.stdout.readline().strip()
        with pytest.raises(TimeoutError):
            next(squad.steers(4, inbox="jobs"))
        reader.kill()

    with pytest.raises(ZeroDivisionError):
        for steer in squad.steers(30, inbox="jobs"):
            assert steer.id == id
            raise ZeroDivisionError

    assert [steer.id for steer in squad.steers(8, inbox="jobs")] == [id]
    assert list(squad.steers(inbox="jobs")) == list(squad.steers()) == []


def test_a_mismatch_is_asked_again_and_the_output_is_typed(hub, squad, model):
    good = 'Here:\n```json\n{"score": 9, "due": "2030-01-02"}\n```'
    model.script = ["Looks fine!", '{"score": 11, "due": "soon"}', good]

    agent = squad.start("Review", output=Review)

    assert agent.wait(30).output == Review(score=9, due=datetime.date(2030, 1, 2))
    assert '"maximum": 10' in model.requests[0].system
    assert "not valid JSON" in model.requests[1].last
    assert ("$.score: 11 is greater" in model.requests[2].last, "$.due" in model.requests[2].last) == (True, True)
    assert hub.squad().subagent(agent.id).get().output == {"score": 9, "due": "2030-01-02"}
    assert [steer.report.output.score for steer in squad.steers(output=Review)] == [9]


@pytest.mark.parametrize(("answer", "calls", "hint"), [("{}", 4, "After 4 tries"), ('{"score": 7}', 1, "says nothing")])
def test_an_answer_that_never_fits_is_not_completed(squad, model, answer, calls, hint):
    model.script = lambda request: answer

    (report,) = squad.map(["Review"], output=Review)

    assert (report.status, report.output, len(model.requests)) == ("failed", None, calls)
    assert hint in report.error


def test_only_a_parents_last_word_must_fit(squad, model):
    gate = Gate()
    silent = call("start_subagent", task="child", notifyParent=False)
    model.script = by_task(parent=[silent, "Waiting.", '{"score": 1}'], child=[gate.then("Free text.")])
    parent = squad.start("parent", preset="lead", output=Review)
    until(lambda: parent.get().status == "waiting")

    gate.open()

    assert parent.wait(30).output == Review(score=1)


@pytest.mark.parametrize(
    "options", [{"output": object()}, {"metadata": {"a": object()}}, {"metadata": {"a": "x" * 70_000}}, {"inbox": ""}]
)
def test_bad_options_are_refused(squad, options):
    with pytest.raises(InvalidInputError):
        squad.start("Go", **options)


def replies_in(events):
    replies, text = [], ""
    for event in events:
        if event.type == "text":
            text = text[: event.offset] + event.text
        elif event.type == "reply":
            replies.append(text)
            text = ""
    return replies


def test_text_is_streamed_from_the_moment_that_it_is_asked_for_and_never_missing(squad, model):
    gate, long = Gate(), "A long answer. " * 50
    model.script = [gate.then(Reply("Let me look.", [call("list_skills")])), long]
    agent = squad.start("Go")
    model.wait_for(lambda request: True)
    stream = agent.events(text=True)
    events = [next(stream)]

    gate.open()
    events += stream

    assert [bool(request.body.get("stream")) for request in model.requests] == [False, True]
    assert replies_in(events) == ["Let me look.", long]
    for index, event in enumerate(events):
        assert list(agent.events(after=event.id, text=True)) == events[index + 1 :]
    assert "text" not in {event.type for event in agent.events()}


def test_a_cut_stream_is_retried_and_its_text_begins_again(squad, model):
    model.script = fail_then(Cut("Wrong start"), "Right.")

    events = list(squad.start("Go", stream=True).events(text=True))

    assert [request.body["stream"] for request in model.requests] == [True, True]
    assert replies_in(events) == ["Right."]


def test_anthropic_schemas_are_the_same_tools(squad):
    tools = squad.tools()
    functions = [schema["function"] for schema in tools.schemas]

    assert [tuple(schema) for schema in tools.anthropic_schemas] == [("name", "description", "input_schema")] * 13
    assert [tuple(schema.values()) for schema in tools.anthropic_schemas] == [tuple(f.values()) for f in functions]
