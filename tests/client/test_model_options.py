"""`effort`, `model_options` and `fallbacks`, from a caller or a preset to the request."""

import pytest

from squad import InvalidInputError
from squad.core.options import Options
from squad.testing import Fault, call
from tests.harness import by_task


def write_preset(hub, frontmatter):
    folder = hub.workspace / ".cline" / "agents"
    folder.mkdir(parents=True)
    (folder / "mine.md").write_text(f"---\n{frontmatter}\n---\nWork.")


def test_a_presets_choices_reach_the_model_and_the_callers_outrank_them(hub, squad, model):
    write_preset(hub, "effort: high\nmodelOptions:\n  temperature: 0.2\n  top_k: 20\n  stop: [END]\n  max_tokens: 900")
    model.script = ["Done."]

    squad.start("Go", preset="mine").wait(30)
    squad.start("Go", preset="mine", effort="default", model_options={"seed": 7}).wait(30)

    presets, callers = (request.body for request in model.requests)
    expected = {"reasoning_effort": "high", "temperature": 0.2, "top_k": 20, "stop": ["END"], "max_tokens": 900}
    assert expected.items() <= presets.items()
    assert (callers["seed"], expected.keys() & callers.keys()) == (7, set())


def test_an_effort_that_is_refused_gives_way_and_the_worker_remembers(squad, model):
    refusal = Fault(400, "Unrecognized request argument supplied: reasoning_effort")
    model.script = lambda request: refusal if "reasoning_effort" in request.body else "Done."

    agents = []
    for _ in range(2):
        agents.append(squad.start("Go", model="openai/cannot-think", effort="max"))
        assert agents[-1].wait(30).text == "Done."

    assert [request.body.get("reasoning_effort") for request in model.requests] == ["max", "high", None, None]
    assert [event.kind for event in agents[0].events() if event.type == "notice"] == ["effort", "effort"]


def test_a_model_that_is_known_not_to_reason_is_sent_no_effort(squad, model):
    model.script = ["Done."]

    assert squad.start("Go", model="openai/gpt-4o", effort="high").wait(30).text == "Done."
    assert "reasoning_effort" not in model.requests[0].body


@pytest.mark.parametrize(
    "options",
    [
        *({name: "x"} for name in ("api_base", "api_key", "extra_headers", "extra_body", "model", "mock_response")),
        *({name: ["x"]} for name in ("callbacks", "success_callback", "fallbacks", "provider", "messages", "tools")),
        {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}},
        {"temperature": {"api_base": "x"}},
        {"temperature": float("nan")},
    ],
    ids=str,
)
def test_only_sampling_parameters_are_model_options(options):
    with pytest.raises(InvalidInputError, match=next(iter(options))):
        Options.checked(model_options=options)


def test_a_preset_cannot_redirect_a_call(hub, squad):
    write_preset(hub, "model_options:\n  api_base: elsewhere")

    with pytest.raises(InvalidInputError, match="'api_base' is not a model option"):
        squad.start("Go", preset="mine")


def test_a_presets_fallbacks_never_replace_a_model_that_the_user_named(hub, model):
    write_preset(hub, "provider: openai\nmodel: a\nfallbacks: openai/b, openai/c")
    model.script = lambda request: "Done." if request.model == "c" else Fault(402)

    assert hub.squad(model=None).start("Go", preset="mine").wait(30).model == "openai/c"
    assert hub.squad(model="openai/a").start("Go", preset="mine").wait(30).status == "failed"


def test_subagents_inherit_fallbacks(hub, model):
    script = by_task(parent=[call("start_subagent", task="child"), "Heard."], child=["Done."])
    model.script = lambda request: Fault(402) if (request.task, request.model) == ("child", "a") else script(request)
    squad = hub.squad(model="openai/a")

    squad.start("parent", preset="lead", fallbacks=["openai/b"]).wait(30)

    assert {report.task: report.model for report in squad.subagents()} == {"parent": "openai/a", "child": "openai/b"}


def test_a_fallback_must_be_a_models_name(squad):
    with pytest.raises(InvalidInputError, match="'nonsense' is not a model name"):
        squad.start("Go", fallbacks=["nonsense"])
