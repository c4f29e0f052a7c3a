"""Links to maps and booking sites. Building one contacts no server."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote, urlencode

from guardpipe_trip.errors import TripError

MapSite = Literal["google", "apple", "osm"]
Mode = Literal["walking", "driving", "cycling", "transit"]

MAP_SITES: dict[MapSite, str] = {
    "google": "Google Maps",
    "apple": "Apple Maps",
    "osm": "OpenStreetMap",
}

# Google takes three waypoints on a phone, and OpenStreetMap none.
_STOPS_PER_LINK: dict[MapSite, int] = {"google": 5, "apple": 5, "osm": 2}
# Five names of this size, at three characters a byte, stay within Google's 2,048 characters.
_NAME_BYTES = 125
_OSM_ENGINES = {"walking": "foot", "driving": "car", "cycling": "bike"}


class Stop(NamedTuple):
    """A place on a map. Put the city in the name ("Nishiki Market, Kyoto"): sites search by it."""

    name: str
    lat: float | None = None
    lon: float | None = None


def place_url(stop: Stop, site: MapSite = "google") -> str:
    """Link to one place."""
    _check("site", site, get_args(MapSite))
    name, position = _text(stop.name), _position(stop)
    if site == "google":
        return _url("https://www.google.com/maps/search/", api=1, query=name or position)
    if site == "apple":
        return _url("https://maps.apple.com/", q=name, ll=position)
    if position is None:
        return _url("https://www.openstreetmap.org/search", query=name)
    lat, lon = position.split(",")
    return _url("https://www.openstreetmap.org/", mlat=lat, mlon=lon) + f"#map=17/{lat}/{lon}"


def directions_urls(
    stops: Sequence[Stop], mode: Mode = "walking", site: MapSite = "google"
) -> list[str]:
    """Link to a route through every stop, in order.

    A route with more stops than the site takes becomes several links, each starting where the
    last one ended. There is none for a single stop, or for transit on OpenStreetMap.
    """
    _check("mode", mode, get_args(Mode))
    _check("site", site, get_args(MapSite))
    if site == "osm" and mode not in _OSM_ENGINES:
        return []
    points = [_position(stop) or _text(stop.name) for stop in stops]
    # Google routes transit only between two points.
    legs = 1 if mode == "transit" else _STOPS_PER_LINK[site] - 1
    starts = range(0, len(points) - 1, legs)
    return [_directions(points[start : start + legs + 1], mode, site) for start in starts]


def rooms_for(adults: int) -> int:
    """Two share a room, in the hotel search as in the price of a night."""
    return (adults + 1) // 2


def hotel_search_url(
    place: str, check_in: date | None = None, check_out: date | None = None, adults: int = 2
) -> str:
    """Link to a Booking.com search, with two to a room. Dates count only if they span a night."""
    dated = check_in and check_out and check_in < check_out
    return _url(
        "https://www.booking.com/searchresults.html",
        ss=_text(place),
        checkin=check_in if dated else None,
        checkout=check_out if dated else None,
        group_adults=adults,
        no_rooms=rooms_for(adults),
    )


def flight_search_url(
    destination: str, origin: str | None = None, out: date | None = None, back: date | None = None
) -> str:
    """Link to a Google Flights search. Each end is a city or an airport code."""
    words = f"Flights to {_text(destination)}"
    if origin:
        words += f" from {_text(origin)}"
    if out:
        words += f" on {out} through {back}" if back else f" on {out}"
    return _url("https://www.google.com/travel/flights", q=words)


def _check(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise TripError(f"The {what} {value!r} is unknown. Use one of: {', '.join(choices)}.")


def _directions(points: list[str], mode: Mode, site: MapSite) -> str:
    first, *between, last = points
    if site == "google":
        return _url(
            "https://www.google.com/maps/dir/",
            api=1,
            origin=first,
            destination=last,
            waypoints="|".join(between),
            travelmode="bicycling" if mode == "cycling" else mode,
        )
    if site == "apple":
        base = "https://maps.apple.com/directions"
        return _url(base, source=first, destination=last, waypoint=between, mode=mode)
    engine = f"fossgis_osrm_{_OSM_ENGINES[mode]}"
    return _url("https://www.openstreetmap.org/directions", engine=engine, route=f"{first};{last}")


def _position(stop: Stop) -> str | None:
    return None if stop.lat is None or stop.lon is None else f"{stop.lat:.6f},{stop.lon:.6f}"


def _text(name: str) -> str:
    # The sites split a route at these two signs, even when they are encoded.
    words = " ".join(name.replace("|", " ").replace(";", " ").split())
    return words.encode(errors="ignore")[:_NAME_BYTES].decode(errors="ignore")


def _url(base: str, **values: object) -> str:
    given = {key: value for key, value in values.items() if value}
    return f"{base}?{urlencode(given, doseq=True, quote_via=quote)}"
