"""What the traveller is asking for. The model says what kind of thing, and never code.

A count that the request states plainly is code's to read.
"""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from guardpipe import Pipeline
from guardpipe_trip.brief import Brief
from guardpipe_trip.request.counts import find_added_days, find_new_party
from guardpipe_trip.schema import TripRequest
from guardpipe_trip.wording import counted


class AboutDays(BaseModel):
    about: Literal["stops", "shorter", "photos"]
    days: list[int] = Field(min_length=1, description="Day numbers, from 1")


class Number(BaseModel):
    about: Literal["longer", "people"]
    number: int = Field(ge=1)


class Start(BaseModel):
    about: Literal["date"]
    date: datetime.date


class Other(BaseModel):
    about: Literal["other"]


Ask = Annotated[AboutDays | Number | Start | Other, Field(discriminator="about")]


class Asks(BaseModel):
    asks: list[Ask] = Field(min_length=1, max_length=6)

    def days(self, about: str) -> set[int]:
        """The numbers, before the edit, of the days in the asks about this."""
        chosen = [ask for ask in self.asks if isinstance(ask, AboutDays) and ask.about == about]
        return {day for ask in chosen for day in ask.days}

    def numbers(self, about: str) -> list[int]:
        return [ask.number for ask in self.asks if isinstance(ask, Number) and ask.about == about]

    @property
    def added_days(self) -> int:
        return sum(self.numbers("longer"))

    @property
    def needs_writing(self) -> bool:
        return bool(self.added_days or self.days("shorter") or self.days("stops"))

    def applied_to(self, brief: Brief) -> TripRequest:
        """Return the trip's request with its new length, party and start."""
        update: dict[str, Any] = {}
        if change := self.added_days - len(self.days("shorter")):
            update["days"] = brief.days + change
        for travellers in self.numbers("people"):
            update["travellers"] = travellers
        for ask in self.asks:
            if isinstance(ask, Start):
                update |= {"start": ask.date, "month": ask.date.month}
        return brief.request.model_copy(update=update)

    def __str__(self) -> str:
        return "; ".join(dict.fromkeys(map(_in_words, self.asks)))


def _in_words(ask: Ask) -> str:
    match ask:
        case AboutDays(about=about, days=days):
            verb = {"stops": "change", "shorter": "remove", "photos": "new photos for"}[about]
            return f"{verb} day {', '.join(map(str, sorted(set(days))))}"
        case Number(about="longer", number=count):
            return f"add {counted(count, 'day')}"
        case Number(number=count):
            return f"a party of {count}"
        case Start(date=date):
            return f"start on {date}"
    return "something that an edit cannot do"


INSTRUCTION = """\
Say what a traveller's request is about:
- stops: add, remove, replace, move or retime something within these days, or reorder them
- longer: the trip gets this number of extra days
- shorter: these whole days leave the trip
- photos: other pictures for these days
- people: the party is now this number of people
- date: the trip now starts on this date
- other: anything else, such as a question, a booking or another destination
Write one ask for each thing that is asked. Every message but the last is an example from another \
trip."""

# A small model follows examples far better than it follows a description.
EXAMPLES: list[tuple[str, str, dict[str, Any]]] = [
    ("We can stay three days longer", "longer", {"number": 3}),
    ("Leave out the zoo", "stops", {"days": [2]}),
    ("I don't like the pictures of day 3", "photos", {"days": [3]}),
    ("A friend joins us, which makes five", "people", {"number": 5}),
    ("Is tap water safe?", "other", {}),
    ("Cut the whole first day", "shorter", {"days": [1]}),
    ("Add a park to day 1", "stops", {"days": [1]}),
    ("Go on 2 March 2031", "date", {"date": "2031-03-02"}),
    ("Remove the gallery", "stops", {"days": [3]}),
    ("Add a week", "longer", {"number": 7}),
    ("It's just the two of us now", "people", {"number": 2}),
    ("Have breakfast at 8:00 on day 2", "stops", {"days": [2]}),
    ("Reserve a table for us", "other", {}),
    ("Remove day 4", "shorter", {"days": [4]}),
    ("Change the images on the second day", "photos", {"days": [2]}),
    ("Replace the morning of day 3 with something calmer", "stops", {"days": [3]}),
]


def stated_counts(asks: Asks, brief: Brief) -> Asks:
    """Put a count that the request states plainly in place of the model's."""
    stated = {
        "longer": find_added_days(brief.wishes, brief.days),
        "people": find_new_party(brief.wishes),
    }
    settled: list[Ask] = []
    for ask in asks.asks:
        if not (isinstance(ask, Number) and (count := stated[ask.about])):
            settled.append(ask)
        elif (said := Number(about=ask.about, number=count)) not in settled:
            settled.append(said)
    return Asks(asks=settled)


def days_added_once(asks: Asks) -> str | None:
    """The same ask twice may be a slip, or may mean twice the days."""
    added = asks.numbers("longer")
    if len(set(added)) == len(added):
        return None
    return 'Write just one "longer" ask, with the number of extra days in all.'


def days_exist(asks: Asks, brief: Brief) -> Iterator[str]:
    named = {day for ask in asks.asks if isinstance(ask, AboutDays) for day in ask.days}
    for day in sorted(named - set(range(1, brief.days + 1))):
        yield f'The trip has no day {day}. Name days 1 to {brief.days}, or else write "other".'


def _narrow(brief: Brief) -> dict[str, dict[str, Any]]:
    return {"asks/*/days": {"maxItems": brief.days}}


ASKS = Pipeline(
    Asks,
    name="asks",
    steps=[stated_counts],
    checks=[days_exist, days_added_once],
    narrow=_narrow,
    context_type=Brief,
)
