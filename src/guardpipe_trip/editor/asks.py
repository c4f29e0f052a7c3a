"""What the traveller is asking for. The model says so; code never guesses it from keywords."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from guardpipe import Pipeline
from guardpipe_trip.brief import Brief
from guardpipe_trip.schema import TripRequest


class AboutDays(BaseModel):
    kind: Literal["change_days", "remove_days", "new_photos"]
    days: list[int] = Field(min_length=1, description="Day numbers, from 1")


class Number(BaseModel):
    kind: Literal["add_days", "travellers"]
    number: int = Field(ge=1)


class Start(BaseModel):
    kind: Literal["start_date"]
    date: datetime.date


class Other(BaseModel):
    kind: Literal["other"]


Ask = Annotated[AboutDays | Number | Start | Other, Field(discriminator="kind")]


class Asks(BaseModel):
    asks: list[Ask] = Field(min_length=1, max_length=6)

    def days(self, kind: str) -> set[int]:
        """The numbers, before the edit, of the days in the asks of this kind."""
        chosen = [ask for ask in self.asks if isinstance(ask, AboutDays) and ask.kind == kind]
        return {day for ask in chosen for day in ask.days}

    def numbers(self, kind: str) -> list[int]:
        return [ask.number for ask in self.asks if isinstance(ask, Number) and ask.kind == kind]

    @property
    def added_days(self) -> int:
        return sum(self.numbers("add_days"))

    @property
    def needs_writing(self) -> bool:
        return bool(self.added_days or self.days("remove_days") or self.days("change_days"))

    def applied_to(self, brief: Brief) -> TripRequest:
        """Return the trip's request with its new length, party and start."""
        update: dict[str, Any] = {}
        if change := self.added_days - len(self.days("remove_days")):
            update["days"] = brief.days + change
        for travellers in self.numbers("travellers"):
            update["travellers"] = travellers
        for ask in self.asks:
            if isinstance(ask, Start):
                update |= {"start": ask.date, "month": ask.date.month}
        return brief.request.model_copy(update=update)

    def __str__(self) -> str:
        return "; ".join(dict.fromkeys(map(_in_words, self.asks)))


def _in_words(ask: Ask) -> str:
    match ask:
        case AboutDays(kind=kind, days=days):
            verb = kind.removesuffix("_days").replace("new_photos", "new photos for")
            return f"{verb} day {', '.join(map(str, sorted(set(days))))}"
        case Number(kind="add_days", number=count):
            return f"add {count} {'day' if count == 1 else 'days'}"
        case Number(number=count):
            return f"a party of {count}"
        case Start(date=date):
            return f"start on {date}"
    return "something that an edit cannot do"


INSTRUCTION = """\
Say what the traveller's last message asks for. The kinds are:
- change_days: add, remove, replace, move or retime something within these days, or reorder them
- add_days: make the trip longer by this number of days
- remove_days: take these whole days out of the trip
- new_photos: show other pictures for these days
- travellers: the party is now this number of people
- start_date: the trip now starts on this date
- other: anything else, such as a question, a booking or another destination"""

# A small model follows examples far better than it follows a description.
EXAMPLES: list[tuple[str, dict[str, Any]]] = [
    ("We can stay three days longer", {"kind": "add_days", "number": 3}),
    ("Leave out the zoo on the second day", {"kind": "change_days", "days": [2]}),
    ("I don't like the pictures of day 3", {"kind": "new_photos", "days": [3]}),
    ("There will be five of us", {"kind": "travellers", "number": 5}),
    ("Is tap water safe?", {"kind": "other"}),
    ("Cut the whole first day", {"kind": "remove_days", "days": [1]}),
    ("Add a park to day 1", {"kind": "change_days", "days": [1]}),
]


def days_exist(asks: Asks, brief: Brief) -> Iterator[str]:
    named = {day for ask in asks.asks if isinstance(ask, AboutDays) for day in ask.days}
    for day in sorted(named - set(range(1, brief.days + 1))):
        yield f'The trip has no day {day}. Name days 1 to {brief.days}, or else write "other".'


def _narrow(brief: Brief) -> dict[str, dict[str, Any]]:
    return {"asks/*/days": {"maxItems": brief.days}}


ASKS = Pipeline(Asks, name="asks", checks=[days_exist], narrow=_narrow, context_type=Brief)
