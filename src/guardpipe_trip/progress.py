"""For whoever watches the planner work: each day as it passes, and then what fired."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from guardpipe import Result, SectionEvent, SectionResult
from guardpipe.events import ItemAccepted, ItemWithdrawn, Retrying
from guardpipe_trip.schema import SECTION_TITLES, Day
from guardpipe_trip.terminal import table, text


def show_event(event: object, console: Console) -> None:
    """Print one line for an event of the planner's, or nothing."""
    match event:
        case SectionEvent(event=ItemAccepted(item=Day() as day, index=index)):
            stops = [row.name for row in day.rows if row.kind == "visit"]
            line = text(f"  Day {index + 1}: {', '.join(stops) or 'no visits'}")
        case SectionEvent(event=ItemWithdrawn(path="days", index=index)):
            line = text(f"  Day {index + 1} is withdrawn", "yellow")
        case SectionEvent(name=name, event=Retrying(problems=problems)):
            rules = ", ".join(dict.fromkeys(problem.rule for problem in problems))
            line = text(f"↻ {SECTION_TITLES[name]}: asking again ({rules})", "yellow")
        case SectionResult(name=name, ok=True):
            line = text(f"✓ {SECTION_TITLES[name]}", "green")
        case SectionResult(name=name, error=error):
            cause = f": {error}" if error else ""
            line = text(f"✗ {SECTION_TITLES[name]} could not be verified{cause}", "red")
        case _:
            return
    console.print(line)


def show_firings(results: Mapping[str, Result[Any]], console: Console) -> None:
    """Print each rule that changed, refused or dropped something, with the first reason."""
    counts: Counter[tuple[str, str, str]] = Counter()
    reasons: dict[tuple[str, str, str], str] = {}
    for name, result in results.items():
        for firing in result.firings:
            if firing.outcome not in ("passed", "filled"):
                key = (name, firing.rule, firing.outcome)
                counts[key] += 1
                reasons.setdefault(key, firing.reason)
    console.print(text("\nWhat fired" if counts else "\nNo rule had to step in.", "bold cyan"))
    for (name, rule, outcome), count in counts.items():
        times = f" ×{count}" if count > 1 else ""
        console.print(text(f"  {name:<12} {rule:<22} {outcome}{times}"))
        if reason := reasons[name, rule, outcome]:
            console.print(table([["  ", reason]]), style="dim")
