import pytest

from guardpipe_trip.facts import Place
from guardpipe_trip.lookups.osrm import Osrm
from guardpipe_trip.lookups.service import Service, ServiceError
from guardpipe_trip.lookups.wikimedia import Wikimedia
from tests.trip.loopback import serve
from tests.trip.mock_services import CREDIT, osrm, wikipedia

A = Place(id="a", name="A", kind="sight", lat=51.5, lon=-0.00001, source="s")
B = Place(id="b", name="B", kind="sight", lat=51.6, lon=0.1, source="s")


def test_a_road_time_is_asked_longitude_first_and_rounded_up_to_minutes():
    with serve(osrm(lambda *_: {"seconds": 397.1})) as server:
        assert Osrm(Service(server.url)).minutes(A, B) == 7

    assert server.requests[0].path.endswith("/-0.000010,51.500000;0.100000,51.600000")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (osrm(lambda *_: {"moved": 685_974.9}), "686.0 km"),
        (osrm(lambda *_: {"code": "NoRoute"}), "Impossible route"),
        (osrm(lambda *_: {"code": "NoSegment"}), "over 500 m from any road"),
        (osrm(lambda *_: {"seconds": -1}), "unexpected"),
        (osrm(lambda *_: {"moved": float("nan")}), "unexpected"),
        (lambda *_: (200, {"code": "Ok", "routes": []}), "unexpected"),
    ],
)
def test_a_road_time_that_cannot_be_trusted_is_an_error(answer, cause):
    with serve(answer) as server, pytest.raises(ServiceError, match=cause):
        Osrm(Service(server.url)).minutes(A, B)


def test_the_page_image_comes_first_with_its_author_and_licence_as_plain_text():
    files = ["Z view.jpg", "Flag.svg", "A gate.JPG"]
    with serve(wikipedia(lambda _: files)) as server:
        photos = Wikimedia(server.url).photos("Nijō Castle")

    assert [photo.page.rpartition(":")[2] for photo in photos] == ["Z%20view.jpg", "A%20gate.JPG"]
    assert photos[0].credit == "Light & Lens, CC BY-SA 4.0"


@pytest.mark.parametrize(
    ("metadata", "credits"),
    [
        ({}, []),
        ({"Artist": "Ana"}, []),
        ({"LicenseShortName": "CC BY 4.0", "AttributionRequired": "true"}, []),
        ({**CREDIT, "NonFree": "true"}, []),
        ({"LicenseShortName": "CC0", "AttributionRequired": "false"}, ["Unknown author, CC0"]),
        ({**CREDIT, "Attribution": "© <b>Lens Studio</b>"}, ["© Lens Studio, CC BY-SA 4.0"]),
    ],
)
def test_only_a_free_photo_that_can_be_credited_is_used(metadata, credits):
    with serve(wikipedia(lambda _: ["a.jpg"], lambda _: metadata)) as server:
        assert [photo.credit for photo in Wikimedia(server.url).photos("A")] == credits


@pytest.mark.parametrize(
    ("article", "path", "title"),
    [("fr:Palais de Monaco", "/fr", "Palais de Monaco"), ("Kyoto: A City", "/en", "Kyoto: A City")],
)
def test_an_article_is_asked_of_the_wiki_in_its_language(article, path, title):
    with serve(wikipedia(lambda _: [])) as server:
        assert Wikimedia(server.url + "/{lang}").photos(article) == []

    assert [(seen.path, seen.params["titles"]) for seen in server.requests] == [(path, title)]


def test_a_wiki_that_says_ratelimited_is_left_alone():
    with serve(lambda *_: (200, {"error": {"code": "ratelimited"}})) as server:
        wiki = Wikimedia(server.url)
        for article in "AB":
            with pytest.raises(ServiceError):
                wiki.photos(article)

    assert len(server.requests) == 1
