"""What a run prints at its end."""

import statistics

from tests.chaos import claude
from tests.chaos.audit import given_up
from tests.chaos.faults import KINDS, recoveries

_SHOWN = 5


def print_work(waves, requests, server, spans):
    def each(part):
        return [one for wave in waves for one in getattr(wave, part)]

    def seen(part):
        return [one for wave in waves for one in getattr(wave.evidence, part)]

    sessions, jobs, races, pairs = seen("sessions"), each("jobs"), each("races"), each("pairs")
    endings = [ending.status for session in sessions for ending in session.endings]
    results = [m["content"] for session in sessions for m in session.transcript if m["role"] == "tool"]
    checks = [passed for session in sessions for ending in session.endings for passed in ending.checks]
    follow_ups = sum(len(texts) for wave in waves for texts in wave.evidence.accepted.values())
    late = sum(move == "archived" for job in jobs for _, move in job.moves)
    on_claude = sum(request.model == claude.NAME for request in requests)
    won = sum(bool(race.report) and race.report.status == "completed" for race in races)
    notices = [kind for reader in each("readers") for kind in reader.notices]
    print(
        f"sessions: {len(sessions)} ({sum(bool(session.parent) for session in sessions)} started by agents)",
        f"trees: {len(jobs)} ({sum(job.runs_commands for job in jobs)} with commands, "
        f"{sum(job.priority != 'normal' for job in jobs)} of high or low priority, "
        f"{sum(job.is_over_http for job in jobs)} driven over HTTP)",
        f"turns: {len(endings)} ({endings.count('cancelled')} cancelled)",
        f"follow-ups from producers: {follow_ups} ({late} to archived sessions)",
        f"model calls: {len(requests)} ({on_claude} streamed on Anthropic's wire)",
        f"side effects: {len(seen('effects'))}",
        f"asks: {len(seen('approved'))} approved, {len(seen('denied'))} denied",
        f"checks: {len(checks)} ({checks.count(False)} failed)",
        f"tool calls cut short by a fault: {sum('worker stopped' in r or 'worker stalled' in r for r in results)}",
        f"steers to outside readers: {len({d.id for d in seen('deliveries')})} in {len(seen('deliveries'))} deliveries",
        f"HTTP requests: {server.answered} answered, {server.cut_short} cut short",
        f"spans: {spans.count}",
        f"sessions of attempts, besides: {len(races)} ({won} with a winner)",
        f"forks, besides: {len(pairs)} ({sum(pair.is_late for pair in pairs)} of archived sessions)",
        f"long transcripts, besides: {len(each('readers'))} "
        f"({notices.count('fallback')} fallbacks, {notices.count('compacted')} compactions)",
        f"sessions with large values and an undo, besides: {len(each('writers'))}",
        sep="\n",
    )


def print_faults(wanted, landed, waves, by_task, lease):
    # A cancelled session's next call waits for its producer. One that lost several workers may wait to run apart.
    sessions = [session for wave in waves for session in wave.evidence.sessions]
    timed = [session for session in sessions if all(end.status == "completed" for end in session.endings)]
    for kind in filter(wanted.get, wanted):
        calls = sum(len(fault.interrupted) for fault in landed[kind])
        in_flight = f" ({calls} model calls in flight)" * bool(calls)
        print(f"{KINDS[kind]}: {len(landed[kind])} of {wanted[kind]} landed{in_flight}")
        for label, is_repeated in (("recovery", False), ("recovery of sessions that lost several workers", True)):
            own = {each.name: by_task[each.name] for each in timed if (each.workers_lost > 1) == is_repeated}
            if seconds := recoveries(kind, landed[kind], own):
                late = sum(each > lease + 2 for each in seconds)
                figures = f"p50 {statistics.median(seconds):.2f} s, max {max(seconds):.2f} s"
                print(f"    {label}: {figures}; {late} of {len(seconds)} over the lease plus 2 s")


def print_findings(findings, waves):
    for name, breaches in findings.items():
        print(f"{name}: {len(breaches)}", *breaches[:_SHOWN], sep="\n    ")
    count = sum(len(given_up(wave.evidence)) for wave in waves)
    print(f"turns given up, and reported so, after four worker deaths in a row: {count}")
