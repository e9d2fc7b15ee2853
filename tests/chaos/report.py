"""What a run prints at its end."""

import statistics
from collections import Counter

from tests.chaos.audit import given_up
from tests.chaos.faults import KINDS, recoveries

_SHOWN = 5


def print_features(counts):
    for name, count in counts.items():
        print(f"{count:>9,} {name}")


def print_faults(wanted, landed, waves, by_task, lease):
    # A cancelled session's next call waits for its producer. One that lost several workers may wait to run apart.
    # One of low priority waits for everybody else.
    low = {job.root.name for wave in waves for job in wave.jobs if job.priority == "low"}
    sessions = [each for wave in waves for each in wave.evidence.sessions if each.name.partition(".")[0] not in low]
    timed = [session for session in sessions if all(end.status == "completed" for end in session.endings)]
    for kind in filter(wanted.get, wanted):
        calls = sum(len(fault.interrupted) for fault in landed[kind])
        in_flight = f" ({calls} model calls in flight)" * bool(calls)
        print(f"{KINDS[kind]}: {len(landed[kind])} of {wanted[kind]} landed{in_flight}")
        if ways := Counter(fault.way for fault in landed[kind] if fault.way):
            print("   ", ", ".join(f"{count} {way}" for way, count in ways.items()))
        for label, is_repeated in (("recovery", False), ("recovery of sessions that lost several workers", True)):
            own = {each.name: by_task[each.name] for each in timed if (each.workers_lost > 1) == is_repeated}
            if seconds := recoveries(kind, landed[kind], own):
                late = sum(each > lease + 2 for each in seconds)
                figures = f"p50 {statistics.median(seconds):.2f} s, max {max(seconds):.2f} s"
                print(f"    {label}: {figures}; {late} of {len(seconds)} over the lease plus 2 s")


def never_happened(counts, wanted, landed):
    return {
        "features that were never used": [name for name, count in counts.items() if not count],
        "faults that did not land": [
            f"{missed} of {count} {KINDS[kind]}"
            for kind, count in wanted.items()
            if (missed := count - len(landed[kind]))
        ],
    }


def print_findings(findings, waves):
    for name, breaches in findings.items():
        print(f"{name}: {len(breaches)}", *breaches[:_SHOWN], sep="\n    ")
    count = sum(len(given_up(wave.evidence)) for wave in waves)
    print(f"turns given up, and reported so, after four worker deaths in a row: {count}")
