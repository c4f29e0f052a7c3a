"""Estimate labelling: no price reads as a quote."""

from __future__ import annotations

import re

from guardpipe_trip.schema import Flights, Price
from guardpipe_trip.validators.rewriting import S, changed, rewrite

FLIGHTS_DISCLAIMER = "Fares and flight times are estimates: check with the airline before you book."

_WORDING = re.compile(r"\b(?:estimated?|estimates|approximate(?:ly)?|approx|roughly)\b", re.I)
_DENIAL = re.compile(r"\b(?:not|no|never)\b|n['’]t\b", re.I)


def estimate_labelling(section: S) -> S:
    """Label each price whose note lacks estimate wording, and fix the flights disclaimer."""
    section = rewrite(section, Price, _labelled)
    if isinstance(section, Flights):
        return changed(section, disclaimer=FLIGHTS_DISCLAIMER)
    return section


def _labelled(price: Price) -> Price:
    wording = _WORDING.search(price.note)
    if wording and not _DENIAL.search(price.note, endpos=wording.start()):
        return price
    return changed(price, note=f"Estimate. {price.note}".strip())
