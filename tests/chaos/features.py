"""How often each feature was really used. One that never was has not been tested, which fails the run."""

from tests.chaos import claude, shares


def count_features(waves, requests, server, spans):
    def each(part):
        return [one for wave in waves for one in getattr(wave, part)]

    def seen(part):
        return [one for wave in waves for one in getattr(wave.evidence, part)]

    def ahead(by):
        return sum(len(by(wave.evidence.waits)) for wave in waves)

    sessions, deliveries = seen("sessions"), seen("deliveries")
    endings = [ending for session in sessions for ending in session.endings]
    results = [m["content"] for session in sessions for m in session.transcript if m["role"] == "tool"]
    checks = [passed for ending in endings for passed in ending.checks]
    races = [race.report for race in each("races") if race.report]
    pairs = [pair for pair in each("pairs") if pair.reports]
    readers = [reader for reader in each("readers") if reader.report and reader.report.status == "completed"]
    notices = [kind for reader in readers for kind in reader.notices]
    writers = [writer for writer in each("writers") if writer.undone is not None]
    steers = len({delivery.id for delivery in deliveries})
    return {
        "sessions in trees": len(sessions),
        "sessions started by agents": sum(bool(session.parent) for session in sessions),
        "turns": len(endings),
        "cancelled turns": sum(ending.status == "cancelled" for ending in endings),
        "follow-ups from producers": sum(len(texts) for wave in waves for texts in wave.evidence.accepted.values()),
        "follow-ups to archived trees": len(seen("revived")),
        "trees archived and read back": len(seen("archived")),
        "trees that got a slot early by their priority": ahead(shares.ahead_by_priority),
        "trees that got a slot early by their conversation's share": ahead(shares.ahead_by_share),
        "model calls": len(requests),
        "model calls streamed on Anthropic's wire": sum(request.model == claude.NAME for request in requests),
        "side effects": len(seen("effects")),
        "tool calls cut short by a fault": sum("worker stopped" in r or "worker stalled" in r for r in results),
        "asks approved": len(seen("approved")),
        "asks denied": len(seen("denied")),
        "checks passed": len(checks) - checks.count(False),
        "checks failed": checks.count(False),
        "steers to outside readers": steers,
        "steers delivered again": len(deliveries) - steers,
        "HTTP requests answered": server.answered,
        "spans": spans.count,
        "sessions of attempts with a winner": sum(race.status == "completed" for race in races),
        "sessions of attempts without one": sum(race.status != "completed" for race in races),
        "forks of isolated sessions": len(pairs),
        "forks of archived sessions": sum(pair.is_late for pair in pairs),
        "long transcripts": len(readers),
        "sessions with an attached file": sum(reader.is_cramped for reader in readers),
        "fallbacks": notices.count("fallback"),
        "compactions": notices.count("compacted"),
        "large patches applied from a workspace": sum(writer.is_isolated for writer in writers),
        "large patches undone": len(writers),
    }
