"""Places from the user's CSV file, and what is done with places from any source."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from anyascii import anyascii

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import HOME, LODGING, Money, Place, PlaceKind, kilometres
from guardpipe_trip.names import PARTICLES, fold
from guardpipe_trip.packing.tables import Row, read_table

KINDS: dict[PlaceKind, str] = {
    "sight": "museum gallery attraction castle palace fort monument ruins archaeological_site "
    "viewpoint zoo aquarium place_of_worship church temple shrine mosque monastery garden park",
    "activity": "theme_park water_park theatre arts_centre planetarium casino marketplace market "
    "public_bath beach nature_reserve stadium marina tour",
    "food": "restaurant cafe bar pub biergarten food_court ice_cream fast_food bakery dining",
    "hotel": "hotel hostel guest_house motel lodging",
    "airport": "aerodrome",
}
"""The categories of each kind, in OpenStreetMap's words where it has one."""

KIND_OF = {word: kind for kind, words in KINDS.items() for word in (*words.split(), kind)}

_REQUIRED = {
    "name": ("place",),
    "kind": ("type", "category"),
    "lat": ("latitude",),
    "lon": ("longitude", "lng", "long"),
}
_OPTIONAL = {
    "area": ("district", "neighbourhood", "neighborhood"),
    "summary": ("description",),
    "tags": (),
    "price": (),
    "currency": (),
    "minutes": (),
    "wikipedia": (),
    "code": ("iata",),
}
_SIGNS = {"€": "EUR", "£": "GBP", "¥": "JPY CNY", "₹": "INR", "$": "USD CAD AUD NZD SGD HKD"}
_DAY_TRIP_KM = 200
_SAME_PLACE_KM = 0.2
_ID_WORDS = 3


class Position(NamedTuple):
    lat: float
    lon: float


def read_places(
    path: Path, currency: str, centre: Position | None, source: str
) -> tuple[list[Place], list[str]]:
    """Return the file's places in its order, and the headings of the columns that were not read.

    A place beyond a day trip from the centre is refused, since its position must be wrong.
    """
    rows = read_table(path, _REQUIRED, _OPTIONAL | {"price": ("cost", f"price {currency}")})
    places = [_place(row, currency, source) for row in rows]
    centre = centre or middle(places)
    for row, place in zip(rows, places, strict=True):
        if (away := kilometres(place, centre)) > _DAY_TRIP_KM:
            raise row.fault(
                f"{place.name} is {away:,.0f} km from the centre. Are lat and lon swapped?"
            )
    unread = [name for name in rows[0].cells if name and name not in _REQUIRED | _OPTIONAL]
    return places, unread


def middle(places: Sequence[Place]) -> Position:
    """Return the median position, which a few outlying places do not move."""
    if not places:
        raise TripError("There are no places to put in the pack.")
    return Position(median_low(p.lat for p in places), median_low(p.lon for p in places))


def merged(places: Iterable[Place]) -> Iterator[Place]:
    """Keep the first of the places that share a name, a kind and a spot, and give each an id.

    An id is the first words of the name, since the model reads and writes it.
    """
    spots: defaultdict[tuple[str, str, int], list[Place]] = defaultdict(list)
    taken = Counter([HOME, LODGING])
    for place in places:
        # Bands of latitude keep the branches of a large chain from all being compared.
        name, band = fold(place.name), round(place.lat * 500)
        others = (spot for near in (-1, 0, 1) for spot in spots[name, place.kind, band + near])
        if any(kilometres(place, spot) < _SAME_PLACE_KM for spot in others):
            continue
        spots[name, place.kind, band].append(place)
        words = [w for w in re.findall("[a-z0-9]+", anyascii(name).lower()) if w not in PARTICLES]
        stem = "-".join(words[:_ID_WORDS]) or place.kind
        taken[stem] += 1
        yield place.model_copy(update={"id": f"{stem}_{taken[stem]}".removesuffix("_1")})


def _place(row: Row, currency: str, source: str) -> Place:
    category = fold(row["kind"]).replace(" ", "_")
    if category not in KIND_OF:
        raise row.fault(f"kind is {row['kind']!r}. Write one of: {', '.join(KINDS)}.")
    tags = [tag.strip().lower() for tag in re.split("[,;|]", row["tags"])]
    if category not in KINDS:
        tags.insert(0, category.replace("_", " "))
    return row.build(
        Place,
        id="unset",
        name=row["name"],
        kind=KIND_OF[category],
        lat=float(row.number("lat")),
        lon=float(row.number("lon")),
        source=source,
        area=row["area"],
        summary=row["summary"],
        tags=tuple(dict.fromkeys(filter(None, tags))),
        price=_price(row, currency),
        minutes=row.number("minutes") if row["minutes"] else None,
        wikipedia=row["wikipedia"] or None,
        code=row["code"].upper() or None,
    )


def _price(row: Row, currency: str) -> Money | None:
    if not row["price"]:
        return None
    currency = row["currency"].upper() or currency
    # Only the currency's own sign is dropped. Another one is an error, not a different price.
    signs = (sign for sign, codes in _SIGNS.items() if currency in codes.split())
    text = row["price"].replace(currency, "").strip(" " + "".join(signs))
    amount = 0 if text.lower() == "free" else row.amount("price", text)
    return row.build(Money, amount=amount, currency=currency)
