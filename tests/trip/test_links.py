from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest

from guardpipe_trip.errors import TripError
from guardpipe_trip.links import (
    MAP_SITES,
    Stop,
    directions_urls,
    flight_search_url,
    hotel_search_url,
    place_url,
)

MAY_3, MAY_8 = date(2027, 5, 3), date(2027, 5, 8)


def query(url):
    return parse_qs(urlsplit(url).query)


@pytest.mark.parametrize(("site", "key"), [("google", "query"), ("apple", "q"), ("osm", "query")])
def test_a_name_stays_one_value(site, key):
    name = 'Café "A&B" #1 + 100% ?x=/東'

    url = place_url(Stop(name), site)

    assert query(url)[key] == [name]
    assert url.isascii()
    assert not set(url) & set(' "#')


def test_coordinates_are_plain_decimals_with_latitude_first():
    stop = Stop("Null Island", 0.0, -0.00001)

    assert query(place_url(stop, "apple"))["ll"] == ["0.000000,-0.000010"]
    assert query(place_url(stop, "osm")) == {"mlat": ["0.000000"], "mlon": ["-0.000010"]}


def test_a_long_route_is_split_and_loses_no_stop():
    first, second = map(query, directions_urls([Stop(name) for name in "ABCDEFG"], "cycling"))

    assert (first["origin"], first["waypoints"], first["destination"]) == (["A"], ["B|C|D"], ["E"])
    assert (second["origin"], second["waypoints"], second["destination"]) == (["E"], ["F"], ["G"])
    assert first["travelmode"] == ["bicycling"]


def test_each_site_gets_a_route_in_its_own_form():
    stops = [Stop("A|1"), Stop("B;2"), Stop("C"), Stop("D", 1.5, 2.5)]

    [apple] = directions_urls(stops, site="apple")
    osm = [query(url)["route"][0] for url in directions_urls(stops, site="osm")]

    assert query(apple)["waypoint"] == ["B 2", "C"]
    assert osm == ["A 1;B 2", "B 2;C", "C;1.500000,2.500000"]


def test_transit_is_linked_leg_by_leg_where_the_site_has_it():
    stops = [Stop(name) for name in "ABC"]

    assert len(directions_urls(stops, "transit")) == 2
    assert directions_urls(stops, "transit", "osm") == []


def test_one_stop_is_no_route():
    assert directions_urls([Stop("A")]) == directions_urls([]) == []


@pytest.mark.parametrize("site", MAP_SITES)
@pytest.mark.parametrize("character", ["寺", "%", "\ud83dé"])
def test_no_link_is_longer_than_2048_characters(site, character):
    stops = [Stop(character * 3000)] * 12

    urls = [place_url(stops[0], site), *directions_urls(stops, "cycling", site)]

    assert max(map(len, urls)) <= 2048


def test_a_hotel_search_has_dates_only_if_they_span_a_night():
    assert query(hotel_search_url("São Paulo", MAY_3, MAY_8, adults=3)) == {
        "ss": ["São Paulo"],
        "checkin": ["2027-05-03"],
        "checkout": ["2027-05-08"],
        "group_adults": ["3"],
        "no_rooms": ["2"],
    }
    assert "checkin" not in query(hotel_search_url("Lisbon", MAY_3, MAY_3))


def test_a_flight_search_says_only_what_is_known():
    assert query(flight_search_url("LIS"))["q"] == ["Flights to LIS"]
    assert query(flight_search_url("LIS", "Toronto", MAY_3, MAY_8))["q"] == [
        "Flights to LIS from Toronto on 2027-05-03 through 2027-05-08"
    ]


def test_an_unknown_site_or_mode_is_refused_with_the_choices():
    stops = [Stop("Gion"), Stop("Nishiki Market")]

    with pytest.raises(TripError, match=r"'bing'.*google, apple, osm"):
        place_url(stops[0], "bing")
    with pytest.raises(TripError, match="'bing'"):
        directions_urls(stops, site="bing")
    with pytest.raises(TripError, match=r"'walk'.*walking"):
        directions_urls(stops, "walk", "osm")
