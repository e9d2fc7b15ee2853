import json

import pytest

from squad.core.limits import TOOL_OUTPUT_CHARACTERS
from squad.servers.mcp.hosts import host_named
from squad.tools.pages import longest


def in_bytes(text):
    return len(text.encode())


def escaped_again(text):
    return len(json.dumps({"content": [{"text": text, "type": "text"}], "isError": False}, ensure_ascii=False))


# The name that each host of docs/mcp-hosts.md gives, how it measures a result, and the most that it passes on.
HOSTS = [
    ("@cline/core", escaped_again, 8_000),
    ("claude-code", len, 50_000),
    ("codex-mcp-client", in_bytes, 10_000),
    ("gemini-cli-mcp-client", len, 40_000),
    ("opencode", in_bytes, 51_200),
]


@pytest.mark.parametrize("unit", ["x", "a line\n", '"\\', "漢字"], ids=["plain", "lines", "quotes", "wide"])
@pytest.mark.parametrize(("name", "measure", "most"), HOSTS, ids=[name for name, *_ in HOSTS])
def test_the_longest_result_for_a_host_is_one_that_it_passes_on(name, measure, most, unit):
    host, text = host_named(name), unit * TOOL_OUTPUT_CHARACTERS

    result = longest(lambda length: {"text": text[:length]}, host.sees_whole, most=TOOL_OUTPUT_CHARACTERS)

    assert most / 4 < measure(host.result(result).content[0].text) <= most
