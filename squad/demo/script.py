"""The model's part in the demo. Each agent works from what its tools really returned, and keeps no state."""

import asyncio
import json
import re
import shlex
from collections.abc import Callable

from squad.demo.sample import CHECK, PROTECTED, TEST_COMMAND, verdict
from squad.testing import Answer, Request, Script, call

TASK = "Use subagents to fix the logins that expire too soon"
RECON, PLAN = "auth/recon.md", "auth/plan.md"

_STAGES = (
    ("phantom", f"Find where a login's lifetime is checked. Save what you find as the handoff {RECON}."),
    ("oracle", f"Plan the fix from the handoff {RECON}. Save the plan as {PLAN}."),
    ("anvil", f"Execute the handoff {PLAN}."),
    ("inquisitor", f"Review the change against the handoff {PLAN}, and run the tests yourself."),
)


def pipeline(request: Request) -> Answer:
    return _AGENTS[_find(r"You are (\w+)", request.system)](request)


def has_a_part_for(task: str) -> bool:
    return task.startswith((TASK, *(each for _, each in _STAGES)))


def paced(seconds: float) -> Script:
    async def script(request: Request) -> Answer:
        await asyncio.sleep(seconds)
        return pipeline(request)

    return script


def _lead(request: Request) -> Answer:
    """A steer may come before or after the lead has said that it waits, so it counts steers and never steps."""
    told = [message["content"] for message in request.messages[2:] if message["role"] == "user"]
    steers = [text for text in told if "Session ID" in text]
    reports = [_find(r"(?s)\n\n(.*)\n\nSession ID", steer) for steer in steers]
    if refused := next(filter(_is_error, request.results), None):
        return f"I could not delegate. {refused}"
    if len(steers) < len(request.results):
        return f"Waiting for {_STAGES[len(steers)][0]}."
    if steers and not re.match(r'Sub-agent "\w+" completed', steers[-1]):
        return f"I stopped, because {_STAGES[len(steers) - 1][0]} did not finish: {reports[-1]}"
    if len(steers) < len(_STAGES):
        preset, task = _STAGES[len(steers)]
        checked = {"check": CHECK, "protect": [PROTECTED]} if preset == "anvil" else {}
        return call("start_subagent", preset=preset, task=task, **checked)
    return "\n".join(f"{preset}: {report}" for (preset, _), report in zip(_STAGES, reports, strict=True))


def _phantom(request: Request) -> Answer:
    match request.results:
        case []:
            return call("list_files")
        case [files]:
            return call("read_file", path=_find(r"(auth/[a-z]+\.py)", files))
        case [files, source]:
            facts = {"File": _find(r"(auth/[a-z]+\.py)", files), "Check": _find(r"(return .*)", source)}
            return call("save_handoff", path=RECON, content=_document("Recon: times are in seconds", facts))
    return f"One line checks a login's lifetime. See {json.loads(request.last)['path']}."


def _oracle(request: Request) -> Answer:
    match request.results:
        case []:
            return call("read_handoff", path=RECON)
        case [recon]:
            check = _fact(recon, "Check")
            facts = {"File": _fact(recon, "File"), "Replace": check, "With": f"{check} * 60"}
            return call("save_handoff", path=PLAN, content=_document("Plan: compare seconds with seconds", facts))
    return f"It compares seconds with minutes. The fix is in {json.loads(request.last)['path']}."


def _anvil(request: Request) -> Answer:
    """Where a check will find it out, it makes a slip and claims success."""
    is_careless = CHECK in request.system
    is_sent_back = request.messages[-1]["role"] == "user" and "FAILED" in request.last
    match request.results:
        case []:
            return call("read_handoff", path=PLAN)
        case [plan]:
            return call("read_file", path=_fact(plan, "File"))
        case [plan, _]:
            old, new = _fact(plan, "Replace"), _fact(plan, "With")
            return call("edit_file", path=_fact(plan, "File"), old_text=old, new_text=new[:-1] if is_careless else new)
        case [_, _, *_, edit] if _is_error(edit):
            return f"I could not make the change. {edit}"
        case [plan, _, _] if is_sent_back:
            new = _fact(plan, "With")
            return call("edit_file", path=_fact(plan, "File"), old_text=new[:-1], new_text=new)
        case [_, _, _]:
            return "Fixed. All tests pass." if is_careless else call("run_command", command=shlex.join(TEST_COMMAND))
    outcome = "The check caught a typo in my first edit" if is_careless else verdict(request.last)
    return f"Changed {_fact(request.results[0], 'File')}. {outcome}."


def _inquisitor(request: Request) -> Answer:
    match request.results:
        case []:
            return call("read_handoff", path=PLAN)
        case [plan]:
            return [call("read_file", path=_fact(plan, "File")), call("run_command", command=shlex.join(TEST_COMMAND))]
    plan, source, tests = request.results
    if _fact(plan, "With") not in source:
        return "Blocker: the planned change is not in the file."
    if _is_error(tests):
        return f"Blocker: the tests fail. {verdict(tests)}."
    return "No findings. The change matches the plan, and the tests pass."


_AGENTS: dict[str, Callable[[Request], Answer]] = {
    "lead": _lead,
    "phantom": _phantom,
    "oracle": _oracle,
    "anvil": _anvil,
    "inquisitor": _inquisitor,
}


def _is_error(result: str) -> bool:
    return result.startswith("Error: ")


def _document(title: str, facts: dict[str, str]) -> str:
    return f"# {title}\n\n" + "".join(f"- {name}: `{value}`\n" for name, value in facts.items())


def _fact(read_handoff: str, name: str) -> str:
    return _find(rf"- {name}: `(.*?)`", read_handoff)


def _find(pattern: str, text: str) -> str:
    if not (found := re.search(pattern, text)):
        raise ValueError(f"expected {pattern!r} in {text[:200]!r}")
    return found[1]
