"""`guardpipe-trip edit`: change a saved trip, losing nothing that you did not ask to."""

from __future__ import annotations

import argparse
from pathlib import Path

from guardpipe_trip.cli import options, saved
from guardpipe_trip.cli.lookups import add_lookups, lookups_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    saved.add_trip(parser)
    parser.add_argument("request", nargs="+", help='such as "add two days"')
    parser.add_argument("--pack", type=Path, metavar="FILE", help="the trip's pack, if it moved")
    options.add_model(parser)
    options.add_output(parser)
    add_lookups(parser)


def run(args: argparse.Namespace) -> int:
    from guardpipe_trip.editor import STEPS, edit_trip
    from guardpipe_trip.editor.editing import editable
    from guardpipe_trip.facts import load_pack
    from guardpipe_trip.terminal import text
    from guardpipe_trip.versions import Trips

    trips, console, lookups = Trips(), options.remarks(), lookups_of(args)
    pack = args.pack and load_pack(args.pack)
    # An edit that cannot work is turned down before any weights are loaded.
    request, pack = editable(trips.get(args.trip), " ".join(args.request), pack)
    edited = edit_trip(
        options.model_of(args),
        trips,
        args.trip,
        request,
        pack=pack,
        lookups=lookups,
        log=options.log_of(args),
        on_step=lambda step: console.print(text(f"{step}/{len(STEPS)} {STEPS[step]}", "dim")),
    )
    if edited.understood:
        console.print(text(f"\nUnderstood as: {edited.understood}"))
    if args.json or args.html:
        options.write_plan(edited.version.plan, args)
    if not args.json:
        saved.show_changes(edited.changes)
    for note in edited.notes:
        console.print(text(note, "yellow"), soft_wrap=True)
    if edited.refusal:
        console.print(text(edited.refusal, "red"), soft_wrap=True)
        return 1
    outcome = "Saved as" if edited.changes else "Nothing changed. It is still"
    console.print(text(f"{outcome} version {edited.version.number} of {args.trip}."))
    return 0
