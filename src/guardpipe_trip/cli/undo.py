"""`guardpipe-trip undo`: go back to an earlier version of a trip, keeping the later ones."""

from __future__ import annotations

import argparse

from guardpipe_trip.cli import saved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    saved.add_trip(parser)
    parser.add_argument("--to", type=int, metavar="VERSION", help="default: before the last edit")


def run(args: argparse.Namespace) -> int:
    from guardpipe_trip.changes import changes
    from guardpipe_trip.versions import Trips

    trips = Trips()
    version = trips.undo(args.trip, args.to)
    lines = changes(trips.get(args.trip, version.number - 1).plan, version.plan)
    saved.show_changes([*lines, f"{version.request}: saved as version {version.number}."])
    return 0
