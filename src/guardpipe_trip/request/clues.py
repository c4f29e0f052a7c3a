"""What an English sentence could mean for each field of a request.

The model chooses among these readings. Anything else that it writes, the traveller did not say.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any

from attrs import frozen

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Pack
from guardpipe_trip.facts.countries import countries, country_name
from guardpipe_trip.names import fold
from guardpipe_trip.request.dates import CALENDAR_WORD, find_dates, find_months
from guardpipe_trip.request.passports import find_passports
from guardpipe_trip.schema import MAX_DAYS, MAX_TRAVELLERS

MAX_CHARACTERS = 1000

_SMALL = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
)
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_NUMBER_WORDS = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:[ -]({'|'.join(_SMALL[1:10])}))?|({'|'.join(_SMALL)}))\b"
)
_DAYS_IN = {"day": 1, "night": 1, "week": 7, "fortnight": 14, "month": 30}
_ADJECTIVE = r"(?:full|whole|long|short|slow|busy|lazy|quiet|easy|fun|[a-z]+(?:ed|ing|ful|ic)) "
_LENGTH = re.compile(rf"(\bin )?\b(\d+)[ -]?(?:{_ADJECTIVE})?(day|night|week|month)s?\b(?![ -]old)")
_VAGUE_LENGTH = re.compile(
    r"(?:^|\b(?:for|spend|spending|plan|have|about|us|me) |, )an? (?:full |whole )?"
    r"(day|night|week|fortnight|month)\b"
)
_WEEKS_AND_DAYS = re.compile(r"\b(\d+) weeks?,? (?:and )?(\d+) days?\b")
_PEOPLE = r"people|persons?|adults?|travell?ers?|guests|passengers|friends|students"
_CHILDREN = r"kids?|child|children|teens?|teenagers?|toddlers?"
_PARTNER = r"(?:my|our|a) (?:wife|husband|partner|spouse|(?:girl|boy)?friend|mum|mom|dad)"
_NAME = r"[A-ZÀ-Þ][\w'’-]*(?:(?<=St)\.)?(?: (?:de |del |da )?(?!I\b)[A-ZÀ-Þ][\w'’-]*)*"
_POSSESSIVE = re.compile(r"['’]s\b")
_LEAVING = r"(?i:\b(?:from|leaving|departing|out of|(?:live|living|based) in)) "


@frozen
class Clues:
    """A sentence, the packs that it might name, and each field's possible readings."""

    text: str
    packs: Mapping[str, Pack]
    readings: Mapping[str, list[Any]]
    passports: list[str]


def find_clues(text: str, packs: Mapping[str, Pack], today: date | None = None) -> Clues:
    """Raises `TripError` if the sentence cannot lead to a plan, whatever the model makes of it."""
    if len(text) > MAX_CHARACTERS:
        raise TripError(f"The request is over the limit of {MAX_CHARACTERS} characters.")
    text = " ".join(text.encode(errors="replace").decode().split())
    passports, rest = find_passports(text)
    origins = _origins(rest, packs.values())
    known = [pack for pack in packs.values() if _is_named(pack, rest, origins)]
    if not known:
        raise unknown_destination(packs)
    origins = [name for name in origins if not any(_is_in(pack, name) for pack in known)]
    spans = find_dates(text, today or date.today())
    digits = _NUMBER_WORDS.sub(_digits, text.lower())
    days = [*_days(digits), *((end - start).days + 1 for start, end in spans if end)]
    readings: dict[str, Iterable[Any]] = {
        "destination": [*_others(rest, known, origins), *(pack.destination.name for pack in known)],
        "days": _within(days, MAX_DAYS, "days"),
        "travellers": _within(list(_travellers(digits)), MAX_TRAVELLERS, "travellers"),
        "month": [start.month for start, _ in spans] or find_months(text),
        "start": [start for start, _ in spans],
        "origin": origins,
    }
    unique = {field: list(dict.fromkeys(values)) for field, values in readings.items()}
    return Clues(text, packs, unique, passports)


def unknown_destination(packs: Mapping[str, Pack], name: str = "that destination") -> TripError:
    known = ", ".join(sorted(pack.destination.name for pack in packs.values()))
    return TripError(
        f"There are no verified facts for {name}. The known destinations are {known}.\n"
        "To add one, build a pack with `guardpipe-trip pack` and pass it as --pack FILE."
    )


def _digits(words: re.Match[str]) -> str:
    tens = 10 * (_TENS.index(words[1]) + 2) if words[1] else 0
    return str(tens + _SMALL.index(words[2] or words[3] or "zero"))


def _within(numbers: list[int], most: int, what: str) -> list[int]:
    allowed = [number for number in numbers if 1 <= number <= most]
    if numbers and not allowed:
        raise TripError(f"A trip can have 1 to {most} {what}, not {numbers[0]}.")
    return allowed


def _days(text: str) -> list[int]:
    text = re.sub(r"\bcouple of\b", "2", text)
    text = _WEEKS_AND_DAYS.sub(lambda found: f"{7 * int(found[1]) + int(found[2])} days", text)
    found = _LENGTH.findall(text)
    # "In two weeks" says when, but "Kyoto in two days" says how long.
    lengths = (
        [(count, unit) for after_in, count, unit in found if not after_in]
        or [("1", unit) for unit in _VAGUE_LENGTH.findall(text)[:1]]
        or [(count, unit) for _, count, unit in found if unit == "day"]
    )
    if lengths:
        return [int(count) * _DAYS_IN[unit] + (unit == "night") for count, unit in lengths]
    named = {
        "long weekend": 3,
        "weekend": 2,
        "week-long": 7,
        "day trip": 1,
        "fortnight": 14,
        "week in": 7,
    }
    return [days for words, days in named.items() if words in text][:1]


def _travellers(text: str) -> Iterator[int]:
    whole = re.findall(r"\b(?:family|group|party) of (\d+)\b|\b(\d+) of us\b", text)
    if whole:
        yield from (int(a or b) for a, b in whole)
        return
    nationals = "|".join(f"{word}s".lower() for c in countries().values() for word in c.demonyms)
    people = f"{_PEOPLE}|{nationals}"
    children = sum(map(int, re.findall(rf"\b(\d+) (?:young |small )?(?:{_CHILDREN})\b", text)))
    counted = re.findall(rf"\b(with (?:my )?|me and )?(\d+) (?:[a-z]+ )??(?:{people})\b", text)
    bare = re.findall(
        r"\b(?:for|we are|we're) (\d+)(?=[,.;!]\D|[.!]?$| (?:in|from|with|on|next|this)\b)", text
    )
    adults = [int(count) + bool(others) for others, count in counted] or list(map(int, bare))
    if not adults and re.search(rf"\bcouple\b(?! of)|\bhoneymoon|\b{_PARTNER}\b", text):
        adults = [2]
    if not adults and re.search(r"\b(?:solo|alone|by myself|on my own|just me)\b", text):
        adults = [1]
    yield from (count + children for count in adults)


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
