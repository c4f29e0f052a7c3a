"""`guardpipe-trip diff`: show what changed between two versions of a trip."""

from __future__ import annotations

import argparse

from guardpipe_trip.cli import saved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    saved.add_trip(parser)
    parser.add_argument("old", type=int, nargs="?", help="default: the version before the latest")
    parser.add_argument("new", type=int, nargs="?", help="default: the latest")


def run(args: argparse.Namespace) -> int:
    from guardpipe_trip.changes import changes
    from guardpipe_trip.versions import Trips

    trips = Trips()
    new = trips.get(args.trip, args.new)
    old = trips.get(args.trip, max(new.number - 1, 1) if args.old is None else args.old)
    saved.show_changes(changes(old.plan, new.plan) or ["No changes."])
    return 0
