"""The legs between a trip's rows, and the journeys that are missing from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic import BaseModel

from guardpipe import Pipeline
from guardpipe_trip.brief import Brief
from guardpipe_trip.facts import HOME, Place, kilometres
from guardpipe_trip.schedule import CHECK_IN, DAY, Span, clock, timeline
from guardpipe_trip.schema import Itinerary, Row
from guardpipe_trip.sections.outline import list_of

_NEXT_DOOR_KILOMETRES = 0.3
_FASTEST_KILOMETRES_A_MINUTE = 2

Ends = tuple[str, str]
"""The ids of the places where a leg starts and ends."""


class Leg(NamedTuple):
    """Two rows in turn, at different verified places."""

    before: Span
    after: Span
    start: Place
    end: Place

    @property
    def ends(self) -> Ends:
        return self.start.id, self.end.id

    @property
    def kilometres(self) -> float:
        return kilometres(self.start, self.end)

    @property
    def free_minutes(self) -> int:
        """The time between the rows, on the day of the second."""
        return max(self.after.start - max(self.before.end, self.after.day * DAY), 0)

    def __str__(self) -> str:
        return f"day {self.after.day + 1}, {self.start.name} to {self.end.name}"


def legs(itinerary: Itinerary, brief: Brief) -> Iterator[Leg]:
    """Find each change of place on the ground. The leg to a flight home ends at check-in."""
    places = brief.pack.by_id
    for before, after in pairwise(timeline(itinerary, brief)):
        start, end = places.get(before.row.place), places.get(after.row.place)
        if after.row.kind == "flight":
            end = brief.airport if after.row.place == HOME else None
            after = after._replace(start=after.start - CHECK_IN)
        if start and end and start != end:
            yield Leg(before, after, start, end)


def journeys(itinerary: Itinerary, brief: Brief) -> list[Leg]:
    """Find the legs whose `after` row is the journey along them."""
    return [leg for leg in legs(itinerary, brief) if leg.after.row.kind == "journey"]


def gaps(itinerary: Itinerary, brief: Brief) -> list[Leg]:
    """Find the legs with no journey."""
    return [leg for leg in legs(itinerary, brief) if leg.after.row.kind != "journey"]


def needs_journey(gap: Leg) -> bool:
    return gap.kilometres > _NEXT_DOOR_KILOMETRES


def fits(gap: Leg, minutes: int) -> bool:
    """Whether a journey this long is possible, and moves no other row."""
    return gap.kilometres / _FASTEST_KILOMETRES_A_MINUTE <= minutes <= gap.free_minutes


def insert_journeys(itinerary: Itinerary, found: Iterable[tuple[Leg, int]]) -> Itinerary:
    """Put a journey of so many minutes into each gap, to arrive as the next row starts."""
    for gap, minutes in sorted(found, key=lambda pair: pair[0].after.position, reverse=True):
        start = clock(gap.after.start - minutes)
        journey = Row(start=start, kind="journey", place=gap.end.id, minutes=minutes)
        itinerary.days[gap.after.day].rows.insert(gap.after.position, journey)
    return itinerary


class JourneyTimes(BaseModel):
    minutes: list[int]


def journeys_prompt(missing: list[Leg], brief: Brief) -> str:
    lines = [f"- {g.start.name} to {g.end.name}, {g.kilometres:.1f} km apart" for g in missing]
    ask = f"Estimate the minutes, door to door, of each journey in {brief.destination.name}:"
    return "\n".join([ask, *lines])


def one_time_each(times: JourneyTimes, missing: list[Leg]) -> str | None:
    if len(times.minutes) == len(missing):
        return None
    return f"Write {len(missing)} numbers, one for each journey, in order."


def _narrow(missing: list[Leg]) -> dict[str, dict[str, Any]]:
    # From a taxi on clear roads to a slow bus, in round figures.
    paces = [(5, 1.5), (10, 2), (15, 3)]
    choices = [
        {"enum": [5 * round((wait + pace * gap.kilometres) / 5) for wait, pace in paces]}
        for gap in missing
    ]
    return {"minutes": list_of(choices)}


JOURNEY_TIMES: Pipeline[JourneyTimes] = Pipeline(
    JourneyTimes, name="journeys", checks=[one_time_each], narrow=_narrow
)
