"""The overview: the one place where the model must write words of its own."""

from __future__ import annotations

from typing import Any

from guardpipe import Pipeline
from guardpipe_trip import validators
from guardpipe_trip.brief import Brief
from guardpipe_trip.schema import Overview
from guardpipe_trip.sections.prompts import traveller

# A sentence about what the traveller will do leaves little room for a claim about the place.
_SENTENCE = r"^You will ([A-Za-zÀ-ž ,-]|')+\.$"
_MAX_CHARACTERS = 400


def summary_length(overview: Overview) -> str | None:
    """Refuse an overview that the steps left empty, or that ran on until its grammar ended it."""
    if not overview.summary.strip():
        return "Nothing is left of the summary. Name no venue, price, link or entry rule."
    if len(overview.summary) >= _MAX_CHARACTERS:
        return "The summary is too long. Write one short sentence."
    return None


def overview_prompt(brief: Brief, earlier: object) -> str:
    places = brief.shortlist("sight", "activity", "food")
    themes = list(dict.fromkeys(place.tags[0] for place in places if place.tags))[:4]
    return (
        f"{traveller(brief)}\n\n"
        "In one short sentence, say what they will do there. Name no place, and state no fact.\n\n"
        "Themes: beach, market, museum\n"
        "Example: You will swim at the beach, browse a market and linger in museums.\n\n"
        f"Themes: {', '.join(themes) or 'sights, food'}"
    )


def _narrow(brief: Brief) -> dict[str, dict[str, Any]]:
    # A sentence that the grammar cuts short is then well over the limit.
    return {"summary": {"pattern": _SENTENCE, "maxLength": _MAX_CHARACTERS + 50}}


OVERVIEW = Pipeline(
    Overview,
    name="overview",
    steps=[
        validators.link_integrity,
        validators.visa_integrity,
        validators.entity_grounding,
        validators.currency_integrity,
    ],
    checks=[summary_length],
    narrow=_narrow,
    context_type=Brief,
)
