"""What every section's prompt has in common."""

from __future__ import annotations

from collections.abc import Iterable

from guardpipe_trip.brief import Brief
from guardpipe_trip.facts import Place


def traveller(brief: Brief) -> str:
    """Say what was asked for."""
    return f"A traveller asks: {brief.request.text or f'A trip to {brief.destination.name}'}"


def place_lines(places: Iterable[Place]) -> str:
    """List places by id, with what a model needs in order to choose among them."""
    lines = []
    for place in places:
        about = [place.area, *place.tags, f"{place.minutes} min" if place.minutes else ""]
        lines.append(", ".join([f"{place.id}: {place.name}", *filter(None, about)]))
    return "\n".join(lines)
