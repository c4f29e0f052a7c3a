"""The four sections that code works out alone. They are verified like any other."""

from __future__ import annotations

from guardpipe import Pipeline
from guardpipe_trip import validators
from guardpipe_trip.brief import Brief
from guardpipe_trip.schema import BestTime, Flights, Phrases, Price, Visa


def flights_of(brief: Brief) -> Flights:
    """Return the section as its steps would leave it."""
    route, airport, origin = brief.route, brief.airport, brief.request.origin
    flights = Flights(origin=origin, airport=airport.name if airport else None)
    if route:
        flights.origin = route.origin
        flights.minutes_out, flights.minutes_back = route.minutes_out, route.minutes_back
        flights.fare = Price.of(route.fare)
        flights.source = brief.pack.sources[route.source]
    else:
        cause = f"There is no verified route from {origin}" if origin else "No origin was named"
        flights.note = f"{cause}, so the itinerary has no flights."
    labelled = validators.estimate_labelling(validators.currency_integrity(flights, brief))
    return validators.link_integrity(labelled, brief)


BEST_TIME = Pipeline(BestTime, name="best_time", steps=[validators.best_time_score])
VISA: Pipeline[Visa, Brief] = Pipeline(Visa, name="visa", steps=[validators.visa_integrity])
PHRASES = Pipeline(Phrases, name="phrases", steps=[validators.seeded_phrases])
FLIGHTS = Pipeline(
    Flights,
    name="flights",
    steps=[validators.currency_integrity, validators.estimate_labelling, validators.link_integrity],
)
