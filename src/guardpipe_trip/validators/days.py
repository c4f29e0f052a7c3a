"""Day count: as many days as the traveller asked for."""

from __future__ import annotations

from guardpipe_trip.brief import Brief
from guardpipe_trip.schema import Itinerary


def day_count(itinerary: Itinerary, brief: Brief) -> str | None:
    """Refuse any other number of days, stating the right one."""
    if len(itinerary.days) == brief.days:
        return None
    return f"The number of days is {len(itinerary.days)}; write exactly {brief.days}."
