"""A saved trip to edit, and scripted replies to edit it with."""

from guardpipe.testing import ScriptedModel
from guardpipe_trip.planner import with_itinerary
from guardpipe_trip.schema import Plan
from guardpipe_trip.sections.itinerary import ITINERARY
from tests.trip.trips import brief, day, itinerary, shipped

LISBON = shipped()["lisbon"]
NIGHT = "22:00 night mundial 540"
ARRIVAL = [
    "08:00 flight lisbon-airport 170",
    "12:00 journey mundial 30",
    "14:00 visit castle 90",
    "19:00 meal ramiro 90",
    NIGHT,
]
BELEM = ["09:30 visit jeronimos 90", "12:00 meal prado 60", "14:00 visit belem-tower 60", NIGHT]
DEPARTURE = ["15:00 journey lisbon-airport 30", "18:00 flight home 165"]
LAST_MORNING = ["10:00 visit oceanarium 120", "12:30 meal senhor-peixe 60"]
FLYING = [ARRIVAL, BELEM, [*LAST_MORNING, *DEPARTURE]]


def plan_of(days, pack=LISBON):
    """A verified plan for two. If it has flights, they are from London."""
    origin = "London" if " flight " in days[0][0] else None
    context = brief(pack, days=len(days), travellers=2, origin=origin)
    verified = ITINERARY.verify(itinerary(*days), context=context).value
    bare = Plan(request=context.request, destination=pack.destination, pack="lisbon")
    return with_itinerary(bare, verified, pack)


def rows(plan):
    """The days of a plan, in the form that `plan_of` takes."""
    days = plan.itinerary.days
    return [[f"{r.start} {r.kind} {r.place} {r.minutes}" for r in day.rows] for day in days]


def written(days):
    """The reply that writes these days, given by index."""
    return {
        "days": [
            {"index": i, "item": day(*rows).model_dump(exclude_unset=True)}
            for i, rows in days.items()
        ]
    }


def editor(asks, *writes, removals=(), quote="", minutes=None):
    """A model that reads the request as `asks`, lists `removals`, and then gives `writes`.

    It puts every missing journey at `minutes`, or else gives no times.
    """
    writes = iter(writes)

    def reply(request):
        fields = request.schema["properties"]
        if "asks" in fields:
            return {"asks": asks}
        if "removals" in fields:
            return {"changes": ["Do it"], "removals": [{"at": a, "quote": quote} for a in removals]}
        if "minutes" in fields:
            return {"minutes": [minutes] * fields["minutes"]["minItems"] if minutes else []}
        write = next(writes)
        return write(request) if callable(write) else write

    return ScriptedModel(reply, chunk_size=100)
