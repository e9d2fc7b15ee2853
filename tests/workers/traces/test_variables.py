import json
import re

import pytest
from opentelemetry.semconv._incubating.attributes.gen_ai_attributes import GenAiProviderNameValues

from squad.client import caller_span
from squad.config.traces import trace_variables
from squad_workers.traces import content
from squad_workers.traces.turns import model_attributes
from tests.workers.runtime.test_compose import REQUIRED, ROOT, services

ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector:4318"}
GOOD = f"00-{'a' * 32}-{'b' * 16}-01"


@pytest.mark.parametrize(
    ("variables", "is_on"),
    [
        (ENDPOINT, True),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector/v1/traces"}, True),
        ({"OTEL_TRACES_EXPORTER": "console, OTLP"}, True),
        ({"OTEL_SERVICE_NAME": "shop", "OTEL_EXPORTER_OTLP_ENDPOINT": ""}, False),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "True"}, False),
    ],
)
def test_a_local_worker_gets_the_variables_only_if_they_ask_for_traces(variables, is_on):
    assert trace_variables(variables | {"HOME": "/"}) == (variables if is_on else {})


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (GOOD, GOOD),
        (f"01{GOOD[2:]}-later", GOOD),
        *((bad, None) for bad in (None, "", "nonsense", GOOD.upper(), GOOD[:-1], f"ff{GOOD[2:]}")),
        *((GOOD.replace(digit, "0"), None) for digit in "ab"),
    ],
)
def test_only_a_valid_header_names_the_callers_span_and_the_servers_own_never_does(header, expected, monkeypatch):
    monkeypatch.setenv("TRACEPARENT", GOOD.replace("a", "c"))
    with caller_span.under(header):
        assert caller_span.current() == expected


def test_compose_passes_every_variable_that_the_manual_names_to_the_workers():
    named = re.findall(r"OTEL_[A-Z_]*[A-Z]\b", (ROOT / "docs/traces.md").read_text())
    variables = dict.fromkeys(named, "given")

    assert len(variables) > 8
    assert services(REQUIRED | variables)["worker"]["environment"].items() >= variables.items()


def test_every_provider_that_the_conventions_name_gets_that_name():
    ours = (
        "openai anthropic gemini vertex_ai azure azure_ai bedrock cohere deepseek groq mistral perplexity watsonx xai"
    )
    named = {model_attributes(f"{provider}/model")["gen_ai.provider.name"] for provider in ours.split()}

    assert named == {each.value for each in GenAiProviderNameValues} - {"gcp.gen_ai"}


def test_content_is_the_latest_messages_as_text_that_protobuf_takes():
    messages = [{"role": "user", "content": f"{number} \ud800 {'x' * 100_000}"} for number in range(50)]

    shown = json.loads(content.of_request(messages)["gen_ai.input.messages"].encode())

    assert [message["parts"][0]["content"][:4] for message in shown] == ["46 ?", "47 ?", "48 ?", "49 ?"]
