import itertools
import threading
import time

import pytest

from guardpipe_trip.errors import TripError
from guardpipe_trip.lookups.service import Service, ServiceError
from tests.trip.loopback import serve


def echo(path, params):
    return 200, {"path": path, **params}


def test_text_in_a_query_stays_text():
    with serve(echo) as server:
        reply = Service(server.url + "/api/").get("/x", {"q": "a&b=c #é\r\n"})

    assert reply == {"path": "/api/x", "q": "a&b=c #é\r\n"}


def test_a_request_names_the_program_and_its_contact_on_one_line():
    with serve(echo) as server:
        Service(server.url, contact="me@example.org\r\nX-Extra: 1").get()

    headers = server.requests[0].headers
    assert headers["User-Agent"].startswith("guardpipe-trip/")
    assert "me@example.org" in headers["User-Agent"]
    assert "X-Extra" not in headers


def test_a_repeated_request_is_answered_from_the_cache_with_a_fresh_copy():
    with serve(echo) as server:
        service = Service(server.url)
        service.get("/a").clear()

        assert service.get("/a") == {"path": "/a"}
    assert len(server.requests) == 1


def test_a_failure_names_the_cause_and_is_not_cached():
    replies = iter([(400, {"error": True, "reason": "Bad latitude"}), (200, [1])])
    with serve(lambda *_: next(replies)) as server:
        service = Service(server.url)
        with pytest.raises(ServiceError, match=r"400.*Bad latitude"):
            service.get()

        assert service.get() == [1]


def test_requests_are_spaced_by_the_interval(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with serve(echo) as server:
        service = Service(server.url, interval=1000)
        service.get("/a")
        service.get("/b")

    assert [round(wait, -2) for wait in waits] == [0, 1000]


def test_a_server_that_asks_for_fewer_requests_is_left_alone():
    with serve(lambda *_: (429, {}, {"Retry-After": "120"})) as server:
        service = Service(server.url)
        for path in ("/a", "/b"):
            with pytest.raises(ServiceError):
                service.get(path)

    assert len(server.requests) == 1


def test_a_redirect_is_not_followed():
    with (
        serve(echo) as other,
        serve(lambda *_: (302, {}, {"Location": other.url})) as server,
        pytest.raises(ServiceError, match="redirects"),
    ):
        Service(server.url).get()

    assert other.requests == []


def test_a_silent_server_times_out():
    release = threading.Event()
    with serve(lambda *_: (200, release.wait())) as server:
        try:
            with pytest.raises(ServiceError, match="timed out"):
                Service(server.url, timeout=0.05).get()
        finally:
            release.set()


def test_a_reply_that_trickles_for_ever_times_out():
    trickle = (time.sleep(0.005) or b" " for _ in itertools.count())
    with serve(lambda *_: (200, trickle)) as server, pytest.raises(ServiceError, match="timed out"):
        Service(server.url, timeout=0.05).get()


@pytest.mark.parametrize(
    ("body", "cause"), [(b"<html>", "not in JSON"), (itertools.repeat(b" " * 999), "over 5000")]
)
def test_an_unreadable_or_endless_reply_is_refused(body, cause):
    with serve(lambda *_: (200, body)) as server, pytest.raises(ServiceError, match=cause):
        Service(server.url, max_bytes=5000).get()


def test_an_address_that_cannot_be_sent_is_a_failed_look_up():
    with serve(echo) as server, pytest.raises(ServiceError):
        Service(f"{server.url}/é").get()


@pytest.mark.parametrize(
    "url", ["file:///tmp/x", "localhost:5000", "", "http://127.0.0.1/?k=1", "http://[::1"]
)
def test_only_a_plain_web_address_is_accepted(url):
    with pytest.raises(TripError, match="address"):
        Service(url)
