"""`guardpipe-trip pack`: build a destination pack from real sources."""

from __future__ import annotations

import argparse
import datetime
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from guardpipe_trip.errors import TripError

if TYPE_CHECKING:
    from guardpipe_trip.facts import Pack
    from guardpipe_trip.packing import PackBuilder

_SERVER_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="the city, as travellers will ask for it")
    parser.add_argument("--country", required=True, metavar="CODE", help="such as MC")
    parser.add_argument("--currency", required=True, metavar="CODE", help="such as EUR")
    parser.add_argument("--timezone", required=True, metavar="ZONE", help="such as Europe/Monaco")
    parser.add_argument("--alias", action="append", default=[], help="another name for the city")
    parser.add_argument(
        "--centre",
        type=_position,
        metavar="LAT,LON",
        help="default: the middle of the places; in the south write --centre=-33.9,18.4",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: where `plan` finds it"
    )
    parser.add_argument("--force", action="store_true", help="replace a pack that is there")

    add = parser.add_argument_group("places (one source or both)").add_argument
    add("--osm", type=Path, metavar="FILE", help="an OpenStreetMap extract; needs osmium")
    add("--radius", type=_km, default=25, metavar="KM", help="how much of it to take (25)")
    add("--places", type=Path, metavar="CSV", help="your own: name, kind, lat, lon")

    facts = parser.add_argument_group("other facts (one with no source is left out)")
    add = facts.add_argument
    add("--visas", type=Path, metavar="CSV", help="a tidy Passport Index table")
    add("--visas-date", type=_date, metavar="YYYY-MM-DD", help="the date of that table's data")
    climate = facts.add_mutually_exclusive_group().add_argument
    climate("--open-meteo", metavar="URL", help="an Open-Meteo archive server, for the climate")
    climate("--normals", type=Path, metavar="CSV", help="stations' climate normals")
    add("--station-limit", type=_km, default=50, metavar="KM", help="the furthest station (50)")
    add("--frankfurter", metavar="URL", help="a Frankfurter server, for exchange rates")
    add("--phrases", type=Path, metavar="CSV", help="your own: english, local, pronunciation")
    add("--language", help="the language of the phrases")


def run(args: argparse.Namespace) -> int:
    from guardpipe.cli import printable
    from guardpipe_trip.facts import data_folder
    from guardpipe_trip.names import fold
    from guardpipe_trip.packing import save_pack

    if not args.osm and not args.places:
        raise TripError("A pack needs places. Give --osm, --places or both.")
    if args.visas and not args.visas_date:
        raise TripError("Entry rules change, and the table holds no date. Give --visas-date.")
    if args.phrases and not (args.language or "").strip():
        raise TripError("Say which language the phrases are in with --language.")
    path = args.output or data_folder() / "packs" / f"{fold(args.name).replace(' ', '-')}.json"
    if path.exists() and not args.force:
        raise TripError(f"{path} is already there. Add --force to replace it.")
    builder = _gather(args)
    pack = builder.build()
    save_pack(pack, path)
    print(printable("\n".join([f"Wrote {path}", *_summary(pack), *builder.notes])))
    return 0


def _gather(args: argparse.Namespace) -> PackBuilder:
    from guardpipe_trip.lookups.service import Service, ServiceError
    from guardpipe_trip.packing import PackBuilder, Position

    builder = PackBuilder(
        args.name,
        country=args.country,
        currency=args.currency,
        timezone=args.timezone,
        aliases=tuple(args.alias),
        centre=args.centre and Position(*args.centre),
    )
    # Files come first, so that a fault in one costs no request.
    if args.visas:
        builder.add_visas(args.visas, args.visas_date)
    if args.phrases:
        builder.add_phrases(args.phrases, args.language)
    if args.places:
        builder.add_places(args.places)
    if args.osm:
        builder.add_osm(args.osm, args.radius)
    if args.normals:
        builder.add_normals(args.normals, args.station_limit)
    try:
        if args.frankfurter:
            builder.add_rates(Service(args.frankfurter, timeout=_SERVER_SECONDS))
        if args.open_meteo:
            builder.add_open_meteo(Service(args.open_meteo, timeout=_SERVER_SECONDS))
    except ServiceError as error:
        raise TripError(f"{error} No pack was written.") from error
    return builder


def _summary(pack: Pack) -> Iterator[str]:
    kinds = Counter(place.kind for place in pack.places)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    facts = {
        "Places": f"{len(pack.places):,} ({counts})",
        "Climate": pack.climate and pack.sources[pack.climate.source].name,
        "Visas": pack.visas and f"{len(pack.visas)} passports",
        "Rates": pack.rates and f"{len(pack.rates)} currencies",
        "Phrases": pack.phrases and f"{len(pack.phrases.phrases)} in {pack.phrases.language}",
    }
    for label, found in facts.items():
        yield f"  {label:8} {found or 'none: no source was given'}"


def _position(text: str) -> tuple[float, float]:
    try:
        lat, lon = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError("write it like 43.74,7.42") from None
    return lat, lon


def _km(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError("write the kilometres like 25 or 2.5")
    return float(text)


def _date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("write it like 2026-02-17") from None
