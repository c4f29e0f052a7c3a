from collections import deque
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal, localcontext

import pytest
from pydantic import BaseModel, RootModel

from guardpipe import UsageError
from guardpipe.builtin import (
    item_count,
    no_overlap,
    numbers_in_source,
    only_known,
    quotes_in_source,
    set_total,
    total_matches,
    unique,
)


def places(problems):
    return [problem.at for problem in problems]


def test_unknown_references_are_dropped_with_their_items():
    value = {"picks": [{"id": "a"}, {"id": "x"}, {"id": None}, {"id": "b"}]}
    settled = only_known("picks/*/id", ["a", "b"], minimum=2)(value)
    assert settled.value == {"picks": [{"id": "a"}, {"id": None}, {"id": "b"}]}
    assert not settled.problems


def test_each_list_left_with_too_few_references_is_refused():
    settled = only_known("days/*/ids", {"a"})({"days": [{"ids": ["a", "x"]}, {"ids": ["y"]}]})
    assert places(settled.problems) == ["/days/1/ids"]
    assert "'y'" in settled.problems[0].message


def test_references_are_dropped_from_a_root_list():
    assert only_known("", "ab")(("a", "ab")).value == ("ab",)
    assert only_known("", [1])(RootModel[list[int]]([1, 2])).value.root == [1]


def test_a_deque_is_a_list():
    assert only_known("", ["a"])(deque("ax")).value == deque("a")
    assert places(unique()(deque("aa"))) == ["/1"]


def test_an_unknown_reference_outside_a_list_is_refused():
    assert places(only_known("id", ["a"])({"id": "x"}).problems) == ["/id"]


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ('"the board CAN\'T approve 1,200 hires."', True),
        ("Sales fell", True),
        ("the board can", False),
        ("approve 1", False),
        ("oard can't", False),
        ("hires - yet. Sales fell", False),
        ("The board ... approve", False),
        (" ", False),
    ],
)
def test_a_quote_must_be_whole_words_of_one_source(quote, found):
    sources = ["The board can’t\n  approve 1,200 hires — yet.", "Sales fell."]
    assert (not quotes_in_source("", sources)(quote)) == found


@pytest.mark.parametrize(
    ("source", "whole", "cut"),
    [
        ("Use non-toxic paint.", "non\u2011toxic paint", "toxic paint"),
        ("It is sugar-free.", "is sugar-free", "It is sugar"),
        ("Growth was -5% in May.", "-5% in May", "5%"),
        ("Net \u2212$5, up .5 points", "-$5", "$5"),
        ("Up .5 points", ".5 points", "5 points"),
        ("Non-toxic glue, toxic paint", "toxic", "toxic glue"),
        ("It works—for non-members.", "for non-members", "members"),
        ("It works—for non-members.", "works-for", "for non"),
    ],
)
def test_a_quote_may_not_cut_a_hyphenated_word_or_a_signed_number(source, whole, cut):
    assert places(quotes_in_source("", ["", "Other text.", source])([whole, cut])) == ["/1"]


def test_passages_with_one_long_opening_are_told_apart():
    opening = "The board met and, after a long debate on the year's accounts and plans, voted to "
    source = [f"{opening}{ending}." for ending in ("sell", "buy", "hold-over", "wait")]
    quotes = [opening + ending for ending in ("buy", "wait", "merge", "hold", "sell")]

    assert places(quotes_in_source("", source)(quotes)) == ["/2", "/3"]


@pytest.mark.parametrize(
    ("source", "present", "absent"),
    [
        ("Total $1,234.50.", [1234.5, Decimal("1234.50"), "1234.5"], [234.5, 1234, 1, 50, -1234.5]),
        ("Summe 1.234,50 €", [1234.5], [1.234, 234.5]),
        ("120 and 20.5 and 1,200", [120, 1200], [20, 12, 5, 200, 1.2]),
        ("10 000 or 1\u00a0250 or 1'300 or 1,23,456", [10000, 1250, 1300, 123456], [10, 250, 300]),
        ("Bolts 2 150.00", [2, 150], [15]),
        ("Refund -$5.00, pages 7-9, (3.10)", [-5, 7, 9, -3.1, 3.1], [5, -9]),
        ("Rate .5, sizes 6,7,8", [0.5, 7], [5]),
        ("On 12.03.2024", ["By 12.03.2024"], [12.03, 3, "13.03.2024"]),
        ("Up 12% to 40", ["It rose 12% to 40.", True], ["It rose 2%", float("nan")]),
    ],
)
def test_numbers_are_found_whole_and_by_value(source, present, absent):
    check = numbers_in_source("", source)
    assert check(present) == []
    assert places(check(absent)) == [f"/{index}" for index in range(len(absent))]


def test_the_decimal_mark_settles_an_ambiguous_number():
    assert places(numbers_in_source("", "1.234", decimal=",")([1234, 1.234])) == ["/1"]


def test_item_count_judges_each_list():
    value = {"days": [{"rows": [1]}, {"rows": [1, 2]}, {"rows": None}, {"rows": [1, 2, 3]}]}
    check = item_count("days/*/rows", minimum=1, maximum=2)
    assert places(check(value)) == ["/days/2/rows", "/days/3/rows"]
    assert places(item_count("days", 3)(value)) == ["/days"]
    assert item_count("", 0)([]) == []


def test_item_count_needs_a_bound_and_a_list():
    with pytest.raises(UsageError):
        item_count("days")
    with pytest.raises(UsageError, match="not a list"):
        item_count("title", 3)({"title": "abc"})


def test_unique_points_at_each_repeat():
    assert places(unique()([1, True, None, None, {"a": [1]}, {"a": [1]}, 1])) == ["/5", "/6"]
    assert places(unique("*/sku", key=str.lower)([{"sku": "A"}, {"sku": "a"}])) == ["/1/sku"]


def test_unique_compares_items_that_are_lists_as_wholes():
    assert places(unique("*")([[1, 2], [2, 1], [1, 2]])) == ["/2"]


@pytest.mark.parametrize(
    ("spans", "refused"),
    [
        ([("10:00", "11:00"), ("9:00", "10:00")], []),
        ([(0, 10), (1, 2), (3, 4), (10, 11)], ["/1", "/2"]),
        ([(time(9), time(11)), (time(10), time(12))], ["/1"]),
        ([(date(2030, 1, 1), date(2030, 1, 5)), ("2030-01-04", "2030-01-06")], ["/1"]),
        ([("2030-01-01T09:00Z", "2030-01-01T10:00Z"), ("2030-01-01T18:30+09:00",) * 2], ["/1"]),
        ([("11:00", "10:00")], ["/0"]),
        ([("noon", "13:00")], ["/0"]),
        ([("2030-01-01T09:00Z", "2030-01-01T10:00")], ["/0"]),
    ],
)
def test_overlapping_backward_and_unreadable_intervals_are_refused(spans, refused):
    assert places(no_overlap()([{"start": a, "end": b} for a, b in spans])) == refused


def test_an_interval_may_be_given_by_its_length():
    rows = [{"at": "23:00", "for": 45}, {"at": "23:45", "for": 60}, {"at": "23:59", "for": 1}]
    assert places(no_overlap(start="at", minutes="for")(rows)) == ["/2"]


@pytest.mark.parametrize(
    ("kind", "total"), [(Decimal, Decimal("0.3")), (float, 0.3), (str, "0.3"), (int, 0.3)]
)
def test_a_total_is_exact_and_in_its_declared_type(kind, total):
    class Bill(BaseModel):
        amounts: list[float]
        total: kind | None = None

    @dataclass(frozen=True)
    class Receipt:
        amounts: list[float]
        total: kind | None = None

    for bill in (Bill(amounts=[0.1, 0.2]), Receipt([0.1, 0.2])):
        assert repr(set_total("total", "amounts")(bill).value.total) == repr(total)


def test_a_total_adds_several_paths_or_what_a_function_gives():
    bill = {"lines": [{"n": 3, "price": "0.335"}], "tax": 1, "total": 0}
    assert set_total("total", ["lines/*/n", "tax"])(bill).value["total"] == 4
    step = set_total(
        "total", lambda b: [x["n"] * Decimal(x["price"]) for x in b["lines"]], places=2
    )
    assert step(bill).value["total"] == 1.01


@pytest.mark.parametrize("amount", ["ten", float("inf"), "1e999999999", True])
def test_an_amount_that_is_no_number_refuses(amount):
    bill = {"amounts": [1, amount], "total": 1}
    assert places(set_total("total", "amounts")(bill).problems) == ["/amounts/1"]
    assert places(total_matches("total", "amounts")(bill)) == ["/amounts/1"]


@pytest.mark.parametrize(
    ("total", "tolerance", "ok"),
    [(1000.3, 0, True), (1000.31, 0, False), (1000.31, 0.01, True), (None, 0, False)],
)
def test_a_stated_total_is_compared_exactly(total, tolerance, ok):
    check = total_matches("total", "amounts", tolerance=tolerance)
    with localcontext(prec=2):
        assert (not check({"amounts": [1000.1, 0.2], "total": total})) == ok
