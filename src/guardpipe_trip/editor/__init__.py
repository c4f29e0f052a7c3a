"""Change a saved trip on request, losing nothing that was not asked for."""

from guardpipe_trip.editor.editing import STEPS, Edited, edit_trip

__all__ = ["STEPS", "Edited", "edit_trip"]
