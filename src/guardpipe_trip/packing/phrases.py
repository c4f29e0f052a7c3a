"""Phrases from the user's table."""

from __future__ import annotations

from pathlib import Path

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Phrase, PhraseTable
from guardpipe_trip.names import fold
from guardpipe_trip.packing.tables import read_table


def read_phrases(path: Path, language: str, source: str) -> PhraseTable:
    """Return the table's phrases. With a `language` column, only those in `language`."""
    rows = read_table(
        path,
        required={"local": ("translation", language), "english": ()},
        optional={"pronunciation": (), "language": ()},
    )
    phrases = [
        row.build(
            Phrase, english=row["english"], local=row["local"], pronunciation=row["pronunciation"]
        )
        for row in rows
        if "language" not in row.cells or fold(row["language"]) == fold(language)
    ]
    if not phrases:
        raise TripError(f"{path} has no row whose language is {language!r}.")
    return PhraseTable(language=language, phrases=tuple(dict.fromkeys(phrases)), source=source)
