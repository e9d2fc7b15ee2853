"""The model's part in `squad demo --serve`. It also has an answer for whatever a visitor starts or says."""

import asyncio
import re

from squad.demo import scenes, script
from squad.testing import Answer, Reply, Request, call

_PAUSE_SECONDS = 0.6
_STEER = 'Sub-agent "'

_TO_A_VISITOR = """\
I am a **script**, so I cannot do that. Everything around me is real, though: this reply went from a worker through \
Redis to your browser as I wrote it.

For a real model, set a key and run:

```sh
export ANTHROPIC_API_KEY=...
squad serve
```"""

_COUNTDOWN = '''\
"""How long a login has left."""

from auth.tokens import LIFETIME_MINUTES


def seconds_left(issued_at, now):
{body}
'''
_CARELESS = "    return issued_at + LIFETIME_MINUTES * 60 - now"
_CAREFUL = "    expires_at = issued_at + LIFETIME_MINUTES * 60\n    return max(expires_at - now, 0)"

# By label: the task, the file to read, and the findings.
_REVIEWS = {
    "security": (
        "Look for ways to keep a login alive for too long.",
        "auth/tokens.py",
        """\
## Two findings, and neither blocks the release

| Severity | Where | Finding |
|---|---|---|
| Medium | `is_valid` | A login cannot be revoked, so a stolen one works until it expires |
| Low | `is_valid` | It trusts `now`, so a server whose clock is slow accepts old logins |

### Revoking

The function sees only *when* a login was issued. The smallest fix is to keep, for each user, the time of their last \
change of password, and to refuse whatever is older:

```python
def is_current(issued_at, password_changed_at):
    return issued_at >= password_changed_at
```

### What holds

- A login from the future is refused, by the `0 <=` on the left.
- The lifetime is a constant, so no request can stretch it.
- Nothing here is logged, so no token can leak that way.""",
    ),
    "tests": (
        "Find what the tests leave out.",
        "test_tokens.py",
        """\
## The boundaries are covered, but two cases are not

The three tests pin down the last valid second, the first invalid one, and a login from the future. I would add:

1. **The moment of issue.** `is_valid(issued_at=5, now=5)` should hold, and a slip from `<=` to `<` goes unnoticed.
2. **Fractions of a second.** Callers pass `time.time()`, and every test passes whole numbers.

```python
def test_is_valid_at_once(self):
    self.assertTrue(is_valid(issued_at=5, now=5))
```

> The tests spell out 1800 and do not compute it from the constant. Keep that: it is why they catch a wrong unit.""",
    ),
    "naming": (
        "Check that the names say what they hold.",
        "auth/tokens.py",
        """\
The module says that times are in **seconds**, but its constant is in **minutes**. Rename it to `LIFETIME_SECONDS`, \
and convert once, where it is defined.""",
    ),
}


async def answer(request: Request) -> Answer:
    await asyncio.sleep(_PAUSE_SECONDS)
    if _is_from_a_visitor(request):
        return _TO_A_VISITOR
    if request.task.startswith(scenes.COUNTDOWN):
        return _countdown(request)
    if request.task.startswith(scenes.WORDING):
        return _wording(request)
    if request.task.startswith(scenes.REVIEW):
        return _review_lead(request)
    for task, path, findings in _REVIEWS.values():
        if request.task.startswith(task):
            return await _reviewer(request, path, findings)
    return script.pipeline(request) if script.has_a_part_for(request.task) else _TO_A_VISITOR


def _is_from_a_visitor(request: Request) -> bool:
    is_told = request.step > 0 and request.messages[-1]["role"] == "user"
    return is_told and not request.last.startswith((_STEER, "[From squad]"))


def _countdown(request: Request) -> Answer:
    is_careless = scenes.SMALL.endswith(request.model)
    match request.results:
        case []:
            return call("read_file", path="auth/tokens.py")
        case [_]:
            content = _COUNTDOWN.format(body=_CARELESS if is_careless else _CAREFUL)
            return call("write_file", path="auth/countdown.py", content=content)
    return (
        "Added `seconds_left`."
        if is_careless
        else "Added `seconds_left`, which stops at **zero** once a login expires."
    )


def _wording(request: Request) -> Answer:
    if not request.results:
        options = ["You were logged out after 30 minutes", "Please log in again"]
        question = call("ask_user", question="Should the message give the reason, or only the remedy?", options=options)
        return Reply("The message names a function, where it should say what to do next.", [question])
    return f"You said:\n\n> {request.last}\n\nA real model would now plan that change. This one is a script."


def _review_lead(request: Request) -> Answer:
    """It goes round for as long as the visitor likes, so that there is always a live tree to be had."""
    calls = [each["function"]["name"] for message in request.messages for each in message.get("tool_calls") or ()]
    steers = sum(len(re.findall(f"(?m)^{_STEER}", str(each["content"]))) for each in request.messages[2:])
    if not calls or (calls[-1] == "ask_user" and "again" in request.last):
        starts = [
            call("start_subagent", preset="inquisitor", label=label, task=task)
            for label, (task, *_) in _REVIEWS.items()
        ]
        return Reply("I will have three reviewers read it, each for one thing.", starts)
    if calls[-1] == "ask_user":
        return "The review is over. Nothing in it blocks the release."
    if steers < calls.count("start_subagent"):
        return "Waiting for the reviewers."
    return call(
        "ask_user", question="All three reviewers have reported. What next?", options=["Review again", "Finish"]
    )


async def _reviewer(request: Request, path: str, findings: str) -> Answer:
    steps = [
        call("list_files"),
        call("read_file", path=path),
        call("read_git", command="log"),
        call("read_file", path="auth/__init__.py"),
    ]
    if request.step >= len(steps):
        return findings
    # A longer report takes longer to prepare, so the three finish one after another.
    await asyncio.sleep(len(findings) / 150)
    return Reply(_REMARKS[request.step], [steps[request.step]])


_REMARKS = (
    "First I will see how the package is laid out, and which files a review of it has to cover.",
    "It is small enough to read whole, so I will start with the file that matters most for my question.",
    "The history may say why it is written this way, and whether anything changed shortly before the release.",
    "One more look, to be sure that the package exports nothing that I have not seen.",
)
