"""What a provider signed or cached must come back unchanged, also from another worker."""

import asyncio
import json

import pytest

from tests.harness import until
from tests.harness.repos import make_repo
from tests.workers.llm.wires import WIRES


@pytest.fixture(params=["anthropic", "gemini", "openrouter"])
def wire(request):
    """It never answers its second request, and refuses one whose reasoning was changed."""

    class Stalling(WIRES[request.param]):
        async def handle(self, http):
            response = await super().handle(http)
            if len(self.requests) == 2:
                await asyncio.Future()
            return response

    wire = Stalling()
    yield wire
    wire.server.close()


def prompt_of(seen):
    """Without the cache marks, which move with the end, and the lists that are there only to carry one."""

    def unmarked(part):
        part.pop("cache_control", None)
        if isinstance(content := part.get("content"), list) and [block.get("type") for block in content] == ["text"]:
            part["content"] = content[0]["text"]
        return part

    body = json.loads(json.dumps(seen.body), object_hook=unmarked)
    messages = body.pop("messages", None) or body.pop("contents")
    return [json.dumps(part) for part in (body, *messages)]


def test_reasoning_and_the_prompts_prefix_survive_a_resume_on_another_disk(fleet, wire, tmp_path):
    make_repo(fleet.workspace, {"a.py": "print(1)\n"})
    first = fleet.worker(SQUAD_HOME=str(tmp_path / "first"), **wire.environment)
    agent = fleet.squad().start("Read a.py", preset="anvil", model=wire.name, isolation="worktree")
    until(lambda: len(wire.requests) == 2)

    first.kill()
    fleet.worker(SQUAD_HOME=str(tmp_path / "second"), **wire.environment)
    report = agent.wait(30)

    assert (report.text, report.error) == ("Done", None)
    assert (report.usage.requests, report.usage.input_tokens, report.usage.cached_tokens) == (2, 200, 120)
    opening, interrupted, resumed = wire.requests
    assert json.dumps(resumed.body) == json.dumps(interrupted.body)
    assert prompt_of(resumed)[:-2] == prompt_of(opening)
