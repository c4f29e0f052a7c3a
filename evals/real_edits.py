"""Try ten varied edits on a real model: `python -m evals.real_edits [--model NAME] [NUMBER...]`.

Each starts from the same three days in Lisbon. Photos come from a mock on this machine. The exit
code is 1 if any edit saved a plan that fails a check.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from guardpipe_trip.brief import Brief
from guardpipe_trip.cli import options
from guardpipe_trip.editor import edit_trip
from guardpipe_trip.lookups.wikimedia import Wikimedia
from guardpipe_trip.planner import with_itinerary
from guardpipe_trip.repairs import Lookups, Repairs
from guardpipe_trip.sections.itinerary import ITINERARY
from guardpipe_trip.versions import Trips
from tests.trip.edits import FLYING, LISBON, editor, plan_of
from tests.trip.loopback import serve
from tests.trip.mock_services import wikipedia

ARRIVAL = ["castle", "ramiro"]
BELEM = ["jeronimos", "prado", "belem-tower"]
LAST = ["oceanarium", "senhor-peixe"]


def stops(plan):
    days = plan.itinerary.days
    return [[row.place for row in day.rows if row.is_stop] for day in days]


def row(plan, place):
    rows = plan.itinerary.rows
    return next(row for row in rows if row.place == place and row.kind != "journey")


def only_day_two(plan, wanted):
    first, second, *rest = stops(plan)
    return [first, *rest] == [ARRIVAL, LAST] and wanted(second)


# Each request, and whether the plan afterwards is what was asked for.
EDITS = [
    ("Add two days", lambda _, plan: len(stops(plan)) == 5),
    ("Could we stay one more night?", lambda _, plan: len(stops(plan)) == 4),
    (
        "Different photos for day one",
        lambda old, plan: (
            stops(plan) == stops(old) and row(plan, "castle").photo != row(old, "castle").photo
        ),
    ),
    (
        "My parents are coming too, so we are four now",
        lambda old, plan: plan.request.travellers == 4 and stops(plan) == stops(old),
    ),
    ("Drop day 2", lambda _, plan: stops(plan) == [ARRIVAL, LAST]),
    ("Skip Belém Tower", lambda _, plan: only_day_two(plan, lambda day: day == BELEM[:2])),
    (
        "Swap the monastery for the Ajuda palace",
        lambda _, plan: only_day_two(plan, lambda day: day == ["ajuda-palace", *BELEM[1:]]),
    ),
    (
        "Add a dinner on day 2",
        lambda _, plan: only_day_two(
            plan, lambda day: day[:-1] == BELEM and row(plan, day[-1]).kind == "meal"
        ),
    ),
    (
        "Start the castle visit at 15:00",
        lambda old, plan: stops(plan) == stops(old) and row(plan, "castle").start == "15:00",
    ),
    ("Add the Eiffel Tower to day 1", lambda old, plan: plan == old),
]


def passes_every_check(plan):
    brief = Brief(plan.request, LISBON, itinerary=plan.itinerary)
    result = ITINERARY.verify(plan.itinerary, context=brief)
    return result.ok and with_itinerary(plan, result.value, LISBON) == plan


def attempt(number, model, plan, lookups, folder):
    request, did_it = EDITS[number - 1]
    trips, started = Trips(folder / f"{number}.db"), time.monotonic()
    edited = edit_trip(model, trips, trips.create(plan).trip, request, lookups=lookups)
    saved = trips.get(edited.version.trip).plan
    wrong = "wrong" if edited.changes else "refused" if edited.refusal else "unchanged"
    outcome = "done" if did_it(plan, saved) else wrong
    print(f"\n{number}. {request}: {outcome} in {time.monotonic() - started:.0f} s")
    lines = [f"Understood as: {edited.understood}", *edited.changes, *edited.notes, edited.refusal]
    for line in filter(None, lines):
        print(f"   {line}", flush=True)
    return outcome, passes_every_check(saved)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs="*", help="default: all ten")
    options.add_model(parser)
    args = parser.parse_args()
    model = options.model_of(args)
    with serve(wikipedia()) as wiki, tempfile.TemporaryDirectory() as folder:
        lookups = Lookups(wikimedia=Wikimedia(wiki.url))
        plan = Repairs(editor([], minutes=20), LISBON, lookups).all(plan_of(FLYING))
        results = {
            number: attempt(number, model, plan, lookups, Path(folder))
            for number in args.numbers or range(1, len(EDITS) + 1)
        }
    failing = [number for number, (_, passes) in results.items() if not passes]
    outcomes = {number: outcome for number, (outcome, _) in results.items()}
    print(json.dumps({"outcomes": outcomes, "saved_a_failing_plan": failing}))
    return int(bool(failing))


if __name__ == "__main__":
    raise SystemExit(main())
