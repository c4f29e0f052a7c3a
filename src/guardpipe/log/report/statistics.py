"""Intervals and tests for rates. The unit is the run: firings in one run are not independent."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, hypot, lgamma, sqrt
from typing import NamedTuple

ALPHA = 0.05
_Z = 1.959963984540054


class Rate(NamedTuple):
    """`hits` out of `runs`, with Wilson's 95% interval from `low` to `high`."""

    hits: int
    runs: int
    rate: float
    low: float
    high: float


def wilson(hits: int, runs: int) -> Rate:
    """Estimate a rate. With no runs, the interval is everything."""
    if not runs:
        return Rate(0, 0, 0.0, 0.0, 1.0)
    centre = (hits + _Z**2 / 2) / (runs + _Z**2)
    reach = _Z * sqrt(hits * (runs - hits) / runs + _Z**2 / 4) / (runs + _Z**2)
    low = centre - reach if hits else 0.0
    high = centre + reach if hits < runs else 1.0
    return Rate(hits, runs, hits / runs, low, high)


def newcombe(a: Rate, b: Rate) -> tuple[float, float]:
    """Return Newcombe's 95% interval for `b` minus `a`."""
    change = b.rate - a.rate
    return (
        change - hypot(b.rate - b.low, a.high - a.rate),
        change + hypot(b.high - b.rate, a.rate - a.low),
    )


def fisher(a: Rate, b: Rate) -> float:
    """Return the two-sided p-value of Fisher's exact test, as twice the smaller tail.

    An approximate test would raise false alarms on rare rules and on small samples.
    """
    if a.rate > b.rate:
        a, b = b, a
    hits = a.hits + b.hits
    ways = _log_choose(a.runs + b.runs, hits)
    tail = 0.0
    for in_a in range(a.hits, max(0, hits - b.runs) - 1, -1):
        term = exp(_log_choose(a.runs, in_a) + _log_choose(b.runs, hits - in_a) - ways)
        tail += term
        if term <= tail * 1e-12:
            break
    return min(1.0, 2 * tail)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of even one false alarm among them stays under `ALPHA`."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, p_values[index] * (len(p_values) - rank))
        adjusted[index] = min(1.0, highest)
    return adjusted


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
