"""The one error that a traveller can put right."""


class TripError(Exception):
    """A request, a pack or a file cannot be used. The message names the cause and the way out."""
