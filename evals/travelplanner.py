"""Score the planner's grounding and dedupe against the TravelPlanner benchmark's labels.

Usage: python evals/travelplanner.py FOLDER

FOLDER holds `places/*.csv` and `plans/*.jsonl`. The last line is JSON, for the GPT-4 plans.
"""

from __future__ import annotations

import argparse
import csv
import datetime
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from guardpipe_trip.brief import Brief
from guardpipe_trip.facts import Destination, Pack, Place, PlaceKind, Source
from guardpipe_trip.schema import Pick, Picks, TripRequest
from guardpipe_trip.validators import cross_section_dedupe, entity_grounding

TABLES: dict[PlaceKind, str] = {
    "food": "restaurants",
    "sight": "attractions",
    "hotel": "accommodations",
}
FIELDS: dict[str, PlaceKind] = {
    "breakfast": "food",
    "lunch": "food",
    "dinner": "food",
    "attraction": "sight",
    "accommodation": "hotel",
}


class Mention(NamedTuple):
    kind: PlaceKind
    name: str
    city: str

    def __str__(self) -> str:
        return f"{self.name!r} in {self.city!r}"


class Verdict(NamedTuple):
    file: str
    idx: int
    check: str
    passed: bool
    label: bool
    detail: str


class World:
    """The benchmark's places, as one pack for each city and kind."""

    def __init__(self, folder: Path) -> None:
        self._names: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._briefs: dict[tuple[str, str], Brief] = {}
        for kind, table in TABLES.items():
            with (folder / "places" / f"{table}.csv").open(encoding="utf-8", newline="") as file:
                for name, city, *_ in list(csv.reader(file))[1:]:
                    self._names[kind, city].append(name)

    def brief(self, kind: PlaceKind, city: str) -> Brief:
        if (kind, city) not in self._briefs:
            # Grounding and dedupe read only the names, so the rest is filler.
            places = tuple(
                Place(id=f"#{number}", name=name, kind=kind, lat=0, lon=0, source="benchmark")
                for number, name in enumerate(self._names[kind, city])
            )
            destination = Destination(
                name="City", country="US", currency="USD", timezone=ZoneInfo("UTC"), lat=0, lon=0
            )
            source = Source(name="TravelPlanner", date=datetime.date(2024, 1, 1))
            pack = Pack(destination=destination, sources={"benchmark": source}, places=places)
            self._briefs[kind, city] = Brief(TripRequest(destination="City"), pack)
        return self._briefs[kind, city]


def mentions(plan: list[dict[str, Any]]) -> Iterator[Mention]:
    """Read each place, which is written "Name, City" or "Name, City(State)"."""
    for day in plan:
        for field, kind in FIELDS.items():
            text = day.get(field) or "-"
            for entry in map(str.strip, text.split(";") if kind == "sight" else [text]):
                if entry not in ("", "-"):
                    name, comma, city = entry.rpartition(",")
                    city = re.sub(r"\(.*\)$", "", city).strip()
                    yield Mention(kind, name.strip(), city) if comma else Mention(kind, entry, "")


def ungrounded(places: list[Mention], world: World) -> Iterator[Mention]:
    for place in places:
        section = Picks(picks=[Pick(place=place.name)])
        if not entity_grounding(section, world.brief(place.kind, place.city)).value.picks:
            yield place


def repeated(places: list[Mention], world: World) -> Iterator[Mention]:
    """Yield the restaurants that dedupe drops when each meal is a section of its own."""
    meals = [place for place in places if place.kind == "food"]
    for city in dict.fromkeys(meal.city for meal in meals):
        here = {str(number): meal for number, meal in enumerate(meals) if meal.city == city}
        sections = {key: Picks(picks=[Pick(place=meal.name)]) for key, meal in here.items()}
        kept = cross_section_dedupe(sections, world.brief("food", city))
        yield from (meal for key, meal in here.items() if not kept[key].picks)


def judge(file: str, record: dict[str, Any], world: World) -> Iterator[Verdict]:
    labels = record["labels"]["commonsense_constraint"]
    places = list(mentions(record["plan"]))
    for check, rule, label_name in (
        ("grounding", ungrounded, "is_valid_information_in_sandbox"),
        ("dedupe", repeated, "is_valid_restaurants"),
    ):
        label, reason = labels[label_name]
        # A label gives the first fault only, so one about transport says nothing of the places.
        if check == "grounding" and re.search("flight|transport|taxi|driving", reason or "", re.I):
            continue
        faults = list(rule(places, world))
        detail = f"we drop {faults[0]}" if faults else f"the label says: {reason}"
        yield Verdict(file, record["idx"], check, not faults, label, detail)


def agreement(verdicts: list[Verdict]) -> dict[str, float]:
    figures: dict[str, float] = {"plans": len({(v.file, v.idx) for v in verdicts})}
    for check in ("grounding", "dedupe"):
        outcomes = Counter((v.passed, v.label) for v in verdicts if v.check == check)
        agreed = outcomes[True, True] + outcomes[False, False]
        figures[f"{check}_agreement"] = round(agreed / outcomes.total(), 4)
        figures[f"{check}_compared"] = outcomes.total()
        figures[f"{check}_both_fail"] = outcomes[False, False]
        figures[f"{check}_only_we_fail"] = outcomes[False, True]
        figures[f"{check}_only_label_fails"] = outcomes[True, False]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not list(folder.glob("plans/gpt4*.jsonl")):
        parser.error(f"{folder} holds no plans/gpt4*.jsonl")
    world = World(folder)
    verdicts: list[Verdict] = []
    for path in sorted(folder.glob("plans/*.jsonl")):
        for record in map(json.loads, path.read_bytes().splitlines()):
            if record["plan"] and (record.get("labels") or {}).get("commonsense_constraint"):
                verdicts += judge(path.stem, record, world)
    for verdict in verdicts:
        if verdict.passed != verdict.label:
            print(f"{verdict.file} {verdict.idx}, {verdict.check}: {verdict.detail}")
    print("All labelled plans:", agreement(verdicts))
    print(json.dumps(agreement([v for v in verdicts if v.file.startswith("gpt4")])))


if __name__ == "__main__":
    main()
