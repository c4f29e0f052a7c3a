"""The trip planner: the ten validators against more and more places, and a growing plan."""

import io
import random
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from rich.console import Console

from benchmarks.wide.inputs import Work, Workload, as_text
from guardpipe_trip import validators
from guardpipe_trip.brief import Brief
from guardpipe_trip.changes import changes
from guardpipe_trip.demo import plan_demo
from guardpipe_trip.facts import Pack, load_pack
from guardpipe_trip.page import render
from guardpipe_trip.schema import Itinerary, Plan
from guardpipe_trip.sections.itinerary import ITINERARY, itinerary_prompt
from guardpipe_trip.terminal import show_plan
from guardpipe_trip.versions import Trips

_PLACES = 200
_SYLLABLES = ("ka", "mi", "no", "ru", "shi", "to", "ya", "zen", "ho", "ri", "sa", "ku", "be")
_NOTE = "Walk past the Golden Crane Teahouse to Nijo Castle. You need no visa. It costs $20."


@cache
def demo_plan() -> Plan:
    return plan_demo().plan


@cache
def _pack_text(scale: int) -> str:
    generator, data = random.Random(0), load_pack("kyoto").model_dump(mode="json")
    real = data["places"]

    def word() -> str:
        return "".join(generator.choices(_SYLLABLES, k=4)).title()

    data["places"] = real + [
        real[n % len(real)] | {"id": f"place-{n}", "name": f"{word()} {word()} Garden"}
        for n in range(_PLACES * scale - len(real))
    ]
    return as_text(data)


def _brief(scale: int) -> Brief:
    return Brief(demo_plan().request, Pack.model_validate_json(_pack_text(scale)))


def _ten_validators(scale: int, folder: Path) -> Work:
    brief, plan = _brief(scale), demo_plan().model_copy(deep=True)
    itinerary, picks = plan.itinerary, plan.attractions
    assert itinerary
    assert picks
    assert plan.budget
    assert plan.best_time
    assert plan.phrases
    budget, best_time, phrases = plan.budget, plan.best_time, plan.phrases
    for day in itinerary.days:
        for row in day.rows:
            row.note = _NOTE

    def work() -> bool:
        days = validators.entity_grounding(itinerary, brief).value
        for validator in (
            validators.visa_integrity,
            validators.currency_integrity,
            validators.link_integrity,
        ):
            days = validator(days, brief)
        days = validators.estimate_labelling(days)
        return (
            not any(row.note for day in days.days for row in day.rows)
            and validators.day_count(days, brief) is None
            and not validators.cross_section_dedupe({"a": picks, "b": picks}, brief)["b"].picks
            and validators.budget_math(budget, brief) == budget
            and validators.best_time_score(best_time, brief) == best_time
            and validators.seeded_phrases(phrases, brief) == phrases
        )

    return work


def _first_itinerary(scale: int, folder: Path) -> Work:
    """With nothing cached: the pack is read and indexed, and the shortlist made."""
    path, plan = folder / "pack.json", demo_plan()
    path.write_text(_pack_text(scale), encoding="utf-8")
    assert plan.itinerary
    reply = plan.itinerary.model_dump_json()

    def work() -> bool:
        brief = Brief(plan.request, load_pack(str(path)))
        ITINERARY.request(itinerary_prompt(brief, None), context=brief)
        return ITINERARY.parse(reply, context=brief).ok

    return work


def _on_a_long_plan(act: Callable[[Plan, Path], Any], scale: int, folder: Path) -> Work:
    plan = demo_plan()
    assert plan.itinerary
    days = [
        day.model_copy(update={"number": number, "title": f"Theme {number}"})
        for number, day in enumerate(plan.itinerary.days * scale, 1)
    ]
    long = plan.model_copy(update={"itinerary": Itinerary(days=days)})
    return lambda: f"Theme {len(days)}" in act(long, folder)


def _shown(plan: Plan, folder: Path) -> str:
    screen = io.StringIO()
    show_plan(plan, Console(file=screen, width=100))
    return screen.getvalue()


def _saved(plan: Plan, folder: Path) -> str:
    trips = Trips(folder / "trips.db")
    return trips.get(trips.create(plan).trip).plan.model_dump_json()


WORKLOADS: dict[str, Workload] = {
    "trip: the ten validators, 200 places": _ten_validators,
    "trip: load 200 places, prompt, guard a reply": _first_itinerary,
    "trip: the page, 3 days": partial(_on_a_long_plan, lambda plan, _: render(plan)),
    "trip: the terminal, 3 days": partial(_on_a_long_plan, _shown),
    "trip: save and load, 3 days": partial(_on_a_long_plan, _saved),
    "trip: list the changes, 3 days": partial(
        _on_a_long_plan, lambda plan, _: "\n".join(changes(demo_plan(), plan))
    ),
}
