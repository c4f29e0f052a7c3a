"""What an English sentence could mean for each field of a request.

The model chooses among these readings. A field with none is one that the traveller left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

from attrs import frozen

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Pack
from guardpipe_trip.facts.countries import country_name
from guardpipe_trip.names import fold
from guardpipe_trip.request.counts import find_days, find_travellers
from guardpipe_trip.request.dates import CALENDAR_WORD, find_dates, find_months
from guardpipe_trip.request.passports import find_passports
from guardpipe_trip.request.text import one_line, without_denials
from guardpipe_trip.schema import MAX_DAYS, MAX_TRAVELLERS

_NAME = r"[A-ZÀ-Þ][\w'’-]*(?:(?<=St)\.)?(?: (?:de |del |da )?(?!I\b)[A-ZÀ-Þ][\w'’-]*)*"
_POSSESSIVE = re.compile(r"['’]s\b")
_LEAVING = r"(?i:\b(?:from|leaving|departing|out of|(?:live|living|based) in)) "


@frozen
class Clues:
    """A sentence, the packs that it might name, and each field's possible readings.

    A field that `readings` lacks is spoken of too loosely for patterns, and is left to the model.
    """

    text: str
    packs: Mapping[str, Pack]
    readings: Mapping[str, list[Any]]
    passports: list[str]


def find_clues(text: str, packs: Mapping[str, Pack], today: date | None = None) -> Clues:
    """Raises `TripError` if the sentence cannot lead to a plan, whatever the model makes of it."""
    text = one_line(text)
    affirmed = without_denials(text)
    passports, rest = find_passports(affirmed)[0], find_passports(text)[1]
    origins = _origins(rest, packs.values())
    known = [pack for pack in packs.values() if _is_named(pack, rest, origins)]
    if not known:
        raise unknown_destination(packs)
    origins = [name for name in origins if not any(_is_in(pack, name) for pack in known)]
    today = today or date.today()
    spans = find_dates(affirmed, today)
    days, travellers = find_days(text), find_travellers(text)
    ranges = [(end - start).days + 1 for start, end in spans if start and end]
    lengths = _within([*(days or ()), *ranges], MAX_DAYS, "days")
    starts = [start for start, _ in spans if start]
    if not starts and len(set(lengths)) == 1:
        starts = [end - timedelta(lengths[0] - 1) for _, end in spans if end]
        if any(start < today for start in starts):
            raise TripError(f"A trip of that length would start on {min(starts)}, in the past.")
    readings: dict[str, Iterable[Any]] = {
        "destination": [*_others(rest, known, origins), *(pack.destination.name for pack in known)],
        "month": [start.month for start in starts] or find_months(affirmed),
        "start": starts,
        "origin": origins,
    }
    if days is not None or ranges:
        readings["days"] = lengths
    if travellers is not None:
        readings["travellers"] = _within(travellers, MAX_TRAVELLERS, "travellers")
    unique = {field: list(dict.fromkeys(values)) for field, values in readings.items()}
    return Clues(text, packs, unique, passports)


def unknown_destination(packs: Mapping[str, Pack], name: str = "that destination") -> TripError:
    known = ", ".join(sorted(pack.destination.name for pack in packs.values()))
    return TripError(
        f"There are no verified facts for {name}. The known destinations are {known}.\n"
        "To add one, build a pack with `guardpipe-trip pack` and pass it as --pack FILE."
    )


def _within(numbers: list[int], most: int, what: str) -> list[int]:
    allowed = [number for number in numbers if 1 <= number <= most]
    if numbers and not allowed:
        raise TripError(f"A trip can have 1 to {most} {what}, not {numbers[0]}.")
    return allowed


def _origins(text: str, packs: Iterable[Pack]) -> list[str]:
    cities = {route.origin for pack in packs for route in pack.routes}
    cities |= {pack.destination.name for pack in packs}
    found = []
    for city in sorted(cities):
        name = re.escape(city)
        if re.search(
            rf"{_LEAVING}{name}\b|(?:^|[,.] |fly |flying ){name} to (?-i:[A-Z])", text, re.I
        ):
            found.append(city)
    written = _names(rf"(?<!far )(?<!away ){_LEAVING}(?:the )?", text)
    return found or written


def _names(opening: str, text: str) -> list[str]:
    """Find the capitalised names that follow `opening`, less any month or weekday."""
    names = (
        CALENDAR_WORD.split(name)[0].strip() for name in re.findall(f"{opening}({_NAME})", text)
    )
    return [name for name in names if name]


def _is_named(pack: Pack, text: str, origins: list[str]) -> bool:
    words = f" {fold(_POSSESSIVE.sub('', text))} "
    left = [f" {fold(origin)} " for origin in origins]
    names = [f" {fold(name)} " for name in (pack.destination.name, *pack.destination.aliases)]
    return any(words.count(name) > left.count(name) for name in names)


def _others(text: str, known: list[Pack], origins: list[str]) -> list[str]:
    """Find where else the traveller may be going, as in "A week in Paris, like our Kyoto trip"."""
    going = r"(?i:\b(?:days?|nights?|week|weekend|trip|holiday|vacation|go|going) (?:in|to)) "
    names = _names(going, text)
    if any(_is_named(pack, name, origins=[]) for pack in known for name in names):
        return []
    return [
        name
        for name in names
        if name not in origins and not any(_is_in(pack, name) for pack in known)
    ]


def _is_in(pack: Pack, name: str) -> bool:
    """Whether the name is the destination's country, or one of its areas or places."""
    nearby = {country_name(pack.destination.country), *(place.area for place in pack.places)}
    return name in nearby or name in pack.by_name
