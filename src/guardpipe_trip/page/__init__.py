"""A plan as one HTML page."""

from guardpipe_trip.page.rendering import render

__all__ = ["render"]
