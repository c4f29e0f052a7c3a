"""Edits of values with shared, derived, absent and unusual parts."""

from random import Random
from typing import NamedTuple

import pytest
from pydantic import BaseModel, RootModel, model_validator

from guardpipe import Pipeline, each
from tests.core.test_edit import Plan, edit, intent, seen

STAGE = {
    "type": "object",
    "properties": {"port": {"type": "integer"}, "hosts": {"type": "array"}, "note": {}},
}
STAGES = Pipeline({"type": "object", "properties": {"dev": STAGE, "live": STAGE}}, retries=0)


@pytest.mark.parametrize(
    ("removals", "patch"),
    [
        ([], {"dev": {"port": 2}}),
        ([], {"dev": {"hosts": [{"index": 1, "item": "b"}]}}),
        (["/dev/note"], {}),
        (["/dev/hosts/0"], {}),
    ],
)
def test_an_object_that_stands_in_two_places_changes_only_in_the_one_named(removals, patch):
    stage = {"port": 1, "hosts": ["a"], "note": "Old"}

    result, _ = edit(intent(*removals), patch, pipeline=STAGES, value={"dev": stage, "live": stage})

    assert result.value["live"] == stage != result.value["dev"]


def test_an_item_that_ends_up_in_two_places_is_two_objects():
    def mark(day):
        day.link = f"{day.link}!"
        return day

    days = [{"index": 0, "item": seen(1)}, {"index": 3, "item": seen(0)}]

    result, _ = edit(intent(), {"days": days}, pipeline=Pipeline(Plan, steps=[each("days", mark)]))

    assert [day.link.count("!") for day in result.value.days] == [1, 1, 1, 1]


class Line(BaseModel):
    count: int
    price: int
    total: int = 0

    @model_validator(mode="after")
    def multiply(self):
        self.total = self.count * self.price
        return self


class Parcel(BaseModel):
    label: str
    stamps: list[str] = []


class Spot(NamedTuple):
    x: int
    y: int


class Order(BaseModel):
    line: Line = Line(count=1, price=5)
    parcel: Parcel | None = None
    codes: set[int] = set()
    notes: RootModel[dict[str, str]] = RootModel[dict[str, str]]({"a": "Ring", "b": "Knock"})
    spot: Spot = Spot(1, 2)


def edit_order(*replies, **fields):
    return edit(*replies, pipeline=Pipeline(Order, retries=0), value=Order(**fields))[0]


def test_an_inner_object_derives_its_fields_again():
    assert edit_order(intent(), {"line": {"count": 3}}).value.line.total == 15


def test_an_object_that_was_absent_is_made_of_its_fields_and_its_items():
    result = edit_order(intent(), {"parcel": {"label": "A", "stamps": [{"index": 0, "item": "B"}]}})

    assert result.value.parcel == Parcel(label="A", stamps=["B"])


def test_several_members_of_a_set_are_removed_together():
    codes = {0, 8, 16, 24, 7, 15}

    result = edit_order(intent("/codes/1", "/codes/3", "/codes/4"), {}, codes=codes)

    assert codes - result.value.codes == {removal.value for removal in result.removals}
    assert len(result.removals) == 3


def test_a_key_of_a_root_model_is_removed():
    assert edit_order(intent("/notes/a"), {}).value.notes.root == {"b": "Knock"}


def test_a_member_of_a_named_tuple_can_be_listed_and_replaced():
    assert edit_order(intent("/spot/0"), {"spot": [7, 2]}).value.spot == Spot(7, 2)


def test_a_set_that_a_copy_reorders_has_not_changed():
    random = Random(1)
    for size in range(2, 20):
        codes = set(random.sample(range(1000), size))

        result = edit_order(intent(), {"spot": [1, 2]}, codes=codes)

        assert list(result.changes) == []


def test_a_field_within_a_dict_is_emptied_as_its_type_allows():
    class Person(BaseModel):
        name: str
        note: str = ""

    value = {"a": Person(name="Ann", note="late")}

    result, _ = edit(intent("/a/note"), {}, pipeline=Pipeline(dict[str, Person]), value=value)

    assert result.value == {"a": Person(name="Ann")}


def test_a_key_that_is_a_star_is_removed_alone():
    value = {"*": "read", "bob": "write"}

    result, _ = edit(intent("/*"), {}, pipeline=Pipeline(dict[str, str]), value=value)

    assert result.value == {"bob": "write"}
