"""Prints figures, each beside its target if it has one."""

import math
import operator
import statistics

_COMPARISONS = {"at_most": operator.le, "under": operator.lt, "at_least": operator.ge}


def show(what, value, unit, *, detail="", **target):
    """The target is one of `at_most`, `under` and `at_least`."""
    line = f"  {what:<66}{value:>11,.2f} {unit:<4}"
    for comparison, limit in target.items():
        verdict = "met" if _COMPARISONS[comparison](value, limit) else "MISSED"
        line += f" {verdict}: {comparison.replace('_', ' ')} {limit:g}"
    print(f"{line} {detail}".rstrip())


def show_median(what, samples, unit, **target):
    median = statistics.median(samples)
    show(what, median, unit, detail=f"({min(samples):,.2f} to {max(samples):,.2f}, n={len(samples)})", **target)
    return median


def percentile(samples, percent):
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def require(condition, problem):
    """A figure for work that was not done is worse than none."""
    if not condition:
        raise SystemExit(f"The measure is void: {problem}")
