"""Best-time score: a formula over the climate figures that are printed beside it.

It adapts the Holiday Climate Index for cities (Scott, Rutty, Amelung and Tang 2016) to the two
figures that every pack can have: the mean daily high, and rain.
"""

from __future__ import annotations

from bisect import bisect_right

from guardpipe_trip.brief import Brief
from guardpipe_trip.facts import MonthClimate
from guardpipe_trip.schema import BestTime, MonthScore

_DAYS_IN_MONTH = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

# Each rating applies from the bound before it in the first list; the first applies below them all.
_THERMAL = (
    (-6, 0, 7, 11, 15, 18, 20, 23, 26, 27, 29, 31, 33, 35, 37, 39),
    (1, 2, 3, 4, 5, 6, 7, 9, 10, 9, 8, 7, 6, 5, 4, 2, 0),
)
_RAIN = ((0.001, 3, 6, 9, 12.001, 25.001), (10, 9, 8, 5, 2, 0, -1))
_LABELS = (
    (40, 50, 60, 70, 80, 90),
    ("poor", "marginal", "acceptable", "good", "very good", "excellent", "ideal"),
)
_EXTREME_THERMAL = 2
_EXTREME_CAP = 39


def best_time_score(section: BestTime, brief: Brief) -> BestTime:
    """Overwrite the section with the verified figures and their scores."""
    return best_time_of(brief)


def best_time_of(brief: Brief) -> BestTime:
    climate = brief.pack.climate
    if climate is None:
        return BestTime(note="There are no verified climate figures for this destination.")
    months = [_scored(month, figures) for month, figures in enumerate(climate.months, 1)]
    best = sorted(months, key=lambda month: (-month.score, month.rain))[:3]
    return BestTime(
        months=months,
        best=sorted(month.month for month in best),
        source=brief.pack.sources[climate.source],
    )


def _scored(month: int, figures: MonthClimate) -> MonthScore:
    thermal = _THERMAL[1][bisect_right(_THERMAL[0], figures.high)]
    rain = _RAIN[1][bisect_right(_RAIN[0], figures.rain / _DAYS_IN_MONTH[month - 1])]
    score = max(0, round((4 * thermal + 3 * rain) * 100 / 70))
    if thermal <= _EXTREME_THERMAL:
        # Or a dry 42 °C would pass as marginal.
        score = min(score, _EXTREME_CAP)
    label = _LABELS[1][bisect_right(_LABELS[0], score)]
    return MonthScore(**dict(figures), month=month, score=score, label=label)
