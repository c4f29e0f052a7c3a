import pytest

from guardpipe import ModelError
from guardpipe.testing import ScriptedModel
from guardpipe_trip.lookups.osrm import Osrm
from guardpipe_trip.lookups.service import Service
from guardpipe_trip.lookups.wikimedia import Wikimedia
from guardpipe_trip.repairs import Lookups, Repairs
from guardpipe_trip.schema import Pick, Picks
from tests.trip.edits import ARRIVAL, BELEM, LAST_MORNING, LISBON, NIGHT, editor, plan_of, rows
from tests.trip.loopback import serve
from tests.trip.mock_services import osrm, wikipedia

DRIVEN = [
    "09:00 visit castle 60",
    "10:00 journey jeronimos 25",
    "10:30 visit jeronimos 60",
    "11:30 journey oceanarium 25",
    "12:00 visit oceanarium 60",
    "13:00 journey gulbenkian 25",
    "13:30 visit gulbenkian 60",
]
OCEANARIUM = LISBON.by_id["oceanarium"]


def by_road(answer, days=(DRIVEN,), **options):
    with serve(answer) as server:
        repairs = Repairs(editor([]), LISBON, Lookups(Osrm(Service(server.url)), **options))
        plan = repairs.all(plan_of(days))
    times = [r.road_minutes for d in plan.itinerary.days for r in d.rows if r.kind == "journey"]
    assert rows(plan) == list(days), "A road time shifted a row"
    return times, " ".join(repairs.notes), server.requests


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"seconds": 49 * 3600}, "2,940 minutes"),
        ({"moved": 2_400_000}, "2,400.0 km"),
        ({"code": "NoRoute"}, "Impossible route"),
    ],
    ids=["a 49-hour drive", "a stop moved 2,400 km", "no route"],
)
def test_a_wrong_road_time_leaves_the_estimate_and_costs_no_other_leg(bad, cause):
    times, notes, _ = by_road(osrm(lambda _, end: bad if end[0] == OCEANARIUM.lat else {}))

    assert times == [10, None, 10]
    assert "Oceanarium" in notes
    assert cause in notes


def test_a_road_time_longer_than_its_slot_is_shown_and_shifts_no_row():
    assert by_road(osrm(lambda *_: {"seconds": 45 * 60}))[0] == [45, 45, 45]


def test_the_first_journey_of_a_day_is_timed_from_the_hotel():
    days = [["20:00 meal ramiro 60", NIGHT], ["09:00 journey castle 15", "09:15 visit castle 60"]]

    times, _, [request] = by_road(osrm(), days)

    assert times == [10]
    assert f"/{LISBON.by_id['mundial'].lon:.6f}," in request.path


def test_a_server_that_turns_every_request_away_is_given_up_on():
    days = [[*DRIVEN, "15:00 journey maat 30", "16:00 journey castle 30"]]

    times, notes, _ = by_road(lambda *_: (429, {}), days)

    assert times == [None] * 5
    assert "2 more were not asked" in notes


def test_look_ups_stop_when_their_time_is_spent():
    assert by_road(osrm(), seconds=-1)[2] == []


def test_a_missing_journey_is_written_to_arrive_on_time():
    plan = Repairs(editor([], minutes=20), LISBON).all(plan_of([LAST_MORNING]))

    assert rows(plan) == [[LAST_MORNING[0], "12:10 journey senhor-peixe 20", LAST_MORNING[1]]]
    assert plan.itinerary.days[0].rows[1].links


def test_a_missing_journey_to_the_airport_arrives_two_hours_before_take_off():
    plan = plan_of([ARRIVAL, [*LAST_MORNING, "18:00 flight home 165"]])

    after = Repairs(editor([], minutes=20), LISBON).all(plan)

    assert rows(after)[1][-2] == "15:40 journey lisbon-airport 20"


def test_a_journey_that_does_not_fit_is_left_out_and_costs_no_other():
    repairs = Repairs(ScriptedModel([{"minutes": [61, 15, 0]}, {"minutes": [30, 10]}]), LISBON)
    day = ["09:30 visit castle 90", *BELEM[1:]]

    plan = repairs.all(plan_of([day, LAST_MORNING]))

    assert [[row for row in day if "journey" in row] for day in rows(plan)] == [
        ["13:45 journey belem-tower 15"],
        ["09:30 journey oceanarium 30", "12:20 journey senhor-peixe 10"],
    ]
    assert len(repairs.notes) == 2


def test_a_model_that_fails_part_way_leaves_the_journeys_that_it_wrote():
    model = ScriptedModel([{"minutes": [15, 15, 30]}, ModelError("down", 500)])

    plan = Repairs(model, LISBON).all(plan_of([BELEM, LAST_MORNING]))

    assert [len(day) for day in rows(plan)] == [7, 2]


def test_no_model_is_asked_when_no_journey_is_missing():
    model, plan = ScriptedModel([]), plan_of([DRIVEN])

    assert Repairs(model, LISBON).all(plan) == plan
    assert model.requests == []


def test_a_photo_that_fails_costs_no_other():
    files = {"São Jorge Castle": ["c.jpg"], "Lisbon Oceanarium": ["o.jpg"], "Alfama": ["a.jpg"]}
    plan = plan_of([DRIVEN])
    plan.activities = Picks(picks=[Pick(place="alfama-walk"), Pick(place="lx-factory")])
    with serve(wikipedia(files.__getitem__)) as server:
        repairs = Repairs(editor([]), LISBON, Lookups(wikimedia=Wikimedia(server.url)))
        after = repairs.all(plan)

    items = [*after.itinerary.days[0].rows, *after.activities.picks]
    assert [item.place for item in items if item.photo] == ["castle", "oceanarium", "alfama-walk"]
    assert len(repairs.notes) == 2
    assert plan.itinerary.days[0].rows[0].photo is None


def test_a_repair_that_crashes_is_dropped_and_the_others_are_kept():
    class Broken:
        def minutes(self, start, end):
            raise ZeroDivisionError

    repairs = Repairs(editor([], minutes=20), LISBON, Lookups(Broken()))

    assert len(rows(repairs.all(plan_of([LAST_MORNING])))[0]) == 3
    assert "road_times" in repairs.notes[0]
