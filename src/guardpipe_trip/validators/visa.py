"""Visa integrity: entry rules come from the verified row, and from nowhere else."""

from __future__ import annotations

from typing import cast

from guardpipe_trip.brief import Brief
from guardpipe_trip.facts.countries import country_name
from guardpipe_trip.prose import strip_visa_claims
from guardpipe_trip.schema import Visa, VisaEntry
from guardpipe_trip.validators.rewriting import S, rewrite_prose

_NO_PASSPORT = "No passport was named, so no entry rule is shown."
_NO_RULE = "There is no verified entry rule for this passport."
_CONFIRM = "Rules change: confirm with the destination's embassy before you book."


def visa_integrity(section: S, brief: Brief) -> S:
    """Rebuild the visa section word for word. From any other, strip each visa claim."""
    if isinstance(section, Visa):
        return cast("S", visa_of(brief))
    return rewrite_prose(section, strip_visa_claims)


def visa_of(brief: Brief) -> Visa:
    rules = {rule.passport: rule for rule in brief.pack.visas}
    entries = []
    for passport in brief.request.passports:
        rule = rules.get(passport)
        entries.append(
            VisaEntry(
                passport=passport,
                country=country_name(passport),
                requirement=rule.requirement if rule else _NO_RULE,
                source=brief.pack.sources[rule.source] if rule else None,
            )
        )
    return Visa(entries=entries, note=_CONFIRM if entries else _NO_PASSPORT)
