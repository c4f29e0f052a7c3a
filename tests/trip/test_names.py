import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guardpipe_trip.names import Names, fold

VERIFIED = Names(
    [
        "Sensō-ji",
        "Topkapı Palace",
        "Katz's Delicatessen",
        "Fushimi Inari Taisha",
        "Nishiki Market",
        "Nishiki Tenmangu",
        "Café de Paris",
        "Café de Paris Terrace",
        "Bread & Roses",
        "Straße der Nationen",
        "Musée de l'Orangerie",
        "東寺",
        "バー",
    ]
)


@pytest.mark.parametrize(
    ("written", "verified"),
    [
        ("SENSO JI", "Sensō-ji"),
        ("Sensoji", "Sensō-ji"),
        (unicodedata.normalize("NFD", "Sensō-ji"), "Sensō-ji"),
        ("topkapi palace", "Topkapı Palace"),
        ("Katz’s Delicatessen.", "Katz's Delicatessen"),
        ("Bread and Roses", "Bread & Roses"),
        ("Strasse der Nationen", "Straße der Nationen"),
        ("Cafe de Paris", "Café de Paris"),
        ("Fushimi Inari", "Fushimi Inari Taisha"),
        ("Orangerie", "Musée de l'Orangerie"),
        ("「東寺」", "東寺"),
    ],
)
def test_a_folded_or_shortened_name_matches(written, verified):
    assert VERIFIED.match(written) == verified


@pytest.mark.parametrize(
    "written",
    [
        "Nishiki",
        "Nishiki Markt",
        "Fushimi Ina",
        "Inari Fushimi",
        "Nishiki Market Rooftop",
        "der",
        "",
        "?!",
        "冬寺",
        "ハー",
    ],
)
def test_an_ambiguous_misspelt_or_lengthened_name_does_not_match(written):
    assert VERIFIED.match(written) is None


def test_two_spellings_of_one_name_do_not_make_its_shortening_ambiguous():
    names = Names(["Café Luso Fado", "Cafe Luso Fado"])

    assert names.match("Luso") == "Café Luso Fado"
    assert names.match("Cafe Luso Fado") == "Cafe Luso Fado"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text())
def test_folding_twice_changes_nothing(name):
    assert fold(fold(name)) == fold(name)
