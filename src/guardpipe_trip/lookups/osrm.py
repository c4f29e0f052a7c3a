"""Road times from an OSRM server."""

from __future__ import annotations

import math

from attrs import frozen
from pydantic import BaseModel, Field

from guardpipe_trip.facts import Place
from guardpipe_trip.lookups.service import Service, ServiceError

MAX_SNAP_METRES = 500


class _Route(BaseModel):
    duration: float = Field(ge=0, allow_inf_nan=False)


class _Waypoint(BaseModel):
    distance: float = Field(allow_inf_nan=False)


class _Reply(BaseModel):
    routes: list[_Route] = Field(min_length=1)
    waypoints: list[_Waypoint] = Field(min_length=2)


@frozen
class Osrm:
    """An OSRM server. Its own data decides the vehicle: the profile in the address is ignored."""

    service: Service

    def minutes(self, start: Place, end: Place) -> int:
        """Return the time by road, rounded up.

        Raises `ServiceError` if there is no route, or if a place is far from every road. Left to
        itself, OSRM moves such a place any distance and reports success.
        """
        path = f"/route/v1/driving/{start.lon:.6f},{start.lat:.6f};{end.lon:.6f},{end.lat:.6f}"
        params = {"overview": "false", "radiuses": f"{MAX_SNAP_METRES};{MAX_SNAP_METRES}"}
        try:
            reply = self.service.get_as(_Reply, path, params)
        except ServiceError as error:
            if error.code != "NoSegment":
                raise
            message = f"A stop is over {MAX_SNAP_METRES} m from any road on the server's map."
            raise ServiceError(message, error.status) from error
        # A proxy or a look-alike server may ignore `radiuses`.
        moved = max(waypoint.distance for waypoint in reply.waypoints)
        if moved > MAX_SNAP_METRES:
            raise ServiceError(f"A stop was moved {moved / 1000:,.1f} km to reach a road.", 200)
        return math.ceil(reply.routes[0].duration / 60)
