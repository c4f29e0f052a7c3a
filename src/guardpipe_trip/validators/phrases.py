"""Phrases: the pack's table, or nothing."""

from __future__ import annotations

from guardpipe_trip.brief import Brief
from guardpipe_trip.schema import Phrases


def seeded_phrases(section: Phrases, brief: Brief) -> Phrases:
    """Overwrite the section with the table for the destination's language. No table, no block."""
    return phrases_of(brief)


def phrases_of(brief: Brief) -> Phrases:
    table = brief.pack.phrases
    if table is None:
        return Phrases()
    source = brief.pack.sources[table.source]
    return Phrases(language=table.language, phrases=list(table.phrases), source=source)
