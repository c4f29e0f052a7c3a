"""The work that every library is given: one output, one check and their replies.

The peers' environments import this file, so it needs pydantic alone.
"""

import json
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field

MODEL = "a-model"
PROMPT = "Plan two weeks in Kyoto. Keep each day's stops close together, and leave time for lunch."
OVERLAP = "starts before the stop before it has ended"
DAYS = 14

_STOPS = [
    ("Fushimi Inari", "Climb through the gates before the crowds arrive."),
    ("Tofuku-ji", "See the four gardens, then cross the covered bridge."),
    ("Nishiki Market", "Graze the stalls for lunch, and bring some cash."),
    ("Nijo Castle", "Listen for the floors that chirp as you walk."),
    ("Pontocho", "Find a table on a terrace above the Kamo river."),
]


class Stop(BaseModel):
    hour: int = Field(description="When it starts, from 0 to 23")
    minutes: int = Field(description="How long it lasts")
    place: str
    note: str
    yen: int  # Not a float: guardrails-ai raises when a chunk ends at a decimal point.


class Day(BaseModel):
    number: int
    title: str
    stops: list[Stop]


class Plan(BaseModel):
    days: list[Day]


def no_overlap(day: Day) -> str | None:
    for first, second in pairwise(day.stops):
        if first.hour * 60 + first.minutes > second.hour * 60:
            return f"{second.place} {OVERLAP}."
    return None


def no_day_overlaps(plan: Plan) -> str | None:
    return next(filter(None, map(no_overlap, plan.days)), None)


def day(index: int, is_bad: bool = False) -> dict[str, Any]:
    """About 700 bytes of JSON. A bad day fits the schema, and fails `no_overlap`."""
    minutes = 150 if is_bad else 105
    stops = [
        {"hour": 9 + 2 * n, "minutes": minutes, "place": place, "note": note, "yen": 12_000 + n}
        for n, (place, note) in enumerate(_STOPS)
    ]
    return {"number": index + 1, "title": "Temples, a market and the river", "stops": stops}


def reply(days: int = DAYS, bad: int | None = None) -> str:
    """A plan as a model writes it, with the day at index `bad` wrong."""
    return json.dumps({"days": [day(index, index == bad) for index in range(days)]})
