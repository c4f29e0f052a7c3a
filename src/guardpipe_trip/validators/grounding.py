"""Entity grounding: only verified places are referred to."""

from __future__ import annotations

import json
from collections.abc import Collection

from pydantic import BaseModel

from guardpipe import Problem, Settled
from guardpipe_trip.brief import Brief
from guardpipe_trip.facts import HOME, LODGING, Pack, PlaceKind
from guardpipe_trip.prose import strip_unknown_venues
from guardpipe_trip.schema import Day, Pick, Picks, Row, RowKind
from guardpipe_trip.validators.rewriting import S, changed, rewrite, rewrite_prose

_MIN_STOPS = 2
_ROW_PLACES: dict[RowKind, set[PlaceKind]] = {
    "visit": {"sight", "activity", "food"},
    "meal": {"food", "hotel"},
    "night": {"hotel"},
    "journey": {"sight", "activity", "food", "hotel", "airport"},
    "flight": {"airport"},
}


def grounded(reference: str, pack: Pack, kinds: Collection[PlaceKind] = ()) -> str | None:
    """Return the id of the verified place, of one of `kinds` if given, that an id or name means."""
    place = pack.find(reference)
    if place is None:
        return None
    # A food market is a sight too.
    is_suited = place.kind in kinds or ("sight" in kinds and "market" in place.tags)
    return place.id if is_suited or not kinds else None


def entity_grounding(
    section: S, brief: Brief, kinds: Collection[PlaceKind] = (), at_least: int = 3
) -> Settled[S]:
    """Drop picks and rows outside the verified places, and sentences that name such a venue.

    A reference by name becomes the place's id. A row's place must suit the row: a night needs a
    hotel. Picks must be of `kinds`, if given. If dropping leaves fewer than `at_least` picks, or a
    day with one stop, the problem names the bad ids.
    """
    unknown: list[str] = []

    def settle(part: BaseModel) -> BaseModel | None:
        if isinstance(part, Row):
            place = _row_place(part, brief)
        elif isinstance(part, Pick):
            place = grounded(part.place, brief.pack, kinds)
        else:
            return part
        if place is None:
            unknown.append(part.place)
        return changed(part, place=place) if place else None

    section = rewrite(section, BaseModel, settle)
    section = rewrite_prose(section, lambda text: strip_unknown_venues(text, brief.known_names))
    problems = []
    if _too_few(section, at_least, dropped=bool(unknown)):
        bad = ", ".join(json.dumps(place, ensure_ascii=False) for place in dict.fromkeys(unknown))
        cause = f"These ids are not verified, or not of the right kind: {bad}. " if bad else ""
        problems.append(Problem(f"{cause}Too few places are left. Choose more from the list."))
    return Settled(section, problems=problems)


def _row_place(row: Row, brief: Brief) -> str | None:
    if row.place == LODGING and "hotel" in _ROW_PLACES[row.kind]:
        return LODGING
    if row.kind == "flight" and row.place == HOME:
        return HOME if brief.route else None
    place = grounded(row.place, brief.pack, _ROW_PLACES[row.kind])
    is_served = brief.route is not None and place == brief.route.airport
    return place if row.kind != "flight" or is_served else None


def _too_few(section: BaseModel, at_least: int, dropped: bool) -> bool:
    if isinstance(section, Picks):
        left = len({pick.place for pick in section.picks})
        return left < (at_least if dropped else min(at_least, 1))
    if isinstance(section, Day) and dropped:
        return sum(row.is_stop for row in section.rows) < _MIN_STOPS
    return False
