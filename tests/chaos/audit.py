"""Each check yields one line for each breach that the evidence shows."""

import json
import re
from collections import Counter, defaultdict
from itertools import pairwise

from squad.core.checks import CHECK_TRIES
from squad.testing.transcript import find_flaw
from tests.chaos import effects, shares
from tests.chaos.plan import REJECTED

_STEER = re.compile(r'Sub-agent "[^"]*" (?P<status>\w+) \(.*Session ID: (?P<session>\w+)', re.DOTALL)


def audit(evidence):
    return {
        "lost turns": list(_lost_turns(evidence)),
        "lost steers": list(_lost_steers(evidence)),
        "doubled steers": list(_doubled_steers(evidence)),
        "repeated side effects": list(_repeated_side_effects(evidence)),
        "unapproved side effects": list(_unapproved_side_effects(evidence)),
        "undeserved completions": list(_undeserved_completions(evidence)),
        "invalid transcripts": list(_invalid_transcripts(evidence)),
        "turns out of order": list(shares.out_of_order(evidence.waits)),
        "sessions with wrong spans": list(wrong_spans(evidence)),
    }


def given_up(evidence):
    """A name for each turn that squad failed, and said so, because its workers kept dying."""
    return [session.name for session in evidence.sessions for ending in session.endings if ending.is_given_up]


def wrong_spans(evidence):
    """A turn that was cancelled before any worker had it may have none."""
    for session in evidence.sessions:
        ran, spans = sum(end.status != "cancelled" for end in session.endings), evidence.spans.get(session.id, 0)
        if not ran <= spans <= len(session.endings):
            yield f"{session.name} has {spans} span(s) for {len(session.endings)} turn(s)"


def _lost_turns(evidence):
    yield from evidence.producer_errors
    abandoned, prompts, traces = set(given_up(evidence)), _prompts(evidence), set(evidence.effects)
    stopped = evidence.cancelled | abandoned
    for name in sorted(evidence.planned - {session.name for session in evidence.sessions}):
        if not _is_under(name, abandoned):
            yield f"{name} does not exist"
    for session in evidence.sessions:
        name, may_be_cancelled = session.name, _is_under(session.name, stopped)
        if not session.endings or session.status != session.endings[-1].status:
            yield f"{name} is still {session.status}"
        elif session.status == "completed" and not _is_answer(session.transcript[-1]):
            yield f"{name} completed without answering its last message"
        for number, ending in enumerate(session.endings):
            # A producer cancels a root only in its first turn, and then sends it a follow-up.
            was_cancelled = may_be_cancelled or (name in evidence.cancelled and number == 0)
            has_reason = (
                ending.is_given_up or ending.is_out_of_tries or (ending.status == "cancelled" and was_cancelled)
            )
            if ending.status != "completed" and not has_reason:
                yield f"{name} ended {ending.status}: {ending.error}"
        for text in Counter(prompts[session.id]) - Counter(_heard(session)):
            yield f"{name} never got {text!r}"
        for line, result in _side_effects(session):
            if not result.startswith("Error") and line not in traces:
                yield f"{line} is reported as done, but left no trace"


def _lost_steers(evidence):
    for session, owed, got in _steer_accounts(evidence):
        for status in (owed - got).elements():
            yield f"nobody heard that {session.name} {status}"
    acknowledged = {delivery.id for delivery in evidence.deliveries if delivery.acknowledged}
    for id in sorted({delivery.id for delivery in evidence.deliveries} - acknowledged):
        yield f"{id} was not acknowledged, and never came again"


def _doubled_steers(evidence):
    for session, owed, got in _steer_accounts(evidence):
        for status in (got - owed).elements():
            yield f"one steer too many says that {session.name} {status}"
    latest = {}
    for delivery in evidence.deliveries:
        if before := latest.get(delivery.id):
            if before.acknowledged:
                yield f"{delivery.id} came again after it was acknowledged"
            elif before.text != delivery.text:
                yield f"{delivery.id} names two different steers"
        latest[delivery.id] = delivery


def _repeated_side_effects(evidence):
    asked = Counter(line for session in evidence.sessions for line, _ in _side_effects(session))
    for line, times in Counter(evidence.effects).items():
        if times > min(asked[line], 1):
            yield f"{line} ran {times} time(s), and is in the transcripts {asked[line]} time(s)"
    for name, times in Counter(session.name for session in evidence.sessions).items():
        if times > 1:
            yield f"{name} was started {times} times"
    prompts = _prompts(evidence)
    for session in evidence.sessions:
        for text in Counter(_heard(session)) - Counter(prompts[session.id]):
            yield f"{session.name} got {text!r} more often than it was sent"
        if len(session.endings) > 1 + len(prompts[session.id]):
            yield f"{session.name} settled {len(session.endings)} times for {1 + len(prompts[session.id])} message(s)"


def _unapproved_side_effects(evidence):
    for line in evidence.effects:
        if re.split(r"[./]", line)[0] in evidence.guarded and line not in evidence.approved:
            yield f"{line} ran, and was {'denied' if line in evidence.denied else 'never asked about'}"


def _undeserved_completions(evidence):
    for session in (session for session in evidence.sessions if session.name in evidence.checked):
        fix = evidence.checked[session.name]
        for ending in session.endings:
            if ending.status == "completed" and ending.checks[-1:] != (True,):
                yield f"{session.name} completed, though no check passed on its last answer"
            elif ending.status == "completed" and fix and fix not in evidence.effects:
                yield f"{session.name} completed without its fix"
            elif ending.checks.count(False) > CHECK_TRIES - (ending.status == "completed"):
                yield f"{session.name} got too many tries"


def _invalid_transcripts(evidence):
    prompts, requests = _prompts(evidence), defaultdict(list)
    for request in evidence.requests:
        requests[request.task].append(request.messages[1:])
    for session in evidence.sessions:
        name, stored, heard = session.name, [_gist(message) for message in session.transcript], _heard(session)
        if flaw := next(filter(None, map(find_flaw, [session.transcript, *requests[name]])), None):
            yield f"{name}: {flaw}"
        elif any(first["role"] == second["role"] == "assistant" for first, second in pairwise(session.transcript)):
            yield f"{name} answered twice in a row"
        elif any([_gist(message) for message in sent] != stored[: len(sent)] for sent in requests[name]):
            yield f"the model was sent a history of {name} that is not the stored one"
        elif not {at for at, gist in enumerate(stored) if gist[0] == "assistant"} <= set(map(len, requests[name])):
            yield f"{name} holds a reply that the model never gave there"
        elif sorted(heard) == sorted(prompts[session.id]) and heard != prompts[session.id]:
            yield f"{name} got its messages out of order"


def _steer_accounts(evidence):
    """For each session, how its turns ended, and how its own parent was told that they did."""
    got = defaultdict(Counter)
    outside = {delivery.id: delivery.text for delivery in evidence.deliveries}
    told = [(None, text) for text in outside.values()]
    told += [(session.id, text) for session in evidence.sessions for text in _user_texts(session)]
    for parent, text in told:
        if steer := _STEER.match(text):
            got[parent, steer["session"]][steer["status"]] += 1
    for session in evidence.sessions:
        yield session, Counter(ending.status for ending in session.endings), got[session.parent, session.id]


def _prompts(evidence):
    """The follow-ups that each session was sent, by its producer or its parent."""
    by_id = {session.id: session for session in evidence.sessions}
    prompts = {session.id: list(evidence.accepted.get(session.name, ())) for session in evidence.sessions}
    for session in evidence.sessions:
        for arguments, result in _calls(session, "message_subagent"):
            sent = prompts.setdefault(arguments["sessionId"], [])
            child = by_id.get(arguments["sessionId"])
            # A call that a cancel cut short may or may not have had its effect.
            if not result.startswith("Error") or (child and arguments["prompt"] in _heard(child)):
                sent.append(arguments["prompt"])
    return prompts


def _calls(session, *tools):
    results = {m["tool_call_id"]: m["content"] for m in session.transcript if m["role"] == "tool"}
    for call in (call for message in session.transcript for call in message.get("tool_calls") or ()):
        if call["function"]["name"] in tools:
            yield json.loads(call["function"]["arguments"]), results.get(call["id"], "Error")


def _side_effects(session):
    return [(effects.name_of(arguments), result) for arguments, result in _calls(session, *effects.TOOLS)]


def _user_texts(session):
    return [message["content"] for message in session.transcript[1:] if message["role"] == "user"]


def _heard(session):
    return [text for text in _user_texts(session) if not (_STEER.match(text) or text.startswith(REJECTED))]


def _is_under(name, ancestors):
    return any(name[:at] in ancestors for at, character in enumerate(name) if character == ".")


def _is_answer(message):
    return message["role"] == "assistant" and not message.get("tool_calls")


def _gist(message):
    calls = [call["id"] for call in message.get("tool_calls") or ()]
    return message["role"], message.get("content") or "", message.get("tool_call_id"), calls
