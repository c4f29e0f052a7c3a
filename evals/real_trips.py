"""Measure the trip planner on a real model, by default the embedded one.

    python evals/real_trips.py --itineraries 10
    python evals/real_trips.py --plans 2 "Five days in Lisbon in May, two of us, Canadian passports"

Each run prints one line of JSON, with the machine's load average. The last line sums them up.
"""

import argparse
import json
import os
import statistics
import time

from guardpipe_trip.brief import Brief
from guardpipe_trip.cli import options
from guardpipe_trip.facts import load_packs
from guardpipe_trip.planner import plan_trip
from guardpipe_trip.request import REQUEST, find_clues, pack_for
from guardpipe_trip.sections.itinerary import ITINERARY, itinerary_prompt


def itinerary_run(model, brief, log):
    result = ITINERARY.replace(log=log).run(model, itinerary_prompt(brief, {}), context=brief)
    days = result.value.days if result.ok else []
    return {
        "ok": result.ok,
        "calls": result.usage.calls,
        "output_tokens": result.usage.output_tokens,
        "problems": [str(problem) for problem in result.problems],
        "days": [[f"{row.start} {row.place} {row.minutes}" for row in day.rows] for day in days],
    }


def plan_run(model, text, log):
    planned = plan_trip(model, text, log=log)
    verified = [name for name, section in planned.sections.items() if section.ok]
    return {
        "ok": len(verified) >= 9 and "itinerary" in verified,
        "verified": len(verified),
        "calls": planned.usage.calls,
        "output_tokens": planned.usage.output_tokens,
        "problems": [str(p) for result in planned.results.values() for p in result.problems],
        "request": planned.plan.request.model_dump(mode="json", exclude_defaults=True),
    }


def measure(count, run):
    """Print each run as it ends, and return the runs with their summary."""
    runs = []
    for _ in range(count):
        started = time.monotonic()
        outcome = run()
        seconds, load = round(time.monotonic() - started, 1), round(os.getloadavg()[0], 1)
        runs.append({"seconds": seconds, "load": load, **outcome})
        print(json.dumps(runs[-1]), flush=True)
    summary = {"runs": count, "ok": sum(run["ok"] for run in runs)}
    for figure in ("seconds", "load"):
        values = [run[figure] for run in runs]
        summary[figure] = {
            "min": min(values),
            "median": statistics.median(values),
            "max": max(values),
        }
    return runs, summary


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("request", nargs="?", default="Three days in Kyoto")
    parser.add_argument("--itineraries", type=int, default=0, help="runs of the itinerary alone")
    parser.add_argument("--plans", type=int, default=0, help="runs of the whole planner")
    options.add_model(parser)
    args = parser.parse_args()
    if args.itineraries < 1 and args.plans < 1:
        parser.error("ask for some --itineraries or --plans")
    clues = find_clues(args.request, load_packs())
    model, log = options.model_of(args), options.log_of(args)
    report = {"model": model.name, "request": args.request, "cores": os.cpu_count()}
    if args.itineraries > 0:
        request = REQUEST.run(model, args.request, context=clues).value
        brief = Brief(request, pack_for(request, clues)[1])
        runs, summary = measure(args.itineraries, lambda: itinerary_run(model, brief, log))
        distinct = {str(run["days"]) for run in runs if run["ok"]}
        report["itineraries"] = summary | {"distinct": len(distinct)}
    if args.plans > 0:
        report["plans"] = measure(args.plans, lambda: plan_run(model, args.request, log))[1]
    print(json.dumps(report))


if __name__ == "__main__":
    main()
