from math import comb

import pytest

from guardpipe.errors import UsageError
from guardpipe.log.report import read_report
from guardpipe.log.report.statistics import ALPHA, fisher, holm, newcombe, wilson
from guardpipe.results import Firing
from tests.log.samples import PASSED, REFUSED, record, write


@pytest.fixture
def compare(tmp_path):
    def compare(a, b):
        path = tmp_path / "runs.db"
        write(path, a, tags={"side": "a"})
        write(path, b, tags={"side": "b"})
        return read_report(path, compare=("side=a", "side=b"))["comparison"]

    return compare


def runs(refused, total, **changes):
    bad, good = record(REFUSED, ok=False, **changes), record(PASSED, **changes)
    return [bad] * refused + [good] * (total - refused)


def moved(comparison):
    rates = [rate for rate in comparison["rates"] if rate["verdict"] != "unclear"]
    return {rate["rule"] or rate["measure"]: rate["verdict"] for rate in rates}


def test_a_real_rise_is_a_regression(compare):
    comparison = compare(runs(10, 200), runs(50, 200))

    assert comparison["regressed"]
    assert moved(comparison)["no_overlap"] == moved(comparison)["refused"] == "worse"


def test_refusals_that_now_pass_on_retry_are_no_regression(compare):
    retried = [record(REFUSED, PASSED, attempts=2)] * 50 + runs(0, 150)

    comparison = compare(runs(50, 200), retried)

    assert moved(comparison) == {"refused": "better"}
    assert not comparison["regressed"]


def test_one_run_with_many_firings_is_only_one_run(compare):
    assert moved(compare(runs(0, 50), [record(*[REFUSED] * 500), *runs(0, 49)])) == {}


def test_one_unlucky_rule_among_many_is_not_flagged(compare):
    def side(unlucky):
        hits = {"unlucky": unlucky} | {f"rule{n}": 10 for n in range(30)}
        return [
            record(*(Firing(r, "check", "refused" if n < k else "passed") for r, k in hits.items()))
            for n in range(100)
        ]

    assert fisher(wilson(10, 100), wilson(24, 100)) < ALPHA
    assert moved(compare(side(10), side(24))) == {}


def test_a_different_mix_of_sections_is_not_a_change(compare):
    a = runs(0, 300, section="easy") + runs(15, 30, section="hard")
    b = runs(0, 30, section="easy") + runs(150, 300, section="hard") + runs(9, 9, section="new")

    comparison = compare(a, b)

    assert moved(comparison) == {}
    assert comparison["unmatched"] == [{"pipeline": "planner", "section": "new"}]


def test_an_outage_is_flagged_as_errors_and_as_nothing_else(compare):
    outage = [record(ok=False, error="ModelError")] * 300

    assert moved(compare(runs(50, 100), runs(50, 100) + outage)) == {"ended in an error": "worse"}


def test_a_fault_that_only_one_side_ever_shows_is_compared(compare):
    fenced = [record(Firing("code_fence", "reading", "changed"), PASSED)] * 50

    assert moved(compare(runs(0, 50), fenced))["code_fence"] == "worse"


def test_a_repair_that_does_more_is_no_regression_but_one_that_is_dropped_more_is(compare):
    def side(links, roads):
        return [record(Firing("links", "repair", links), Firing("roads", "repair", roads))] * 50

    comparison = compare(side("passed", "passed"), side("changed", "dropped"))

    assert moved(comparison) == {"links": "moved", "roads": "worse"}


def test_sets_that_overlap_or_share_no_pipeline_are_refused(tmp_path):
    path = write(tmp_path / "runs.db", [record(), record(model="big", pipeline="other")])

    with pytest.raises(UsageError, match="match both"):
        read_report(path, compare=("small", "2027-01-04"))
    with pytest.raises(UsageError, match="no pipeline in common"):
        read_report(path, compare=("small", "big"))


@pytest.mark.parametrize(("rate", "in_a", "in_b"), [(0.2, 100, 100), (0.005, 1000, 20)])
def test_the_chance_of_a_false_alarm_over_twenty_rules_is_under_five_percent(rate, in_a, in_b):
    def chance(hits, runs):
        return comb(runs, hits) * rate**hits * (1 - rate) ** (runs - hits)

    for_one_rule = sum(
        chance(a, in_a) * chance(b, in_b)
        for a in range(60)
        for b in range(min(in_b + 1, 60))
        if holm([fisher(wilson(a, in_a), wilson(b, in_b)), *[1.0] * 19])[0] < ALPHA
    )

    assert 0 < 20 * for_one_rule < 0.05


@pytest.mark.parametrize(
    ("a", "b", "interval", "p_value"),
    [
        ((48, 80), (56, 70), (0.052431, 0.333873), 0.012649),
        ((0, 20), (0, 10), (-0.161125, 0.277533), 1),
        ((9, 10), (3, 10), (-0.809018, -0.170523), 0.019767),
    ],
)
def test_intervals_and_p_values_agree_with_statsmodels_and_scipy(a, b, interval, p_value):
    assert newcombe(wilson(*a), wilson(*b)) == pytest.approx(interval, abs=1e-6)
    assert fisher(wilson(*a), wilson(*b)) == pytest.approx(p_value, abs=1e-6)
