"""`guardpipe-trip demo`: watch every validator fire on scripted replies, with no model."""

from __future__ import annotations

import argparse

from guardpipe_trip.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    from guardpipe_trip import demo
    from guardpipe_trip.progress import show_event, show_firings
    from guardpipe_trip.terminal import table, text

    console = options.remarks()
    console.print(text(f"{demo.LABEL}\nThe request: {demo.REQUEST}\n", "bold"))
    planned = demo.plan_demo(watch=lambda event: show_event(event, console))
    console.print()
    options.write_plan(planned.plan, args)
    show_firings(planned.results, console)
    console.print(
        text("\nWhat the script got wrong, and the validator that caught it", "bold cyan")
    )
    console.print(table([f"  {rule}", mistake] for rule, mistake in demo.MISTAKES.items()))
    return 0
