"""The model reads the sentence into a request, and code holds it to what was said."""

from __future__ import annotations

from typing import Any

from guardpipe import Pipeline, Problem, Settled
from guardpipe_trip.facts import Pack
from guardpipe_trip.names import fold
from guardpipe_trip.request.clues import Clues, unknown_destination
from guardpipe_trip.schema import TripRequest


def only_what_was_said(request: TripRequest, clues: Clues) -> Settled[TripRequest]:
    """Clear what the sentence does not say, and correct what it says in only one way.

    Where the sentence has several readings and the model chose none, that is a problem.
    """
    problems = []
    for field, readings in clues.readings.items():
        written = fold(str(getattr(request, field)))
        chosen = [reading for reading in readings if fold(str(reading)) == written] or readings
        if len(chosen) > 1:
            options = " or ".join(map(str, readings))
            problems.append(Problem(f"The traveller said {options}; choose one.", at=f"/{field}"))
        else:
            setattr(request, field, chosen[0] if chosen else None)
    if request.start:
        request.month = request.start.month
    request.passports, request.text = list(clues.passports), clues.text
    return Settled(request, problems=problems)


def pack_for(request: TripRequest, clues: Clues) -> tuple[str, Pack]:
    """Return the destination's pack and where it is from. Raises `TripError` if there is none."""
    for location, pack in clues.packs.items():
        if pack.destination.name == request.destination:
            return location, pack
    raise unknown_destination(clues.packs, request.destination)


def _narrow(clues: Clues) -> dict[str, dict[str, Any]]:
    choices = {
        field: {"enum": [r if isinstance(r, int) else str(r) for r in readings]}
        for field, readings in clues.readings.items()
        if readings
    }
    to_read = [field for field in ("days", "travellers") if field not in clues.readings]
    return {
        "": {"required": ["destination", *to_read]},
        **choices,
        "passports": {"maxItems": len(clues.passports)},
    }


REQUEST = Pipeline(
    TripRequest, name="request", steps=[only_what_was_said], narrow=_narrow, context_type=Clues
)
