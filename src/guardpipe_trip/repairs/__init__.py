"""What makes a verified plan better, and may fail: missing journeys, road times and photos."""

from guardpipe_trip.repairs.repairing import Lookups, Repairs

__all__ = ["Lookups", "Repairs"]
