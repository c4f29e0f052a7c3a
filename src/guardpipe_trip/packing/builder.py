"""Gather the facts of one destination, each with its source."""

from __future__ import annotations

import datetime
import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Climate, Destination, Pack, Place, Source
from guardpipe_trip.lookups.service import Service
from guardpipe_trip.names import fold
from guardpipe_trip.packing.climate import Months, fetch_history, read_normals
from guardpipe_trip.packing.codes import check_codes
from guardpipe_trip.packing.osm import read_osm
from guardpipe_trip.packing.phrases import read_phrases
from guardpipe_trip.packing.places import Position, merged, middle, read_places
from guardpipe_trip.packing.rates import fetch_rates
from guardpipe_trip.packing.tables import describe, file_source
from guardpipe_trip.packing.visas import read_visas


class PackBuilder:
    """Add places first: without a `centre`, the climate is that of their middle.

    Each method raises `TripError` for a source that cannot be used. `notes` says what was unread.
    """

    def __init__(
        self,
        name: str,
        *,
        country: str,
        currency: str,
        timezone: str,
        aliases: tuple[str, ...] = (),
        centre: Position | None = None,
    ) -> None:
        given = {"name": name, "aliases": aliases, "timezone": timezone}
        codes = {"country": country.upper(), "currency": currency.upper()}
        position = (centre or Position(0, 0))._asdict()
        try:
            self._destination = Destination.model_validate(given | codes | position)
        except ValidationError as error:
            raise TripError(f"The destination's {describe(error)}") from error
        check_codes(self._destination)
        if not fold(name):
            raise TripError(f"The destination's name is {name!r}. It needs a letter or a digit.")
        self._centre = centre
        self._places: list[Place] = []
        self._sources: dict[str, Source] = {}
        self._facts: dict[str, Any] = {}
        self.notes: list[str] = []

    @property
    def destination(self) -> Destination:
        centre = self._centre or middle(self._places)
        return self._destination.model_copy(update=centre._asdict())

    def add_places(self, path: Path) -> None:
        places, unread = read_places(path, self._destination.currency, self._centre, "places")
        self._places += places
        self._sources["places"] = file_source(path, "Places")
        if unread:
            self.notes.append(f"These columns of {path} were not read: {', '.join(unread)}.")

    def add_osm(self, path: Path, radius_km: float) -> None:
        places, self._sources["osm"] = read_osm(path, self._centre, radius_km, "osm")
        self._places += places

    def add_visas(self, path: Path, date: datetime.date) -> None:
        self._facts["visas"] = read_visas(path, self._destination.country, "visas")
        self._sources["visas"] = Source(name="Passport Index (not an official source)", date=date)

    def add_phrases(self, path: Path, language: str) -> None:
        self._facts["phrases"] = read_phrases(path, language, "phrases")
        self._sources["phrases"] = file_source(path, "Phrases")

    def add_normals(self, path: Path, within_km: float) -> None:
        self._add_climate(*read_normals(path, self.destination, within_km))

    def add_open_meteo(self, service: Service) -> None:
        self._add_climate(*fetch_history(service, self.destination))

    def add_rates(self, service: Service) -> None:
        self._facts["rates"], sources = fetch_rates(service, self._destination.currency)
        self._sources |= sources

    def build(self) -> Pack:
        return Pack(
            destination=self.destination,
            sources=self._sources,
            places=tuple(merged(self._places)),
            **self._facts,
        )

    def _add_climate(self, months: Months, source: Source) -> None:
        self._facts["climate"] = Climate(months=months, source="climate")
        self._sources["climate"] = source


def save_pack(pack: Pack, path: Path) -> None:
    """Write the whole file or none of it, so that a failure leaves an earlier pack as it was."""
    # The version equals its default, and must be written all the same.
    facts = pack.model_dump_json(exclude_defaults=True, exclude={"format"}, indent=1)
    text = f'{{\n "format": {pack.format},{facts[1:]}\n'
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TripError(f"Cannot write {path}: {error.strerror}.") from error
