"""The context of every rule: what was asked for, and the facts to answer it from."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, timedelta
from functools import cached_property

from attrs import frozen

from guardpipe_trip.facts import (
    HOME,
    LODGING,
    Destination,
    Pack,
    Place,
    PlaceKind,
    Route,
    kilometres,
)
from guardpipe_trip.facts.countries import country_name
from guardpipe_trip.names import PARTICLES, Names, fold, keywords
from guardpipe_trip.schema import Itinerary, TripRequest

DEFAULT_DAYS = 3

# For each kind, how many places the model is shown: at least, for each day, and at most.
_SHORTLIST: dict[PlaceKind, tuple[int, int, int]] = {
    "sight": (12, 4, 48),
    "activity": (6, 2, 16),
    "food": (12, 3, 36),
    "hotel": (3, 0, 3),
    "airport": (1, 0, 1),
}
_UNWANTED = re.compile(
    r"\b(?:no|not|without|avoid|skip|hate|dislike|don['’]?t)\b(?:(?! but )[^,.;])*", re.I
)
_FILLER = PARTICLES | {"in", "to", "for", "with", "from", "my", "we", "day", "one", "two", "three"}


@frozen
class Brief:
    """A request and its destination's facts.

    Attributes:
        wishes: More words to choose places by, such as those of an edit.
        itinerary: The itinerary so far. Its places stay on offer, and the budget prices it.
    """

    request: TripRequest
    pack: Pack
    wishes: str = ""
    itinerary: Itinerary | None = None

    @property
    def destination(self) -> Destination:
        return self.pack.destination

    @property
    def days(self) -> int:
        return self.request.days or DEFAULT_DAYS

    @property
    def travellers(self) -> int:
        return self.request.travellers or 1

    @cached_property
    def route(self) -> Route | None:
        """The verified flights from the traveller's origin, if there are any."""
        origin = fold(self.request.origin or "")
        routes = self.pack.routes
        return next((r for r in routes if origin in (fold(r.origin), fold(r.code))), None)

    @property
    def airport(self) -> Place | None:
        if self.route:
            return self.pack.by_id[self.route.airport]
        return next(iter(self.shortlist("airport")), None)

    @property
    def transfer_minutes(self) -> int:
        """The journey between the airport and the centre: an hour, unless the pack says."""
        return (self.airport.minutes if self.airport else None) or 60

    @cached_property
    def known_names(self) -> Names:
        """Every name that prose may use."""
        destination, origin = self.destination, self.request.origin or ""
        areas = dict.fromkeys(place.area for place in self.pack.places)
        wider = [destination.name, *destination.aliases, country_name(destination.country)]
        return Names([*areas, *wider, origin], base=self.pack.names)

    def date_of(self, day: int) -> date | None:
        """Return the date of the day with this index, if the traveller gave a start."""
        return self.request.start and self.request.start + timedelta(days=day)

    def name_of(self, place: str) -> str:
        """Return the name for a grounded id."""
        if place == HOME:
            return self.route.origin if self.route else "Home"
        return "Your accommodation" if place == LODGING else self.pack.by_id[place].name

    def shortlist(self, *kinds: PlaceKind) -> list[Place]:
        """Return the places of these kinds that the model is shown, the most relevant first."""
        return [place for place in self._shortlist if place.kind in kinds]

    @cached_property
    def _shortlist(self) -> list[Place]:
        text = f"{self.request.text}. {self.wishes}"
        ignored = _words([self.destination.name, self.request.origin or ""]) | _FILLER
        wanted = _words([_UNWANTED.sub("", text)]) - ignored
        unwanted = _words(_UNWANTED.findall(text)) - ignored - wanted

        def score(place: Place) -> int:
            words = self.pack.keywords[place.id].split()
            return len(wanted.intersection(words)) - len(unwanted.intersection(words))

        def remoteness(place: Place) -> float:
            return -1 if place.summary or place.wikipedia else kilometres(place, self.destination)

        planned = {row.place for row in self.itinerary.rows} if self.itinerary else set()
        room = {
            kind: min(max(least, each * self.days), most)
            for kind, (least, each, most) in _SHORTLIST.items()
        }
        chosen = []
        for place in sorted(sorted(self.pack.places, key=remoteness), key=score, reverse=True):
            fits = room[place.kind] > 0 and (
                place.kind in ("hotel", "airport") or score(place) >= 0
            )
            if fits or place.id in planned:
                chosen.append(place)
            room[place.kind] -= 1
        return chosen


def _words(texts: Iterable[str]) -> set[str]:
    return set(keywords(texts).split())
