"""Find what a model's English prose may not state: entry rules and unverified venues."""

from guardpipe_trip.prose.venues import strip_unknown_venues, unknown_venues
from guardpipe_trip.prose.visas import strip_visa_claims

__all__ = ["strip_unknown_venues", "strip_visa_claims", "unknown_venues"]
