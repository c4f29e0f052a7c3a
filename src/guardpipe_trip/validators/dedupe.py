"""Cross-section dedupe: a place is recommended once."""

from __future__ import annotations

from collections.abc import Mapping

from guardpipe_trip.brief import Brief
from guardpipe_trip.names import fold
from guardpipe_trip.schema import Picks
from guardpipe_trip.validators.grounding import grounded
from guardpipe_trip.validators.rewriting import changed


def cross_section_dedupe(sections: Mapping[str, Picks], brief: Brief) -> dict[str, Picks]:
    """Keep each place where it first appears, whether it is referred to by id or by name."""
    seen: set[str] = set()

    def is_new(reference: str) -> bool:
        place = grounded(reference, brief.pack) or fold(reference)
        new = place not in seen
        seen.add(place)
        return new

    return {
        name: changed(section, picks=[pick for pick in section.picks if is_new(pick.place)])
        for name, section in sections.items()
    }
