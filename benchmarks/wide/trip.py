"""The trip planner: its work on more and more places, on a growing plan, and its look-ups."""

import csv
import io
import json
import random
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from rich.console import Console

from benchmarks.wide.inputs import Work, Workload, as_text
from benchmarks.wide.scripted_trip import scripted_model
from guardpipe_trip import validators
from guardpipe_trip.brief import Brief
from guardpipe_trip.changes import changes
from guardpipe_trip.demo import plan_demo
from guardpipe_trip.editor import edit_trip
from guardpipe_trip.facts import Pack, load_pack
from guardpipe_trip.lookups.osrm import Osrm
from guardpipe_trip.lookups.service import Service
from guardpipe_trip.lookups.wikimedia import Wikimedia
from guardpipe_trip.packing import PackBuilder, save_pack
from guardpipe_trip.page import render
from guardpipe_trip.planner import plan_trip
from guardpipe_trip.repairs import Repairs
from guardpipe_trip.schema import Itinerary, Plan
from guardpipe_trip.sections.itinerary import ITINERARY, itinerary_prompt
from guardpipe_trip.terminal import show_plan
from guardpipe_trip.versions import Trips
from tests.trip.loopback import serve
from tests.trip.mock_services import osrm, wikipedia

REQUEST = "Five days in Kyoto in April from Singapore, two of us, Canadian passports"

_PLACES = 200
_LOOKUPS = 5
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


def _pack_file(scale: int, folder: Path) -> str:
    path = folder / "pack.json"
    path.write_text(_pack_text(scale), encoding="utf-8")
    return str(path)


def write_places(path: Path, scale: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, ["name", "kind", "lat", "lon", "area"], extrasaction="ignore")
        table.writeheader()
        table.writerows(json.loads(_pack_text(scale))["places"])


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
    path, plan = _pack_file(scale, folder), demo_plan()
    assert plan.itinerary
    reply = plan.itinerary.model_dump_json()

    def work() -> bool:
        brief = Brief(plan.request, load_pack(path))
        ITINERARY.request(itinerary_prompt(brief, None), context=brief)
        return ITINERARY.parse(reply, context=brief).ok

    return work


def _planned(path: str) -> Plan:
    model, pack = scripted_model(), load_pack(path)
    return Repairs(model, pack).all(plan_trip(model, REQUEST, {path: pack}).plan)


def _plan(scale: int, folder: Path) -> Work:
    path = _pack_file(scale, folder)

    def work() -> bool:
        plan = _planned(path)
        return plan.title == "5 days in Kyoto" and not plan.partial

    return work


def _edit_and_undo(scale: int, folder: Path) -> Work:
    trips = Trips(folder / "trips.db")
    first = trips.create(_planned(_pack_file(scale, folder)))

    def work() -> bool:
        edited = edit_trip(scripted_model(), trips, first.trip, "add two days")
        return "Days: 5 → 7" in edited.changes and trips.undo(first.trip).plan == first.plan

    return work


def _pack(scale: int, folder: Path) -> Work:
    write_places(folder / "places.csv", scale)

    def work() -> bool:
        builder = PackBuilder("Kyoto", country="JP", currency="JPY", timezone="Asia/Tokyo")
        builder.add_places(folder / "places.csv")
        pack = builder.build()
        save_pack(pack, folder / "pack.json")
        return len(pack.places) == _PLACES * scale

    return work


def _lookups(scale: int, folder: Path) -> Work:
    """The mocks run in this process, so their time is counted too."""
    start = load_pack("kyoto").places[0]
    ends = [start.model_copy(update={"lat": n / 1000}) for n in range(_LOOKUPS * scale)]

    def work() -> bool:
        with serve(osrm()) as roads, serve(wikipedia()) as wiki:
            router, photos = Osrm(Service(roads.url)), Wikimedia(wiki.url).photos
            return all(
                router.minutes(start, end) == 10 and len(photos(f"Place {n}")) == 2
                for n, end in enumerate(ends)
            )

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
    "trip: load 200 places, plan 5 days": _plan,
    "trip: load 200 places, add two days, undo": _edit_and_undo,
    "trip: a pack from 200 places in CSV": _pack,
    "trip: 5 road times and 5 photos, with the mocks": _lookups,
    "trip: the page, 3 days": partial(_on_a_long_plan, lambda plan, _: render(plan)),
    "trip: the terminal, 3 days": partial(_on_a_long_plan, _shown),
    "trip: save and load, 3 days": partial(_on_a_long_plan, _saved),
    "trip: list the changes, 3 days": partial(
        _on_a_long_plan, lambda plan, _: "\n".join(changes(demo_plan(), plan))
    ),
}
