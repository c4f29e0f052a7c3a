"""Places from an OpenStreetMap extract."""

from __future__ import annotations

import datetime
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Place, Source, kilometres
from guardpipe_trip.packing.places import KIND_OF, Position, middle
from guardpipe_trip.packing.tables import file_source

_KEYS = ("tourism", "amenity", "historic", "leisure", "natural", "aeroway")
_CREDIT = "© OpenStreetMap contributors, ODbL"
_AIRPORT_KM = 80
# Every city has hundreds of these, and few are worth a visitor's time.
_MINOR = ("park", "garden", "place_of_worship", "monument", "fast_food", "marina", "stadium")


class _Feature(NamedTuple):
    tags: Mapping[str, str]
    position: Position


def read_osm(
    path: Path, centre: Position | None, radius_km: float, source: str
) -> tuple[list[Place], Source]:
    """Return the named places within `radius_km` of the centre, the best known first.

    Airports may lie further out. With no centre, the extract must be of one city.
    """
    try:
        import osmium
    except ImportError as error:
        raise TripError("Reading an extract needs the package osmium. Install it.") from error
    try:
        with osmium.io.Reader(path, osmium.osm.NOTHING) as reader:
            stamp = reader.header().get("osmosis_replication_timestamp")
        found = [(place, f.tags) for f in _features(path) if (place := _place(f, source))]
    except RuntimeError as error:
        raise TripError(f"Cannot read the extract {path}: {error}") from error
    origin = centre or middle([place for place, _ in found])
    near = []
    for place, tags in found:
        away = kilometres(place, origin)
        if away <= (max(radius_km, _AIRPORT_KM) if place.kind == "airport" else radius_km):
            near.append(((-_renown(place, tags), away), place))
    if centre is None and len(near) < 0.9 * len(found):
        raise TripError(f"{path} covers more than one city. Choose one with --centre LAT,LON.")
    if not near:
        raise TripError(f"{path} has no named place within {radius_km:g} km of the centre.")
    date = datetime.date.fromisoformat(stamp[:10]) if stamp else file_source(path, _CREDIT).date
    credit = Source(name=_CREDIT, date=date, url="https://www.openstreetmap.org/copyright")
    return [place for _, place in sorted(near, key=lambda pair: pair[0])], credit


def _features(path: Path) -> Iterator[_Feature]:
    """Yield named points, and outlines by the mean of their corners."""
    from osmium import FileProcessor
    from osmium.filter import KeyFilter
    from osmium.osm import Area, Node

    features = FileProcessor(path).with_areas(KeyFilter(*_KEYS))
    for item in features.with_filter(KeyFilter(*_KEYS)).with_filter(KeyFilter("name")):
        if isinstance(item, Node) and item.location.valid():
            yield _Feature(dict(item.tags), Position(item.lat, item.lon))
        elif isinstance(item, Area):
            corners = {(node.lat, node.lon) for ring in item.outer_rings() for node in ring}
            if corners:
                yield _Feature(dict(item.tags), Position(*map(fmean, zip(*corners, strict=True))))


def _place(feature: _Feature, source: str) -> Place | None:
    tags = feature.tags
    values = [value for key in _KEYS for value in tags.get(key, "").split(";") if value in KIND_OF]
    closed = "yes" in (tags.get("disused"), tags.get("abandoned"))
    if not values or closed or tags.get("access") in ("private", "no") or not _name(tags):
        return None
    # "Attraction" is added to other tags, and says less than they do.
    category = min(values, key=lambda value: value == "attraction")
    if KIND_OF[category] == "airport" and "iata" not in tags:
        return None
    cuisines = tags.get("cuisine", "").replace("_", " ").replace(",", ";").lower().split(";")
    words = [category.replace("_", " "), *filter(None, map(str.strip, cuisines))]
    return Place(
        id="unset",
        name=_name(tags),
        kind=KIND_OF[category],
        lat=round(feature.position.lat, 6),
        lon=round(feature.position.lon, 6),
        source=source,
        area=tags.get("addr:suburb") or tags.get("addr:quarter", ""),
        summary=f"{words[0].capitalize()}: {', '.join(words[1:])}".removesuffix(": ") + ".",
        tags=tuple(dict.fromkeys(words)),
        wikipedia=tags.get("wikipedia", "").removeprefix("en:") or None,
        code=tags.get("iata"),
    )


def _name(tags: Mapping[str, str]) -> str:
    """The name on the sign, unless it is in another script and there is an English one."""
    name = tags["name"].strip()
    is_latin = all(unicodedata.name(c, "").startswith("LATIN") for c in name if c.isalpha())
    return name if is_latin else tags.get("name:en", "").strip() or name


def _renown(place: Place, tags: Mapping[str, str]) -> int:
    """The map has no ratings, so this counts the attention that mappers gave the place."""
    translations = sum(key.startswith("name:") for key in tags)
    details = sum(key in tags for key in ("website", "opening_hours", "cuisine", "stars"))
    article = "wikipedia" in tags or "wikidata" in tags
    minor = "tourism" not in tags and place.tags[0].replace(" ", "_") in _MINOR
    return 10 * article + min(translations, 30) + details - 8 * minor
