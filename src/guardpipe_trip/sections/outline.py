"""An outline of the days, for a model whose output is held to a grammar.

A small model cannot add minutes to a time, so each row of the outline offers only starts and
lengths that clear the next row, and a few places near each other. The model chooses among them.
It is sent as `prefixItems`, which hosted providers drop: their models arrange the days freely.
The same checks judge both.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from guardpipe_trip.brief import Brief
from guardpipe_trip.facts import HOME, LODGING, Destination, Place, kilometres
from guardpipe_trip.schedule import CHECK_IN, DAY, HOUR, clock, landing, minutes_of
from guardpipe_trip.schema import RowKind

_AFTER_LANDING = HOUR
_TAKE_OFF_HOME = 18 * HOUR
_BEDTIME = 22 * HOUR
_MEAL_CHOICES = 3


class Slot(NamedTuple):
    """The choices for one row. Starts are minutes from the first day's midnight."""

    kind: RowKind
    starts: Sequence[int]
    minutes: Sequence[int]
    places: Sequence[str] = ()

    @property
    def end(self) -> int:
        return max(self.starts) + max(self.minutes)


def _slot(kind: RowKind, starts: str, *minutes: int) -> Slot:
    return Slot(kind, [minutes_of(start) for start in starts.split()], minutes)


_MORNING = _slot("visit", "09:00 09:30 10:00", 60, 90, 120)
_LUNCH = _slot("meal", "12:30 13:00", 45, 60)
_DINNER = _slot("meal", "19:00 19:30", 60, 90)
_NIGHT = _slot("night", "22:00 22:30", 480, 540)
_EASY_DAY = [_MORNING, _LUNCH, _slot("visit", "14:30 15:00 15:30", 60, 90, 120), _DINNER]
_FULL_DAY = [
    _MORNING,
    _LUNCH,
    _slot("visit", "14:30 15:00", 45, 60),
    _slot("visit", "16:30 17:00", 45, 60, 90),
    _DINNER,
]


def travel(brief: Brief) -> list[Slot]:
    """Return the flight out, the two airport journeys and the flight home, if they fit the trip."""
    route, airport = brief.route, brief.airport
    if route is None or airport is None:
        return []
    transfer = brief.transfer_minutes
    latest_landing = _BEDTIME - _AFTER_LANDING - transfer
    landings = {
        take_off: landing(airport.id, take_off, route.minutes_out, brief)
        for take_off in range(8 * HOUR, DAY, HOUR)
    }
    out = next((t for t in landings if 6 * HOUR <= landings[t] % DAY <= latest_landing), None)
    home = (brief.days - 1) * DAY + _TAKE_OFF_HOME
    leave = home - CHECK_IN - transfer
    if out is None or not 0 <= landings[out] <= leave - _AFTER_LANDING - transfer:
        return []
    return [
        Slot("flight", [out], [route.minutes_out], [airport.id]),
        Slot("journey", [landings[out] + _AFTER_LANDING], [transfer], _hotels(brief)),
        Slot("journey", [leave], [transfer], [airport.id]),
        Slot("flight", [home], [route.minutes_back], [HOME]),
    ]


def outline(brief: Brief) -> list[list[Slot]]:
    """Return the slots of each day."""
    sights = _tour(brief.shortlist("sight", "activity"), brief.destination)
    legs = travel(brief)
    arrived, leave = (legs[1].end, legs[2].starts[0]) if legs else (0, brief.days * DAY)
    # Three visits a day, if that still leaves two places to choose from for each.
    daytime = _FULL_DAY if len(sights) >= 2 * 3 * brief.days else _EASY_DAY
    slots = [
        slot._replace(starts=[day * DAY + start for start in slot.starts])
        for day in range(brief.days)
        for slot in [*daytime, _NIGHT]
    ]
    slots = [slot for slot in slots if min(slot.starts) >= arrived and slot.end <= leave]
    slots = [*legs[:2], *_with_places(slots, sights, brief), *legs[2:]]
    return [[slot for slot in slots if slot.starts[0] // DAY == day] for day in range(brief.days)]


def day_schemas(brief: Brief) -> list[dict[str, Any]]:
    """Write the outline as one JSON Schema for each day."""
    # A small model's titles do not describe its days, so it writes none.
    return [
        object_of(rows=list_of([_row_schema(slot) for slot in slots]), title={"enum": [""]})
        for slots in outline(brief)
    ]


def object_of(**fields: Any) -> dict[str, Any]:
    """The schema of an object with all of these fields and no others."""
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def list_of(items: list[dict[str, Any]]) -> dict[str, Any]:
    """The schema of a list with exactly these items."""
    return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}


def _row_schema(slot: Slot) -> dict[str, Any]:
    return object_of(
        start={"enum": [clock(start) for start in slot.starts]},
        kind={"enum": [slot.kind]},
        place={"enum": list(slot.places)},
        minutes={"enum": list(slot.minutes)},
    )


def _with_places(slots: list[Slot], sights: list[Place], brief: Brief) -> list[Slot]:
    """Share the sights out among the visits, and offer each meal near the visit before it."""
    visits = sum(slot.kind == "visit" for slot in slots)
    shares = iter(_shares(sights, visits))
    restaurants: list[Place] = []
    near = brief.shortlist("hotel")[:1] or sights[:1] or brief.shortlist("food")[:1]
    filled = []
    for slot in slots:
        if slot.kind == "visit":
            places = near = next(shares)
        elif slot.kind == "meal":
            # None is offered again until all have been.
            restaurants = restaurants or brief.shortlist("food")
            restaurants.sort(key=lambda place: sum(kilometres(place, other) for other in near))
            places, restaurants = restaurants[:_MEAL_CHOICES], restaurants[_MEAL_CHOICES:]
        ids = _hotels(brief) if slot.kind == "night" else [place.id for place in places]
        if ids:
            filled.append(slot._replace(places=ids))
    return filled


def _shares(places: list[Place], count: int) -> list[list[Place]]:
    """Cut the list into runs. With too few places to go round, they come round again."""
    if len(places) < count:
        return [places[index % len(places) :][:1] if places else [] for index in range(count)]
    size = len(places)
    return [places[index * size // count : (index + 1) * size // count] for index in range(count)]


def _tour(places: list[Place], centre: Destination) -> list[Place]:
    """Order the places so that each is the nearest to the one before."""
    # From the outermost, or it would be left to the end, across the city from the rest.
    places = sorted(places, key=lambda place: -kilometres(place, centre))
    tour, left = places[:1], places[1:]
    while left:
        left.sort(key=lambda place: kilometres(place, tour[-1]))
        tour.append(left.pop(0))
    return tour


def _hotels(brief: Brief) -> list[str]:
    return [place.id for place in brief.shortlist("hotel")] or [LODGING]
