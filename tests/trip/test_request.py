from datetime import date

import pytest

from guardpipe.testing import ScriptedModel
from guardpipe_trip.errors import TripError
from guardpipe_trip.request import REQUEST, find_clues, pack_for
from tests.trip.trips import shipped

TODAY = date(2027, 1, 2)


def read(text, *replies):
    clues = find_clues(text, shipped(), TODAY)
    model = ScriptedModel(replies or [{"destination": ""}])
    return REQUEST.run(model, text, context=clues), clues


def said(text, *replies):
    return read(text, *replies)[0].value.model_dump(exclude_defaults=True, exclude={"text"})


def test_what_the_traveller_did_not_say_is_never_invented():
    invented = {"month": 4, "travellers": 2, "origin": "Tokyo", "passports": ["US"]}
    reply = {"destination": "Kyoto", "days": 3, "start": "2027-04-01", **invented}

    assert said("Three days in Kyoto", reply) == {"destination": "Kyoto", "days": 3}


def test_a_misreading_is_corrected_where_the_sentence_is_plain():
    text = "Five days in Lisbon in May, two of us, Canadian passports"

    assert said(text, {"destination": "Lisboa", "days": 2, "travellers": 5}) == {
        "destination": "Lisbon",
        "days": 5,
        "travellers": 2,
        "month": 5,
        "passports": ["CA"],
    }


def test_the_model_decides_between_two_readings_and_is_asked_again_if_it_takes_neither():
    replies = {"destination": "Kyoto", "days": 6}, {"destination": "Kyoto", "days": 5}

    assert said("Five days in Kyoto with one day of hiking", *replies)["days"] == 5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kyoto in 3 days", {"days": 3}),
        ("A 3-day look at Kyoto's old town", {"days": 3}),
        ("Four nights in Kyoto", {"days": 5}),
        ("A week in Kyoto on $100 a day", {"days": 7}),
        ("A long weekend in Kyoto, one temple a day", {"days": 3}),
        ("Kyoto for 2 weeks and 3 days", {"days": 17}),
        ("Twenty-one days in Kyoto, leaving in two weeks", {"days": 21}),
        ("Kyoto for 2 next week", {"travellers": 2}),
        ("Six relaxing days in Kyoto", {"days": 6}),
        ("Kyoto, not in August", {}),
        ("Kyoto, we don't have US passports, we are Brazilian", {"passports": ["BR"]}),
        ("Kyoto, 5 days ending on 20 May", {"days": 5, "month": 5, "start": date(2027, 5, 16)}),
        (
            "Kyoto arriving 12 May, leaving 16 May",
            {"days": 5, "month": 5, "start": date(2027, 5, 12)},
        ),
        ("Kyoto on 29 February", {"month": 2, "start": date(2028, 2, 29)}),
        ("Kyoto with my 6 month old", {}),
        ("I may go to Kyoto with three friends", {"travellers": 4}),
        ("Kyoto for 2 adults and 2 kids", {"travellers": 4}),
        ("Kyoto for 2, in a 5 star hotel", {"travellers": 2}),
        ("Kyoto with my wife in sept", {"travellers": 2, "month": 9}),
        ("Kyoto in May 2 of us", {"travellers": 2, "month": 5}),
        ("Kyoto, two Canadians", {"travellers": 2, "passports": ["CA"]}),
        ("Kyoto, Japan, Irish passports", {"passports": ["IE"]}),
        ("Kyoto, UK, French and US passports", {"passports": ["GB", "FR", "US"]}),
        ("Kyoto, passport from Namibia", {"passports": ["NA"]}),
        ("Kyoto, I'm Brazilian, Japanese food please", {"passports": ["BR"]}),
        ("Kyoto for Mexican food and to meet Australians", {}),
        ("Kyoto from Singapore, Indian passport", {"origin": "Singapore", "passports": ["IN"]}),
        ("From Mexico City to Kyoto", {"origin": "Mexico City"}),
        ("Toronto to Kyoto", {"origin": "Toronto"}),
        ("Kyoto, leaving Monday from San Francisco", {"origin": "San Francisco"}),
        ("A weekend in Gion, Kyoto, walking from Nijo Castle", {"days": 2}),
        ("Kyoto, 12-16 May 2028", {"days": 5, "month": 5, "start": date(2028, 5, 12)}),
        ("Kyoto, May 12 to 16", {"days": 5, "month": 5, "start": date(2027, 5, 12)}),
        ("Kyoto, 28 Dec to 3 Jan 2029", {"days": 7, "month": 12, "start": date(2028, 12, 28)}),
        ("Kyoto from January 1st", {"month": 1, "start": date(2028, 1, 1)}),
        ("Kyoto from 2027-03-05", {"month": 3, "start": date(2027, 3, 5)}),
    ],
)
def test_a_sentence_gives_what_it_says_and_no_more(text, expected):
    assert said(text) == {"destination": "Kyoto", **expected}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Kyoto, Lisbon, Mexico City"),
        ("Three days in Paris", r"(?s)Kyoto, Lisbon, Mexico City.*--pack"),
        ("Three days in Paris from Lisbon", "no verified facts"),
        ("45 days in Kyoto", "1 to 30 days, not 45"),
        ("Kyoto for 300 people", "1 to 20 travellers"),
        ("Kyoto from 2020-05-01", "in the past"),
        ("Kyoto, 5 days ending on 3 January", "in the past"),
        ("Kyoto from 9999-12-30", "five years"),
        ("Kyoto from 31 February", "no such date"),
        ("Kyoto from 01/02/2027", "month's name"),
        ("Kyoto " * 200, "at most 1000 characters"),
    ],
)
def test_a_request_that_cannot_work_is_turned_down_with_its_cause(text, cause):
    with pytest.raises(TripError, match=cause):
        find_clues(text, shipped(), TODAY)


def test_a_known_city_mentioned_in_passing_does_not_replace_an_unknown_destination():
    result, clues = read("A week in Paris, like our Kyoto trip", {"destination": "Paris"})

    with pytest.raises(TripError, match="no verified facts for Paris"):
        pack_for(result.value, clues)


@pytest.mark.parametrize(
    ("text", "field", "reading"),
    [
        ("A week in Kyoto with 1 day in Nara", "days", 7),
        ("A week in Kyoto including 2 nights in a fancy hotel", "days", 7),
        ("Kyoto for 2.5 days", "days", 3),
        ("Kyoto, a week and a half", "days", 10),
        ("Kyoto, Friday to Monday", "days", 4),
        ("Kyoto, two adults and a child", "travellers", 3),
        ("Kyoto with my wife and daughter", "travellers", 3),
        ("Kyoto, 2 adults and 2 seniors", "travellers", 4),
        ("Solo trip to Kyoto, a friend recommended it", "travellers", 1),
        ("Kyoto, two couples", "travellers", 4),
        ("Kyoto with my parents", "travellers", 3),
    ],
)
def test_the_models_reading_stands_where_the_sentence_is_not_plain(text, field, reading):
    assert said(text, {"destination": "Kyoto", field: reading})[field] == reading
