"""What an edit asks of the model, and what it does with careless or partial replies."""

import json
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, model_validator

from guardpipe import ByCode, Limits, Pipeline, Problem, UsageError, each
from guardpipe.testing import Reply, ScriptedModel
from tests.core.plans import fired, last_words
from tests.core.test_edit import (
    NEW,
    TITLES,
    Day,
    Plan,
    affordable,
    edit,
    intent,
    plan,
    rewrite,
    seen,
    titles,
)
from tests.core.test_limits import causes

CHECKED = Pipeline(Plan, checks=[each("days", affordable)])
PICNIC = {"title": "Picnic", "rows": []}
DEAR = {"title": "Casino", "rows": [{"what": "roulette", "price": 999}]}


def removals_schema(model):
    schema = model.requests[0].schema
    removals = schema["properties"]["removals"]
    item = removals["items"]
    if "$ref" in item:
        item = schema["$defs"][item["$ref"].rpartition("/")[2]]
    return removals.get("maxItems"), item["properties"]["at"].get("enum")


def document_shown(request):
    return json.loads(request.messages[0]["content"].splitlines()[-1])


@pytest.mark.parametrize(
    ("output", "value", "options"),
    [
        (str, "text", {}),
        (Plan, {"name": 1, "days": []}, {}),
        (Plan, 7, {}),
        (Plan, plan(), {"may_remove": True}),
    ],
)
def test_a_callers_mistake_costs_no_call(output, value, options):
    model = ScriptedModel([])

    with pytest.raises(UsageError):
        Pipeline(output).edit(model, value, "Change it", **options)
    assert model.requests == []


def test_a_value_may_be_given_as_its_json_data():
    result, _ = edit(intent(), {"name": "Trek"}, value=plan().model_dump())

    assert result.value == plan().model_copy(update={"name": "Trek"})


def test_a_document_that_breaks_its_schema_can_be_mended():
    schema = {"type": "object", "properties": {"port": {"type": "integer"}}}

    result, _ = edit(intent(), {"port": 80}, pipeline=Pipeline(schema), value={"port": "eighty"})

    assert result.value == {"port": 80}


def test_both_calls_show_the_request_and_each_item_beside_its_index():
    _, model = edit(intent("/0"), [], pipeline=Pipeline(list[int]), value=[7])

    for request in model.requests:
        assert document_shown(request) == {"items": [{"index": 0, "item": 7}]}
        assert {"role": "user", "content": "Please drop it."} in request.messages
    assert json.loads(model.requests[1].messages[-2]["content"]) == intent("/0")


@pytest.mark.parametrize(
    ("may_remove", "choices"),
    [
        (None, ["/name", "/days/0", "/days/0/title", "/days/0/tip", "/motto"]),
        (["days/*/tip"], ["/days/0/tip"]),
        (["*/0/title"], ["/days/0/title"]),
        (lambda pointer: pointer == "/motto", ["/motto"]),
        ([], []),
    ],
)
def test_the_model_chooses_among_the_places_that_may_be_removed(may_remove, choices):
    value = Plan(name="Tour", days=[Day(**PICNIC, tip="Early")], motto="Go")

    _, model = edit(intent(), {"name": "Trek"}, value=value, may_remove=may_remove)

    assert removals_schema(model) == (len(choices), choices or None)


def test_any_item_of_a_long_list_can_be_listed_for_removal():
    result, model = edit(intent("/299"), [], pipeline=Pipeline(list[int]), value=list(range(300)))

    assert removals_schema(model) == (None, None)
    assert result.value == list(range(299))


@pytest.mark.parametrize(
    ("chat", "quote"),
    [(["モットーを削除して"], "削除"), (["Drop the motto.", "Yes, go on."], "drop the motto")],
)
def test_a_quote_may_be_in_an_unspaced_script_or_from_an_earlier_turn(chat, quote):
    model = ScriptedModel([intent("/motto", quote=quote), {}])
    request = [{"role": "user", "content": words} for words in chat]

    assert Pipeline(Plan).edit(model, plan(), request).value.motto is None


@pytest.mark.parametrize("bad", ["No JSON", Reply(intent(), finish="token_limit")])
def test_a_plan_that_is_unreadable_or_cut_off_is_asked_for_again(bad):
    assert edit(bad, intent(), {"name": "Trek"})[0].value.name == "Trek"


def test_an_edits_own_checks_are_among_its_firings():
    passed = fired(edit(intent(), {"name": "Trek"})[0], "passed")

    assert {"removals", "nothing_lost"} <= set(passed)


def test_several_items_of_one_nested_list_are_removed_together():
    result, _ = edit(
        intent("/0/2", "/0/10", "/0/0", "/1"),
        [],
        pipeline=Pipeline(list[list[int]]),
        value=[list(range(12)), [99]],
    )

    assert result.value == [[1, 3, 4, 5, 6, 7, 8, 9, 11]]


@pytest.mark.parametrize(("patch", "made"), [({"price": 5}, ["/price"]), ({"size": 5}, [])])
def test_a_removal_is_reported_only_if_it_was_made(patch, made):
    numbers = {"price": {"type": "integer"}, "size": {"type": "integer"}}
    pipeline = Pipeline({"type": "object", "properties": numbers, "required": list(numbers)})

    result, _ = edit(intent("/price"), patch, pipeline=pipeline, value={"price": 1, "size": 1})

    assert result.value == {"price": 1, "size": 1} | patch
    assert [removal.at for removal in result.removals] == made


@pytest.mark.parametrize("pipeline", [Pipeline(Plan), CHECKED], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    "days",
    [
        [{"index": 4, "item": NEW}],
        [{"index": -1, "item": NEW}],
        [{"index": 3, "item": NEW}, {"index": 3, "item": PICNIC}],
        [{"before": 4, "item": NEW}],
        [{"before": -1, "item": NEW}],
        [{"before": "1", "item": NEW}],
        [{"before": 0, "index": 3}],
        [{"before": 0, "index": -1}],
        [{"before": 0, "index": 2}, {"before": 1, "index": 2}],
        [{"index": 3, "item": NEW}, PICNIC],
    ],
)
def test_an_entry_with_no_place_is_refused(days, pipeline):
    result, _ = edit(intent(), {"days": days}, pipeline=pipeline.replace(retries=0))

    assert causes(result) == ["misplaced_item"]


def test_an_item_that_does_not_fit_is_named_and_the_earlier_ones_are_kept():
    first = {"days": [{"index": 3, "item": NEW}, {"index": 4, "item": {"title": "Picnic"}}]}

    result, model = edit(intent(), first, rewrite(4, PICNIC))

    assert titles(result) == [*TITLES, "Desert stars", "Picnic"]
    assert "/days/4/rows" in last_words(model)
    assert "/days/3" in last_words(model)
    assert json.loads(model.requests[-1].messages[-2]["content"]) == first


@pytest.mark.parametrize("bad", [DEAR, {"title": "Unfit"}])
def test_each_item_has_its_own_retry(bad):
    second = {"days": [{"index": 3, "item": NEW}, {"index": 4, "item": bad}]}

    result, _ = edit(intent(), rewrite(3, bad), second, rewrite(4, PICNIC), pipeline=CHECKED)

    assert titles(result) == [*TITLES, "Desert stars", "Picnic"]


def test_a_refused_item_is_not_kept_for_the_retry():
    assert titles(edit(intent(), rewrite(3, DEAR), {"name": "Trek"}, pipeline=CHECKED)[0]) == TITLES


@pytest.mark.parametrize("nothing", [{}, {"name": None}])
def test_a_retry_that_writes_nothing_does_not_pass_off_half_an_edit(nothing):
    first = {"days": [{"index": 3, "item": NEW}, {"index": 4, "item": DEAR}]}
    whole = {"days": [{"index": 3, "item": NEW}, {"index": 4, "item": PICNIC}]}

    result, _ = edit(intent(), first, nothing, whole, pipeline=CHECKED)

    assert titles(result) == [*TITLES, "Desert stars", "Picnic"]


@pytest.mark.parametrize(("finish", "ok"), [("token_limit", True), (None, False)])
def test_an_edit_longer_than_the_token_limit_is_finished_without_retries(finish, ok):
    text = json.dumps({"days": [{"index": 3, "item": NEW}, {"index": 4, "item": PICNIC}]})
    cut = Reply(text.partition("Picnic")[0], finish=finish)

    result, _ = edit(intent(), cut, rewrite(4, PICNIC), pipeline=CHECKED.replace(retries=0))

    assert result.ok == ok
    assert not ok or titles(result) == [*TITLES, "Desert stars", "Picnic"]


def test_an_old_fault_has_a_retry_of_its_own():
    faulty = plan()
    faulty.days[2].rows[0].price = 500
    mended = rewrite(2, seen(2))

    result, _ = edit(intent(), "No JSON", {"name": "Trek"}, mended, pipeline=CHECKED, value=faulty)

    assert result.value.days[2].rows[0].price == 14


def test_a_fault_in_what_the_model_wrote_has_no_extra_retry():
    def cheap(value):
        return [Problem("No.", f"/days/{n}") for n, day in enumerate(value.days) if affordable(day)]

    pipeline = Pipeline(Plan, checks=[cheap])

    assert not edit(intent(), "No JSON", rewrite(3, DEAR), {}, pipeline=pipeline)[0].ok


def test_an_item_step_works_once_on_a_written_item():
    def mark(day):
        day.title += "!" * day.title.startswith("Picnic")
        return day

    result, _ = edit(
        intent(), rewrite(3, PICNIC), pipeline=Pipeline(Plan, steps=[each("days", mark)])
    )

    assert titles(result)[3] == "Picnic!"


def test_an_item_written_in_place_of_a_removed_one_inherits_nothing():
    written = {"title": "Harbour life again", "rows": seen(1)["rows"]}

    assert edit(intent("/days/1"), rewrite(1, written))[0].value.days[1] == Day(**written)


def test_a_second_copy_of_an_item_has_none_of_its_code_fields():
    result, _ = edit(intent(), {"days": [{"before": 0, "item": seen(0)}]})

    assert [day.link for day in result.value.days] == [None, "link0", "link1", "link2"]


def test_a_rewritten_item_far_down_a_list_keeps_what_was_left_out():
    days = [Day(title=f"Stop{n} town{n}", rows=[], tip=f"tip{n}") for n in range(50)]
    written = {"title": "Stop30 town30 again", "rows": []}

    result, _ = edit(intent(), rewrite(30, written), value=Plan(name="Long", days=days))

    assert result.value.days[30] == Day(**written, tip="tip30")


def test_a_row_can_be_added_to_a_rewritten_item():
    rows = [*NEW["rows"], *seen(1)["rows"]]

    result, _ = edit(intent(), rewrite(1, seen(1, rows=rows)))

    assert [row.photo for row in result.value.days[1].rows] == [None, "photo2.jpg", "photo3.jpg"]


def test_a_value_that_falls_back_to_its_default_when_its_item_moves_is_a_loss():
    moved = [*seen(1)["rows"], {"what": "amber temple"}]
    days = [
        {"index": 0, "item": seen(0, rows=seen(0)["rows"][1:])},
        {"index": 1, "item": seen(1, rows=moved)},
    ]

    result, _ = edit(intent(), {"days": days}, pipeline=Pipeline(Plan, retries=0))

    assert [(p.rule, p.at) for p in result.problems] == [("nothing_lost", "/days/0/rows/0/price")]


class Basket(BaseModel):
    prices: list[int] = Field(alias="Prices")
    total: int = 0

    @model_validator(mode="after")
    def add_up(self):
        self.total = sum(self.prices)
        return self


class Order(BaseModel):
    basket: Basket
    gifts: list[int]
    due: int = 0

    @model_validator(mode="after")
    def add_postage(self):
        self.due = self.basket.total + 5
        return self


def test_derived_fields_are_worked_out_again_from_the_inside_out():
    patch = {"basket": {"Prices": [{"index": 1, "item": 20}]}, "gifts": [{"index": 0, "item": 3}]}
    order = Order(basket={"Prices": [10]}, gifts=[])

    result, _ = edit(intent(), patch, pipeline=Pipeline(Order), value=order)

    assert (result.value.basket.prices, result.value.gifts, result.value.due) == ([10, 20], [3], 35)


class Stop(BaseModel):
    name: str
    stay_minutes: int = Field(0, alias="stayMinutes")
    ticket: ByCode[str] = ""
    tags: set[str] = set()
    hours: dict[str, str] = {}
    tip: str | None = None


def edit_stops(stops, *replies, **options):
    return edit(
        intent(), *replies, pipeline=Pipeline(list[Stop], retries=0), value=stops, **options
    )[0]


def test_a_rewritten_item_keeps_aliased_fields_and_those_after_a_code_field():
    stop = Stop(name="Old harbour", stayMinutes=30, tags={"sea"}, tip="Early")
    item = {"name": "Old harbour", "tags": ["sea", "art"]}

    result = edit_stops([stop], [{"index": 0, "item": item}])

    assert result.value == [stop.model_copy(update={"tags": {"sea", "art"}})]


def test_a_key_left_out_of_a_rewritten_mapping_is_a_loss():
    stop = Stop(name="Old harbour", hours={"mon": "9-5", "tue": "9-1"})
    item = {"name": "Old harbour", "hours": {"mon": "9-5"}}

    assert causes(edit_stops([stop], [{"index": 0, "item": item}])) == ["nothing_lost"]


def test_of_two_items_that_look_alike_each_keeps_its_own_code_fields():
    stops = [Stop(name="Ferry", ticket=ticket) for ticket in ("out", "back")]
    item = stops[0].model_dump(mode="json", by_alias=True, exclude={"ticket"})

    assert edit_stops(stops, [{"index": 0, "item": item}]).value == stops


def test_a_list_of_numbers_may_be_written_whole():
    assert edit(intent(), [7, 8], pipeline=Pipeline(list[int]), value=[7])[0].value == [7, 8]


def test_a_null_in_a_nested_object_leaves_the_field_as_it_is():
    class Visit(BaseModel):
        stop: Stop

    value = Visit(stop=Stop(name="Ferry", tip="Early"))
    patch = {"stop": {"name": "Ferry ride", "tip": None}}

    result, _ = edit(intent(), patch, pipeline=Pipeline(Visit), value=value)

    assert result.value.stop == Stop(name="Ferry ride", tip="Early")


def test_a_reply_with_none_of_the_documents_fields_is_not_an_edit():
    result, _ = edit(
        intent(), {"status": "done", "changed": 1}, pipeline=CHECKED.replace(retries=0)
    )

    assert causes(result) == ["schema"]


def test_a_plan_with_only_a_removal_may_still_write_its_replacement():
    listed = intent("/days/1") | {"changes": []}

    assert titles(edit(listed, rewrite(1, NEW))[0])[1] == "Desert stars"


def test_nothing_is_kept_from_a_reply_with_two_answers():
    two = json.dumps(rewrite(3, NEW)) + json.dumps(rewrite(3, PICNIC))

    assert titles(edit(intent(), two, {"name": "Trek"}, pipeline=CHECKED)[0]) == TITLES


def test_an_edit_that_runs_out_of_calls_keeps_the_last_reasons():
    pipeline = CHECKED.replace(limits=Limits(calls=2))

    result, _ = edit(intent(), rewrite(3, DEAR), pipeline=pipeline)

    assert causes(result) == ["affordable", "calls"]


class Offer(BaseModel):
    name: str
    percent: Annotated[float, Field(le=1), AfterValidator(lambda share: share * 100)]


class Offers(BaseModel):
    offers: list[Offer]


def unchanged(value):
    return value


STEPPED = Pipeline(Offers, steps=[each("offers", unchanged), unchanged])
OFFERS = '{"offers": [{"name": "a", "percent": 0.5}, {"name": "b", "percent": 0.25}]}'


def test_transformed_items_survive_an_edit_with_both_kinds_of_step():
    entry = {"offers": [{"index": 2, "item": {"name": "c", "percent": 0.75}}]}

    result, _ = edit(intent(), entry, pipeline=STEPPED, value=STEPPED.parse(OFFERS).value)

    assert [offer.percent for offer in result.value.offers] == [50, 25, 75]


def test_a_repair_may_reorder_transformed_items():
    def reverse(value):
        value.offers.reverse()
        return value

    result = STEPPED.replace(repairs=[reverse]).parse(OFFERS)

    assert [offer.name for offer in result.value.offers] == ["b", "a"]
