"""Verified facts: their types, and the packs that hold them."""

from guardpipe_trip.facts.distance import kilometres
from guardpipe_trip.facts.loading import data_folder, load_pack, load_packs
from guardpipe_trip.facts.types import (
    HOME,
    LODGING,
    Climate,
    Destination,
    Money,
    MonthClimate,
    Pack,
    Phrase,
    PhraseTable,
    Place,
    PlaceKind,
    Rate,
    Route,
    Source,
    VisaRule,
)

__all__ = [
    "HOME",
    "LODGING",
    "Climate",
    "Destination",
    "Money",
    "MonthClimate",
    "Pack",
    "Phrase",
    "PhraseTable",
    "Place",
    "PlaceKind",
    "Rate",
    "Route",
    "Source",
    "VisaRule",
    "data_folder",
    "kilometres",
    "load_pack",
    "load_packs",
]
