import copy
import json
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

from guardpipe import ByCode, Pipeline, Problem, UsageError, each
from guardpipe.testing import Reply, ScriptedModel
from tests.core.plans import call, everything_sent, fired, last_words
from tests.core.test_formats import ACCOUNT, Account


class Row(BaseModel):
    what: str
    price: int = 0
    photo: ByCode[str | None] = None


class Day(BaseModel):
    title: str
    rows: list[Row]
    tip: str | None = None
    link: ByCode[str | None] = None


class Plan(BaseModel):
    name: str
    days: list[Day]
    motto: str | None = None


SIGHTS = [
    "amber temple",
    "basalt cliffs",
    "cedar market",
    "delta ferry",
    "ember bakery",
    "fjord walk",
]
TITLES = ["Arrival north", "Harbour life", "Mountain air"]
NEW = {"title": "Desert stars", "rows": [{"what": "zinc observatory", "price": 77}]}


def plan():
    rows = [Row(what=what, price=10 + n, photo=f"photo{n}.jpg") for n, what in enumerate(SIGHTS)]
    days = [
        Day(title=title, rows=rows[2 * n : 2 * n + 2], tip=f"tip{n}", link=f"link{n}")
        for n, title in enumerate(TITLES)
    ]
    return Plan(name="Tour", days=days, motto="Go slowly")


def seen(index, **changes):
    day = plan().days[index].model_dump(exclude={"link": True, "rows": {"__all__": {"photo"}}})
    return day | changes


def intent(*removals, quote="drop it"):
    return {"changes": ["A change."], "removals": [{"at": at, "quote": quote} for at in removals]}


def rewrite(index, item):
    return {"days": [{"index": index, "item": item}]}


def edit(*replies, pipeline=None, value=None, **options):
    model = ScriptedModel(replies)
    return (pipeline or Pipeline(Plan)).edit(
        model, value or plan(), "Please drop it.", **options
    ), model


def titles(result):
    return [day.title for day in result.value.days]


def test_only_the_written_part_changes_and_the_callers_value_does_not(is_async):
    given, steps = plan(), []
    rows = [seen(1)["rows"][0], {"what": "delta ferry at dusk", "price": 13}]
    model = ScriptedModel([intent(), rewrite(1, seen(1, rows=rows))])

    result = call(Pipeline(Plan), "edit", is_async, model, given, "Later", on_step=steps.append)

    expected = plan()
    expected.days[1].link = None
    expected.days[1].rows[1] = Row(what="delta ferry at dusk", price=13)
    assert result.value == expected
    assert given == plan()
    assert result.value.days[0] is not given.days[0]
    assert [(change.kind, change.at) for change in result.changes] == [
        ("changed", "/days/1/rows/1/what")
    ]
    assert "at dusk" in result.summary
    assert steps == ["plan", "write", "merge", "check", "compare", "repair"]
    assert "photo" not in everything_sent(model)


@pytest.mark.parametrize(
    ("removals", "entries", "order"),
    [
        ([], [{"index": 3, "item": NEW}], [0, 1, 2, 3]),
        ([], [{"before": 1, "item": NEW}], [0, 3, 1, 2]),
        ([], [{"before": 0, "index": 2}], [2, 0, 1]),
        ([], [{"before": 3, "index": 0}], [1, 2, 0]),
        ([], [{"index": 0, "item": seen(1)}, {"index": 1, "item": seen(0)}], [1, 0, 2]),
        ([], [{"index": 2, "item": NEW}, {"index": 3, "item": seen(2)}], [0, 1, 3, 2]),
        (["/days/1"], [], [0, 2]),
        (["/days/1"], [{"index": 1, "item": NEW}], [0, 3, 2]),
        (["/days/0"], [{"before": 2, "item": NEW}, {"before": 1, "index": 2}], [2, 1, 3]),
        ([], [seen(2), seen(1), seen(0)], [2, 1, 0]),
        (["/days/1"], [seen(0), seen(2)], [0, 2]),
    ],
)
def test_items_are_added_inserted_moved_and_removed(removals, entries, order):
    result, _ = edit(intent(*removals), {"days": entries})

    days = [*plan().days, Day(**NEW)]
    assert result.value.days == [days[index] for index in order]
    assert [removal.at for removal in result.removals] == removals


def test_plain_fields_and_nested_items_are_changed_and_removed():
    result, _ = edit(
        intent("/motto", "/days/0/rows/0", "/days/2/tip"), {"name": "Trek", "days": None}
    )

    expected = plan()
    expected.name, expected.motto, expected.days[2].tip = "Trek", None, None
    del expected.days[0].rows[0]
    assert result.value == expected
    assert [(r.at, r.quote) for r in result.removals][0] == ("/motto", "drop it")  # noqa: RUF015


@pytest.mark.parametrize(
    ("careless", "missing"),
    [
        (rewrite(1, seen(1, rows=seen(1)["rows"][:1])), "delta ferry"),
        (rewrite(1, seen(1, tip=None)), "tip1"),
        (rewrite(1, NEW), "Harbour life"),
        ({"days": [seen(0, tip="Only this")]}, "Mountain air"),
        ({"motto": ""}, "Go slowly"),
    ],
)
def test_an_unlisted_loss_is_sent_back_once_and_then_refused(careless, missing):
    refused, model = edit(intent(), careless, careless)
    mended, _ = edit(intent(), careless, {"name": "Trek"})

    assert missing in last_words(model)
    assert {problem.rule for problem in refused.problems} == {"nothing_lost"}
    assert (len(refused.changes), refused.removals) == (0, ())
    assert mended.value == plan().model_copy(update={"name": "Trek"})


def test_a_field_left_out_of_a_rewritten_item_keeps_its_value():
    rows = [{"what": "cedar market"}, {"what": "delta ferry"}]

    result, _ = edit(intent(), rewrite(1, {"title": "Harbour life again", "rows": rows}))

    day = result.value.days[1]
    assert ([row.price for row in day.rows], day.tip) == ([12, 13], "tip1")


@pytest.mark.parametrize(
    ("bad", "options"),
    [
        (intent("/days/1", quote="remove day two"), {}),
        (intent("/days/1", quote="rop i"), {}),
        (intent("/days/1", quote=""), {}),
        (intent("/days/7"), {}),
        (intent("/days/01"), {}),
        (intent("/days/" + "9" * 5000), {}),
        (intent("/days"), {}),
        (intent(""), {}),
        (intent("/days/0/link"), {}),
        (intent("/days/1"), {"may_remove": []}),
        (intent("/days/1"), {"may_remove": ["days/*/rows"]}),
        (intent("/days/1"), {"may_remove": lambda pointer: pointer != "/days/1"}),
    ],
)
def test_a_removal_that_was_not_asked_for_or_allowed_is_refused(bad, options):
    result, model = edit(bad, bad, **options)

    assert [problem.rule for problem in result.problems] == ["removals"]
    assert len(model.requests) == 2


def test_an_error_in_may_remove_reaches_the_caller_and_not_the_model():
    def may_remove(pointer):
        if pointer == "/299":
            raise ValueError("a bug")
        return True

    with pytest.raises(ValueError, match="a bug"):
        edit(intent("/299"), pipeline=Pipeline(list[int]), value=[0] * 300, may_remove=may_remove)


def test_an_allowed_removal_is_made():
    assert edit(intent("/days/1/rows/0"), {}, may_remove=["days/*/rows"])[0].ok


def test_a_quote_must_come_from_the_user():
    chat = [{"role": "assistant", "content": "Shall I drop it?"}, {"role": "user", "content": "No"}]

    assert not Pipeline(Plan).edit(ScriptedModel([intent("/motto")] * 2), plan(), chat).ok


def test_a_declared_identity_decides_what_is_the_same_item():
    renamed = rewrite(1, seen(1, title="Harbour life too"))
    refilled = rewrite(1, seen(1, rows=[{"what": "quartz mine", "price": 12}, seen(1)["rows"][1]]))

    assert not edit(intent(), renamed, renamed, identity={"days": "title"})[0].ok
    assert edit(intent(), refilled, identity={"days/*/rows": "price"})[0].ok


def test_a_request_that_needs_no_change_costs_one_call():
    result, model = edit({"changes": [], "removals": []})

    assert (result.value, len(result.changes), len(model.requests)) == (plan(), 0, 1)


def affordable(day):
    return "Too dear." if any(row.price > 100 for row in day.rows) else None


def test_a_bad_item_stops_the_stream_and_the_good_ones_are_kept():
    dear = {"title": "Casino", "rows": [{"what": "roulette", "price": 999}]}
    first = [
        {"index": 3, "item": NEW},
        {"index": 4, "item": dear},
        *[{"before": 0, "item": NEW}] * 20,
    ]
    second = rewrite(4, {"title": "Picnic", "rows": []})

    result, model = edit(
        intent(),
        {"days": first},
        second,
        pipeline=Pipeline(Plan, checks=[each("days", affordable)]),
    )

    assert titles(result) == [*TITLES, "Desert stars", "Picnic"]
    assert model.generated < len(json.dumps(first)) / 3


def test_a_cut_off_edit_is_never_ok():
    cut = Reply({"name": "Trek"}, finish="token_limit")

    assert not edit(intent(), cut, cut)[0].ok


def test_an_old_fault_in_an_untouched_part_is_mended_too():
    faulty = plan()
    faulty.days[2].rows[0].price = 500
    rows = [{"what": "ember bakery", "price": 50}, seen(2)["rows"][1]]
    first = {"days": [{"before": 0, "item": NEW}]}
    second = {"days": [*first["days"], {"index": 2, "item": seen(2, rows=rows)}]}
    pipeline = Pipeline(Plan, checks=[each("days", affordable)])

    result, model = edit(intent(), first, second, pipeline=pipeline, value=faulty)

    assert "/days/2: Too dear." in last_words(model)
    assert result.value.days[3].rows[0].price == 50


def test_a_repair_that_loses_something_is_dropped():
    def tidy(value):
        value.days.pop()
        return value

    result, _ = edit(intent(), {"name": "Trek"}, pipeline=Pipeline(Plan, repairs=[tidy]))

    assert (titles(result), fired(result, "dropped")) == (TITLES, ["tidy"])


def test_changing_one_day_of_fourteen_generates_under_fifteen_percent():
    days = [
        {"title": f"Day {d}", "rows": [{"what": f"stop{d}x{r} " * 8, "price": r} for r in range(8)]}
        for d in range(14)
    ]
    value = Plan(name="Long", days=days)

    result, model = edit(intent(), rewrite(6, {**days[6], "tip": "Early"}), value=value)

    assert result.value.days[6].tip == "Early"
    assert model.generated < 0.15 * len(json.dumps(days, separators=(",", ":")))


def test_secrets_excluded_and_transformed_fields_survive_an_edit():
    account = Account(**ACCOUNT)

    result, model = edit(
        intent(), {"cents": 60, "high": 8}, pipeline=Pipeline(Account), value=account
    )

    assert result.value == account.model_copy(update={"cents": 6000, "high": 8})
    assert "a-long-secret-key" not in everything_sent(model)


def test_a_validator_over_several_fields_judges_the_merged_value():
    value = Account(**ACCOUNT, low=5)

    assert not edit(intent(), {"high": 1}, {"high": 1}, pipeline=Pipeline(Account), value=value)[
        0
    ].ok


CONFIG = {
    "type": "object",
    "properties": {
        "server": {
            "type": "object",
            "properties": {"host": {"type": "string"}, "port": {"type": "integer"}},
            "required": ["host", "port"],
        },
        "env": {"type": "object", "additionalProperties": {"type": "string"}},
        "hosts": {"type": "array", "items": {"type": "string"}},
        "revision": {"type": "integer", "x-by-code": True},
    },
}


def test_a_document_with_a_json_schema_is_merged_key_by_key():
    config = {
        "server": {"host": "a", "port": 1},
        "env": {"A": "1", "B": "2"},
        "revision": 4,
        "x": 1,
    }
    patch = {
        "server": {"port": 2},
        "env": {"C": "3"},
        "hosts": [{"index": 0, "item": "h"}],
        "revision": 9,
    }

    result, _ = edit(intent("/env/A"), patch, pipeline=Pipeline(CONFIG), value=config)

    assert result.value == config | {
        "server": {"host": "a", "port": 2},
        "env": {"B": "2", "C": "3"},
        "hosts": ["h"],
    }


def test_a_list_at_the_root_is_edited():
    pipeline = Pipeline(
        list[Day], checks=[lambda days: Problem("No.", "/0") if len(days) > 3 else None]
    )

    result, _ = edit(
        intent("/0"), {"items": [{"index": 3, "item": NEW}]}, pipeline=pipeline, value=plan().days
    )

    assert result.value == [*plan().days[1:], Day(**NEW)]


@st.composite
def careless_days(draw):
    day = copy.deepcopy(draw(st.sampled_from([seen(0), seen(1), seen(2), NEW])))
    day["rows"] = draw(st.permutations(day["rows"]))[: draw(st.integers(0, 3))]
    for holder, name in [(day, "tip"), *((row, "price") for row in day["rows"])]:
        fate = draw(st.sampled_from(["keep", "keep", "omit", "null"]))
        if fate == "omit":
            holder.pop(name, None)
        elif fate == "null":
            holder[name] = None
    return day


INDEXES = st.integers(0, 4)
ENTRIES = st.one_of(
    st.fixed_dictionaries({"index": INDEXES, "item": careless_days()}),
    st.fixed_dictionaries({"before": INDEXES, "item": careless_days()}),
    st.fixed_dictionaries({"before": INDEXES, "index": INDEXES}),
    careless_days(),
)
PATCHES = st.fixed_dictionaries(
    {}, optional={"days": st.lists(ENTRIES, max_size=3), "motto": st.sampled_from([None, "", "Go"])}
)
PLACES = ["/motto", "/days/0", "/days/2", "/days/1/tip", "/days/1/rows/0", "/days/0/rows/1"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PLACES), max_size=2), PATCHES, PATCHES)
def test_an_ok_edit_loses_nothing_that_was_not_listed(listed, first, second):
    original = plan()

    result, _ = edit(intent(*listed), first, second, {}, {}, value=original)

    assert original == plan()
    if not result.ok:
        return
    days = result.value.days
    rows = {(row.what, row.price) for day in days for row in day.rows}
    assert result.value.motto or "/motto" in listed
    for d, day in enumerate(original.days):
        if f"/days/{d}" not in listed:
            assert day.title in titles(result)
            assert day.tip in [other.tip for other in days] or f"/days/{d}/tip" in listed
            for r, row in enumerate(day.rows):
                assert (row.what, row.price) in rows or f"/days/{d}/rows/{r}" in listed


class Vault(BaseModel):
    keys: dict[int, SecretStr]
    numbers: list[int] = Field([], alias="Numbers")
    count: int = 0
    owner: ByCode[str] = ""

    @model_validator(mode="after")
    def counted(self):
        self.count = len(self.numbers)
        return self


def edit_vault(*replies, **options):
    vault = Vault(keys={1: "one", 2: "two"}, Numbers=[5, 5, 6], owner="code")
    return edit(*replies, pipeline=Pipeline(Vault), value=vault, **options)[0]


def test_untouched_keys_and_code_fields_survive_a_stray_key():
    vault = edit_vault(intent(), {"keys": {"1": "new"}, "explanation": "Done"}).value

    assert (vault.keys, vault.owner) == ({1: SecretStr("new"), 2: SecretStr("two")}, "code")


def test_a_key_that_is_a_number_and_one_of_two_equal_items_are_removed():
    result = edit_vault(intent("/keys/2", "/Numbers/0"), {}, may_remove=["keys", "numbers"])

    assert (list(result.value.keys), result.value.numbers, result.value.count) == ([1], [5, 6], 2)
    assert len(result.removals) == 2


def test_a_mistyped_may_remove_path_is_named():
    with pytest.raises(UsageError, match="numbrs"):
        edit_vault(may_remove=["numbrs"])


def test_an_edit_that_lists_changes_and_writes_none_is_refused():
    assert [problem.rule for problem in edit(intent(), {}, {})[0].problems] == ["empty"]


def test_a_root_list_needs_nothing_written_for_a_removal():
    assert edit(intent("/1"), {}, pipeline=Pipeline(list[int]), value=[7, 8])[0].value == [7]


def test_a_field_validator_does_not_excuse_a_bound_that_the_callers_value_breaks():
    class Stay(BaseModel):
        name: str
        nights: Annotated[int, Field(ge=1), AfterValidator(lambda nights: nights)]

    stay = Stay(name="Inn", nights=2)
    stay.nights = -5
    renamed, pipeline = {"name": "Hotel"}, Pipeline(Stay)

    refused, _ = edit(intent(), renamed, renamed, pipeline=pipeline, value=stay)
    mended, _ = edit(intent(), renamed, renamed | {"nights": 5}, pipeline=pipeline, value=stay)

    assert [problem.at for problem in refused.problems] == ["/nights"]
    assert mended.value == Stay(name="Hotel", nights=5)
