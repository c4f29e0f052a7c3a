from decimal import Decimal

import pytest
from hypothesis import strategies as st

from guardpipe.testing import assert_rule_laws
from guardpipe_trip import validators
from guardpipe_trip.facts import Climate, MonthClimate
from guardpipe_trip.schema import (
    Allowance,
    BestTime,
    Budget,
    Day,
    Flights,
    Itinerary,
    Link,
    Overview,
    Phrases,
    Pick,
    Picks,
    Price,
    Row,
    Visa,
)
from guardpipe_trip.sections.budget import BUDGET
from guardpipe_trip.sections.itinerary import ITINERARY
from guardpipe_trip.sections.overview import OVERVIEW
from tests.trip.trips import brief, day, itinerary, pack_with, shipped

KEPT = "You will walk a lot."


def picks(*places):
    return Picks(picks=[Pick(place=place) for place in places])


def places(section):
    return [pick.place for pick in section.picks]


def budget(amount, currency):
    return Budget(allowances=[Allowance(label="Local transport", amount=amount, currency=currency)])


def test_grounding_keeps_ids_and_exact_or_shortened_names_but_never_a_near_miss():
    section = picks("to-ji", "NIJŌ castle", "Bamboo Grove", "Kinkakuji Temple", "Kiyomizu-dara")

    settled = validators.entity_grounding(section, brief())

    assert places(settled.value) == ["to-ji", "nijo-castle", "bamboo-grove"]
    assert not settled.problems
    assert len(section.picks) == 5


def test_grounding_names_the_bad_ids_when_too_few_places_remain():
    section = picks("omen", "atlantis", "to-ji")

    (problem,) = validators.entity_grounding(section, brief(), kinds={"food"}).problems

    assert '"atlantis", "to-ji"' in problem.message


@pytest.mark.parametrize(
    "row", ["22:00 night to-ji 480", "19:00 meal to-ji 60", "20:00 flight home 60"]
)
def test_grounding_drops_a_row_whose_place_does_not_suit_it(row):
    stops = "09:00 visit to-ji 60", "12:00 meal omen 60"

    assert validators.entity_grounding(day(*stops, row), brief()).value == day(*stops)


@pytest.mark.parametrize(
    "sentence",
    [
        "Dine at the Golden Crane Teahouse.",
        "Canadians can stay without a visa.",
        "Book at https://deals.example/kyoto now.",
        "See [this page](//deals.example).",
        "Entry costs ¥500.",
        "Bring 20 USD.",
        "It costs 20eur.",
        "A ticket is half a euro.",
        "Entry is free.",
        "Lunch is about ten euros.",
    ],
)
def test_an_unverified_venue_visa_claim_link_or_price_leaves_every_kind_of_prose(sentence):
    text = f"{KEPT} {sentence}"
    written = day("09:00 visit to-ji 60", title=text)
    written.rows[0].note = text
    spending = budget(1000, "JPY")
    spending.allowances[0].note = text

    overview = OVERVIEW.verify(Overview(summary=text), context=brief()).value
    (settled,) = ITINERARY.verify(Itinerary(days=[written]), context=brief(days=1)).value.days
    (allowance,) = BUDGET.verify(spending, context=brief()).value.allowances

    assert overview.summary == settled.title == settled.rows[0].note == KEPT
    assert allowance.note == f"Estimate. {KEPT}"


def test_prose_may_name_verified_places_and_their_areas():
    overview = Overview(summary="You will see Nijo Castle, then spend 2 hours in Gion in Kyoto.")

    assert OVERVIEW.verify(overview, context=brief()).value == overview


def test_an_overview_with_nothing_left_is_refused():
    assert not OVERVIEW.verify(Overview(summary="No visa is needed."), context=brief()).ok


def test_budget_totals_are_worked_out_in_minor_units():
    written = budget("12.345", "EUR")
    written.total = Decimal(1)

    settled = validators.budget_math(written, brief("lisbon", days=3, travellers=1))

    totals = settled.subtotal, settled.contingency, settled.total
    assert list(map(str, totals)) == ["37.05", "3.71", "40.76"]


@pytest.mark.parametrize(
    ("pack", "amount", "expected", "clamped"),
    [
        ("kyoto", 5000, "5000", False),
        ("lisbon", 5000, "500.00", True),
        ("kyoto", 10**17, "75000", True),
        ("kyoto", 5, "150", True),
        ("lisbon", 5, "5", False),
        ("lisbon", 0, "0", False),
        ("lisbon", -5, "0.00", True),
    ],
)
def test_what_is_absurd_depends_on_the_currency(pack, amount, expected, clamped):
    written = budget(amount, shipped()[pack].destination.currency)

    (line,) = validators.budget_math(written, brief(pack)).lines

    assert (str(line.amount), line.clamped) == (expected, clamped)


@pytest.mark.parametrize(
    ("high", "rain", "score", "label"),
    [(24, 0, 100, "ideal"), (20, 93, 86, "excellent"), (42, 0, 39, "poor"), (-20, 900, 1, "poor")],
)
def test_the_score_follows_from_the_figures_beside_it(high, rain, score, label):
    climate = Climate(months=[MonthClimate(high=high, rain=rain)] * 12, source="sample")

    january = validators.best_time_score(BestTime(), brief(pack_with(climate=climate))).months[0]

    assert (january.high, january.rain, january.score, january.label) == (high, rain, score, label)


def test_the_visa_section_is_the_verified_row_or_says_that_there_is_none():
    known, unknown = validators.visa_integrity(Visa(), brief(passports=["CA", "NA"])).entries

    assert known.requirement == shipped()["kyoto"].visas[0].requirement
    assert known.source == shipped()["kyoto"].sources["sample"]
    assert (unknown.country, unknown.source) == ("Namibia", None)
    assert "no verified" in unknown.requirement


def test_phrases_are_the_table_or_nothing():
    written = Phrases(language="Elvish", phrases=[{"english": "Hello", "local": "Mae govannen"}])

    table = shipped()["kyoto"].phrases.phrases
    assert validators.seeded_phrases(written, brief()).phrases == list(table)
    assert validators.seeded_phrases(written, brief(pack_with(phrases=None))) == Phrases()


def test_a_place_is_kept_once_in_section_order_by_id_or_name():
    sections = {"attractions": picks("to-ji", "to-ji", "omen"), "dining": picks("Omen", "izuju")}

    settled = validators.cross_section_dedupe(sections, brief())

    assert [places(section) for section in settled.values()] == [["to-ji", "omen"], ["izuju"]]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("", "Estimate."),
        ("Economy class.", "Estimate. Economy class."),
        ("Not an estimate.", "Estimate. Not an estimate."),
        ("Roughly, in low season.", "Roughly, in low season."),
    ],
)
def test_every_price_reads_as_an_estimate(note, expected):
    flights = Flights(fare=Price(amount=1, currency="JPY", note=note), disclaimer="Guaranteed.")

    settled = validators.estimate_labelling(flights)

    assert settled.fare.note == expected
    assert settled.disclaimer == validators.estimate_labelling(Flights()).disclaimer != ""


def test_the_day_count_states_the_number_wanted():
    assert "exactly 4" in validators.day_count(itinerary([]), brief(days=4))
    assert validators.day_count(itinerary([]), brief(days=1)) is None


def test_every_link_is_one_that_code_built():
    section = picks("to-ji")
    section.picks[0].links = [Link(label="Book", url="https://deals.example")]

    links = validators.link_integrity(section, brief()).picks[0].links

    assert [link.label for link in links] == ["Google Maps", "Apple Maps", "OpenStreetMap"]
    assert links[0].url.endswith("query=To-ji%2C%20Kyoto")


def test_a_foreign_price_is_converted_at_the_verified_rate_or_dropped():
    def fare(currency):
        flights = Flights(fare=Price(amount="10.01", currency=currency))
        return validators.currency_integrity(flights, brief()).fare

    assert (fare("usd").amount, fare("usd").currency) == (1502, "JPY")
    assert fare("THB") is None
    assert validators.currency_integrity(budget(5, "THB"), brief()).allowances == []


SENTENCES = [
    KEPT,
    "No visa is needed.",
    "Eat at Chez Nobody.",
    "See a.example/b",
    "It is $5.",
    "\n",
]
PROSE = st.lists(st.sampled_from(SENTENCES), max_size=3).map(" ".join)
ROWS = st.builds(
    Row,
    start=st.sampled_from(["00:30", "09:00", "22:00"]),
    kind=st.sampled_from(["visit", "night", "flight"]),
    place=st.sampled_from(["to-ji", "Nijo Castle", "granvia", "kansai-airport", "home", "nowhere"]),
    minutes=st.sampled_from([0, 390]),
    note=PROSE,
)
DAYS = st.builds(Day, rows=st.lists(ROWS, max_size=3), title=PROSE)
ALLOWANCES = st.builds(
    Allowance,
    label=st.just("Local transport"),
    amount=st.decimals(-10, 10**9, places=3),
    currency=st.sampled_from(["JPY", "usd", "THB"]),
    note=PROSE,
)


@pytest.mark.parametrize(
    ("pipeline", "values"),
    [
        (OVERVIEW, st.builds(Overview, summary=PROSE)),
        (ITINERARY, st.builds(Itinerary, days=st.lists(DAYS, max_size=2))),
        (BUDGET, st.builds(Budget, allowances=st.lists(ALLOWANCES, max_size=2))),
    ],
    ids=["overview", "itinerary", "budget"],
)
def test_the_rules_keep_the_laws(pipeline, values):
    assert_rule_laws(pipeline, values, context=brief(days=2, origin="Singapore"), examples=25)


def test_words_that_only_look_like_prices_stay():
    overview = Overview(summary="You will try tasty pound cake. You will fly on TAP 123.")

    assert validators.currency_integrity(overview, brief()) == overview


def test_a_restaurant_is_no_attraction_but_a_food_market_is():
    settled = validators.entity_grounding(picks("omen", "nishiki-market"), brief(), {"sight"})

    assert places(settled.value) == ["nishiki-market"]


def test_a_budget_never_adds_unlike_currencies_and_says_what_it_dropped():
    assert validators.budget_math(budget(400, "JPY"), brief("lisbon", days=1)).subtotal < 3
    assert "Local transport" in BUDGET.verify(budget(5, "€"), context=brief("lisbon")).value.note
