"""`guardpipe-trip plan`: plan a trip from one sentence."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from guardpipe_trip.cli import options
from guardpipe_trip.cli.lookups import add_lookups, lookups_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "request", nargs="+", help='such as "Five days in Lisbon in May, Canadian passports"'
    )
    parser.add_argument(
        "--pack", action="append", default=[], type=Path, metavar="FILE", help="add a destination"
    )
    options.add_model(parser)
    options.add_output(parser)
    add_lookups(parser)


def run(args: argparse.Namespace) -> int:
    from guardpipe_trip.facts import load_packs
    from guardpipe_trip.planner import plan_trip
    from guardpipe_trip.progress import show_event, show_firings
    from guardpipe_trip.repairs import Repairs
    from guardpipe_trip.request import find_clues
    from guardpipe_trip.terminal import text
    from guardpipe_trip.versions import Trips

    request, packs = " ".join(args.request), load_packs(args.pack)
    # A request that cannot work is turned down before any weights are fetched.
    find_clues(request, packs)
    log, console, started = options.log_of(args), options.remarks(), time.monotonic()
    lookups, model = lookups_of(args), options.model_of(args)
    status = text(f"Planning with {getattr(model, 'name', args.model)}")
    # A lively spinner would take time from a model that runs on these cores.
    with console.status(status, spinner="line", refresh_per_second=2):
        planned = plan_trip(
            model, request, packs, log=log, watch=lambda event: show_event(event, console)
        )
        repairs = Repairs(model, packs[planned.plan.pack], lookups, log)
        plan = repairs.all(planned.plan)
    console.print()
    try:
        trip = Trips().create(plan).trip
    finally:  # Minutes of planning are not lost to a full disk.
        options.write_plan(plan, args)
    show_firings({**planned.results, **repairs.results}, console)
    for note in repairs.notes:
        console.print(text(note, "yellow"), soft_wrap=True)
    usage = sum((result.usage for result in repairs.results.values()), planned.usage)
    verified = sum(section.ok for section in planned.sections.values())
    summary = (
        f"\n{verified} of {len(planned.sections)} sections verified in "
        f"{time.monotonic() - started:.0f} s, with {usage.calls} model calls and "
        f"{usage.total_tokens:,} tokens.\n"
        f'Saved as {trip}. To change it: guardpipe-trip edit {trip} "add two days"'
    )
    console.print(text(summary + (f"\nLog: {log.path}" if log else "")), soft_wrap=True)
    return 0 if planned.plan.itinerary else 1
