import itertools

import pytest
from hypothesis import strategies as st
from hypothesis.errors import FailedHealthCheck, Unsatisfiable

from guardpipe import Pipeline, Settled, each
from guardpipe.testing import assert_every_rule_fired, assert_rule_laws

numbers = st.lists(st.integers(-5, 5), max_size=4)
counter = itertools.count()


def in_order(values):
    return sorted(values)


async def positive(value):
    return abs(value)


def short(values, most):
    if len(values) > most:
        yield "Write fewer."


def padded(values):
    return [*values, 0]


def sorting(values):
    values.sort()


def moody(value):
    return f"Try {next(counter)}."


def broken(values):
    raise OSError


def test_rules_that_only_passed_or_were_dropped_are_named():
    pipeline = Pipeline(list[int], steps=[in_order], checks=[short], repairs=[broken])

    with pytest.raises(AssertionError, match=r"fired: check 'short', repair 'broken'\."):
        assert_every_rule_fired(pipeline, [pipeline.verify([2, 1], context=2)])


def test_rules_may_fire_in_different_results():
    pipeline = Pipeline(list[int], steps=[in_order], checks=[short], repairs=[padded])
    results = (pipeline.verify(value, context=2) for value in ([2, 1], [1], [1, 2, 3]))

    assert assert_every_rule_fired(pipeline, results) is None


def test_lawful_rules_are_tried_on_many_values_and_contexts():
    seen = set()

    def watch(values, most):
        seen.add((tuple(values), most))
        return Settled(values)

    pipeline = Pipeline(list[int], steps=[each("", positive), in_order, watch], checks=[short])

    assert_rule_laws(pipeline, numbers, context=st.integers(1, 3), examples=30)

    assert len(seen) > 10
    assert len({most for _, most in seen}) > 1


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"steps": [in_order, padded]}, "'padded' is not idempotent"),
        ({"steps": [sorting]}, "'sorting' returned nothing"),
        ({"steps": [in_order, lambda values: list(map(abs, values))]}, "steps together"),
        ({"checks": [sorting]}, "'sorting' changed"),
        ({"checks": [each("", moody)]}, "'moody' is not deterministic"),
    ],
)
def test_a_broken_law_names_the_rule(rules, message):
    with pytest.raises(AssertionError, match=message):
        assert_rule_laws(Pipeline(list[int], **rules), numbers)


def test_a_strategy_that_never_fits_the_schema_does_not_pass():
    with pytest.raises((Unsatisfiable, FailedHealthCheck)):
        assert_rule_laws(Pipeline(list[int], steps=[padded]), st.just("text"))
