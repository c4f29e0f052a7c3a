"""`guardpipe-trip plan`: plan a trip from one sentence."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from guardpipe_trip.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "request", nargs="+", help='such as "Five days in Lisbon in May, Canadian passports"'
    )
    parser.add_argument(
        "--pack", action="append", default=[], type=Path, metavar="FILE", help="add a destination"
    )
    options.add_model(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    from guardpipe_trip.facts import load_packs
    from guardpipe_trip.planner import plan_trip
    from guardpipe_trip.progress import show_event, show_firings
    from guardpipe_trip.request import find_clues
    from guardpipe_trip.terminal import text

    request, packs = " ".join(args.request), load_packs(args.pack)
    # A request that cannot work is turned down before any weights are fetched.
    find_clues(request, packs)
    log, console, started = options.log_of(args), options.remarks(), time.monotonic()
    model = options.model_of(args)
    with console.status(text(f"Planning with {getattr(model, 'name', args.model)}")):
        planned = plan_trip(
            model, request, packs, log=log, watch=lambda event: show_event(event, console)
        )
    console.print()
    options.write_plan(planned.plan, args)
    show_firings(planned.results, console)
    verified = sum(section.ok for section in planned.sections.values())
    summary = (
        f"\n{verified} of {len(planned.sections)} sections verified in "
        f"{time.monotonic() - started:.0f} s, with {planned.usage.calls} model calls and "
        f"{planned.usage.total_tokens:,} tokens."
    )
    console.print(text(summary + (f"\nLog: {log.path}" if log else "")), soft_wrap=True)
    return 0 if planned.plan.itinerary else 1
