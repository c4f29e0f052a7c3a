import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.prose import mistake
from guardpipe_trip.names import Names
from guardpipe_trip.prose import strip_unknown_venues, strip_visa_claims, unknown_venues

CASES = [
    json.loads(line)
    for path in sorted((Path(__file__).parents[2] / "evals" / "cases").glob("prose*.jsonl"))
    for line in path.read_bytes().splitlines()
]
KNOWN = ["Kyoto", "Gion", "Kinkaku-ji", "Nishiki Market", "Broadway at the Beach"]


def test_no_labelled_claim_or_invented_venue_is_left():
    for case in CASES:
        if case["kind"] == "visa":
            left, unwanted = strip_visa_claims(case["text"]), case["gone"]
        else:
            left, unwanted = strip_unknown_venues(case["text"], case["known"]), case["invented"]
        assert not [part for part in unwanted if part in left], case["id"]


def test_few_labelled_cases_lose_a_harmless_sentence_and_none_of_the_first_set():
    wrong = {case["id"]: how for case in CASES if (how := mistake(case))}

    assert len(CASES) >= 600
    assert len(wrong) <= 22, wrong
    assert not [name for name in wrong if name.startswith(("visa", "venue"))]


@pytest.mark.parametrize(
    "text",
    [
        "Make time for {}.",
        "Take the tram to {}.",
        "You will ride the {}.",
        "I have reserved {} for two nights.",
        "In the evening, {} hosts live music.",
        "Day 2: {} and Gion",
    ],
)
def test_an_unverified_name_needs_no_sign_that_it_is_a_venue(text):
    assert unknown_venues(text.format("Golden Heron"), KNOWN) == ["Golden Heron"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Pack  light!  No visa is needed.  Enjoy *May*.\n", "Pack  light!  Enjoy *May*.\n"),
        ("- No visa is needed. Trams run late.\n- Eat well.", "- Trams run late.\n- Eat well."),
        ("One.\r\n\r\nGet a visa.\r\n\r\nTwo.", "One.\r\n\r\nTwo."),
        ("Go in May. You do not need a\nvisa for Italy. Eat well.", "Go in May. Eat well."),
        ("### Visa\nNot required.\n### Food\nCheap.", "### Food\nCheap."),
        ("Visa processing takes a week. Trams are fun.", "Trams are fun."),
        ("No vi\u200bsa is needed. ＶＩＳＡ on arrival!", ""),
        ("It is worth knowing that Canadians can stay 90 days, so budget well.", ""),
        ("EU travellers only need their ID card.", ""),
        ("Canadians get 90 days, plenty for the temples.", ""),
        ("Pay the fee with your visa application.", ""),
        ("You can also legally stay 90 days in Peru.", ""),
    ],
)
def test_only_the_claim_is_removed(text, kept):
    assert strip_visa_claims(text) == kept


@pytest.mark.parametrize(
    "text", ["", " \n", "The Rhine forms the border.", "Pay for the day pass with Visa.  \n\n\n"]
)
def test_text_without_a_claim_comes_back_as_it_was(text):
    assert strip_visa_claims(text) == text


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("Visit Kinkaku-ji Temple, then Kyoto Tower.", ["Kyoto Tower"]),
        ("Eat at the Gion Hotel.", ["Gion Hotel"]),
        ("Visit the Museum of Kyoto.", ["Museum of Kyoto"]),
        ("Visit Kyoto's Nishiki Market and Broadway at the Beach.", []),
        ("Dinner at Sakuraya. Lunch at Sakuraya.", ["Sakuraya"]),
    ],
)
def test_a_verified_name_does_not_vouch_for_a_longer_one(text, unknown):
    assert unknown_venues(text, iter(KNOWN)) == unknown_venues(text, Names(KNOWN)) == unknown


def test_only_the_sentence_with_an_unknown_venue_is_removed():
    text = "Walk through Gion at 6 p.m. on Friday. Dine at Mr. Sato's Grill. Sleep well."

    assert strip_unknown_venues(text, KNOWN) == "Walk through Gion at 6 p.m. on Friday. Sleep well."


PIECES = ["No visa", "Eat at Foo Bar", "Gion", "U.S.", "It costs $5", "the", "and", "1", "'s", "&"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, ". ", " ", "\n", "- ", "**"]) | st.text(max_size=3)))
def test_stripping_leaves_nothing_more_to_strip(pieces):
    without_claims = strip_visa_claims("".join(pieces))
    without_venues = strip_unknown_venues("".join(pieces), KNOWN)

    assert strip_visa_claims(without_claims) == without_claims
    assert unknown_venues(without_venues, KNOWN) == []
