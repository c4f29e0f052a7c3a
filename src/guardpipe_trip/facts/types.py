"""The verified facts about a destination. `Pack` is the format of a pack file.

Every fact names its `source`, a key of `Pack.sources`. A fact with no source is left out.
"""

from __future__ import annotations

import datetime
from collections import Counter
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from guardpipe_trip.names import Names, keywords

HOME = "home"
"""Where a flight home ends. No place may have this id."""

LODGING = "lodging"
"""Where a night is spent when no verified hotel is chosen. No place may have this id."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Currency = Annotated[str, StringConstraints(pattern="^[A-Z]{3}$")]
Country = Annotated[str, StringConstraints(pattern="^[A-Z]{2}$")]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Minutes = Annotated[int, Field(gt=0, le=48 * 60)]
PlaceKind = Literal["sight", "activity", "food", "hotel", "airport"]


class Record(BaseModel):
    """A misspelt key is an error, so that no fact is lost in silence."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Source(Record):
    """Where facts came from, and when. `sample` marks data that a model wrote from memory."""

    name: Text
    date: datetime.date
    url: Annotated[str, StringConstraints(pattern="^https?://")] | None = None
    sample: bool = False


class Money(Record):
    amount: Decimal = Field(ge=0, lt=10**15)
    currency: Currency


class Place(Record):
    """Somewhere to go, eat, sleep or land.

    Attributes:
        price: For one person; for a hotel, one double room for one night.
        minutes: A usual visit; for an airport, the journey to the centre.
        tags: Words that a traveller's interests are matched against.
        wikipedia: The title of its article, with a language prefix ("fr:") unless English.
        code: An airport's IATA code.
    """

    id: Text
    name: Text
    kind: PlaceKind
    lat: Latitude
    lon: Longitude
    source: str
    area: str = ""
    summary: str = ""
    tags: tuple[str, ...] = ()
    price: Money | None = None
    minutes: Minutes | None = None
    wikipedia: str | None = None
    code: str | None = None


class MonthClimate(Record):
    """The mean daily high and low in °C, and the month's rain in millimetres."""

    high: float = Field(ge=-70, le=60)
    low: float | None = Field(default=None, ge=-90, le=50)
    rain: float = Field(ge=0, le=5000)


class Climate(Record):
    months: tuple[MonthClimate, ...] = Field(min_length=12, max_length=12)
    source: str


class VisaRule(Record):
    """The entry rule for one passport. `requirement` is shown word for word."""

    passport: Country
    requirement: Text
    source: str


class Phrase(Record):
    english: Text
    local: Text
    pronunciation: str = ""


class PhraseTable(Record):
    language: Text
    phrases: tuple[Phrase, ...] = Field(min_length=1)
    source: str


class Rate(Record):
    """One unit of `currency` buys `rate` units of the destination's currency."""

    currency: Currency
    rate: Decimal = Field(gt=0, lt=10**9)
    source: str


class Route(Record):
    """Flights from the city `origin` to the place with the id `airport`, and back.

    `code` and `timezone` are the origin's. The times include any stop on the way, and `fare` is
    a return ticket for one.
    """

    origin: Text
    code: Text
    timezone: ZoneInfo
    airport: str
    minutes_out: Minutes
    minutes_back: Minutes
    fare: Money | None = None
    source: str


class Destination(Record):
    """`country` and `currency` are ISO codes. The position is the centre's."""

    name: Text
    aliases: tuple[Text, ...] = ()
    country: Country
    currency: Currency
    timezone: ZoneInfo
    lat: Latitude
    lon: Longitude


class Pack(Record):
    """Everything verified about one destination. Earlier places are offered first."""

    format: Literal[1] = 1
    destination: Destination
    sources: dict[str, Source]
    places: tuple[Place, ...] = Field(default=(), repr=False)
    climate: Climate | None = None
    visas: tuple[VisaRule, ...] = ()
    phrases: PhraseTable | None = None
    rates: tuple[Rate, ...] = ()
    routes: tuple[Route, ...] = ()

    @cached_property
    def by_id(self) -> dict[str, Place]:
        return {place.id: place for place in self.places}

    @cached_property
    def by_name(self) -> dict[str, Place]:
        """The first place of each name."""
        return {place.name: place for place in reversed(self.places)}

    @cached_property
    def names(self) -> Names:
        return Names(place.name for place in self.places)

    @cached_property
    def keywords(self) -> dict[str, str]:
        """By id, the words that a traveller's interests are matched against."""
        return {place.id: keywords([place.name, place.area, *place.tags]) for place in self.places}

    def find(self, reference: str) -> Place | None:
        """Return the place with this id, or else with this name. Nothing is matched fuzzily."""
        return self.by_id.get(reference) or self.by_name.get(self.names.match(reference) or "")

    @model_validator(mode="after")
    def _refer_only_to_what_exists(self) -> Self:
        facts = (*self.places, *self.visas, *self.rates, *self.routes, self.climate, self.phrases)
        if unknown := {fact.source for fact in facts if fact} - set(self.sources):
            raise ValueError(f"the source {min(unknown)!r} is not listed under 'sources'")
        for what, keys in [
            ("place id", [HOME, LODGING, *(place.id for place in self.places)]),
            ("passport", [rule.passport for rule in self.visas]),
            ("rate for", [rate.currency for rate in self.rates]),
        ]:
            if repeated := [key for key, count in Counter(keys).items() if count > 1]:
                raise ValueError(f"the {what} {repeated[0]!r} is already taken")
        airports = {place.id for place in self.places if place.kind == "airport"}
        if unknown := {route.airport for route in self.routes} - airports:
            raise ValueError(f"a route lands at {min(unknown)!r}, which is no airport's id")
        return self
