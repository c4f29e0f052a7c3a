"""Checked by mypy, never run. Each `type: ignore` is an error that mypy must find."""

from collections.abc import Iterator
from typing import Any, assert_type

from pydantic import BaseModel

from guardpipe import ByCode, Check, Pipeline, Problem, Settled, Step, each, repair
from guardpipe.events import Finished
from guardpipe.testing import ScriptedModel


class Trip(BaseModel):
    days: list[int]
    url: ByCode[str | None] = None


class Facts(BaseModel):
    days: int


def settle(trip: Trip) -> Settled[Trip]:
    return Settled(trip)


async def link(trip: Trip) -> Trip:
    return trip


def count(trip: Trip, facts: Facts) -> Iterator[str | Problem]:
    yield "Too few."


def for_facts(facts: Facts) -> str | None:
    return None


def says_yes(trip: Trip) -> bool:
    return True


def returns_nothing(trip: Trip) -> None:
    pass


steps: list[Step[Trip]] = [settle, link]
check: Check[Trip, Facts] = count
model = ScriptedModel([])
planner = Pipeline(
    Trip,
    steps=[settle, link],
    checks=[count, each("days", for_facts)],
    repairs=[link, repair(link, timeout=1)],
    context_type=Facts,
)

trip = planner.run(model, "Go", context=Facts(days=1)).value
assert_type(trip, Trip)
assert_type(trip.url, str | None)
assert_type(planner.edit(model, trip, "Go").value, Trip)
assert_type(Pipeline(Trip, checks=[count]).parse("").value, Trip)
assert_type(Pipeline(list[Trip]).parse("").value, list[Trip])
assert_type(Pipeline(Trip | None).verify(None).value, Trip | None)
assert_type(Pipeline(str).run("local", "Go").value, str)
assert_type(Pipeline({"type": "object"}).parse("").value, Any)
with planner.stream(model, "Go") as events:
    for event in events:
        if isinstance(event, Finished):
            assert_type(event.result.value, Trip)

Pipeline(Trip, checks=[for_facts])  # type: ignore
Pipeline(Trip, checks=[says_yes])  # type: ignore
Pipeline(Trip, steps=[returns_nothing])  # type: ignore
planner.run(model, "Go", context="facts")  # type: ignore
assert_type(
    Pipeline(Trip, checks=[lambda trip: None if trip.days else "No."]).parse("").value, Trip
)
