"""Attractions, dining and activities. The model chooses ids, and code says what they are."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from guardpipe import Pipeline, Section, Settled
from guardpipe_trip import validators
from guardpipe_trip.brief import Brief
from guardpipe_trip.facts import PlaceKind
from guardpipe_trip.schema import PICK_KINDS, Picks, Price
from guardpipe_trip.sections.outline import list_of, object_of
from guardpipe_trip.sections.prompts import place_lines, traveller

_PICKS = 4


def fill_picks(section: Picks, brief: Brief) -> Picks:
    """Copy each chosen place's verified facts."""
    for pick in section.picks:
        place = brief.pack.by_id[pick.place]
        pick.name, pick.area, pick.summary = place.name, place.area, place.summary
        pick.price = Price.of(place.price)
    section.note = "" if section.picks else "There are no verified places of this kind."
    return section


def picks_section(name: str, brief: Brief) -> Section:
    """Define one of the three sections. With nothing to choose from, the model is not asked."""
    kind = PICK_KINDS[name]
    places = brief.shortlist(kind)
    count = min(_PICKS, len(places))
    allowed: Collection[PlaceKind] = {"food"} if kind == "food" else {"sight", "activity"}

    def entity_grounding(section: Picks, brief: Brief) -> Settled[Picks]:
        return validators.entity_grounding(section, brief, allowed, at_least=min(3, count))

    def narrow(brief: Brief) -> dict[str, dict[str, Any]]:
        # A small model repeats itself, so each of its picks comes from its own share of the list.
        dealt = [places[first::count] for first in range(count)]
        picks = [object_of(place={"enum": [place.id for place in share]}) for share in dealt]
        return {"picks": list_of(picks), "picks/*/place": {"enum": [place.id for place in places]}}

    pipeline = Pipeline(
        Picks,
        name=name,
        steps=[
            entity_grounding,
            fill_picks,
            validators.currency_integrity,
            validators.estimate_labelling,
            validators.link_integrity,
        ],
        narrow=narrow if places else None,
        context_type=Brief,
    )
    if not places:
        return Section(pipeline, build=lambda brief, earlier: Picks(picks=[]))
    ask = f"Choose the {count} that suit them best."
    return Section(pipeline, prompt=f"{traveller(brief)}\n\n{place_lines(places)}\n\n{ask}")
