"""The ten validators. Each is a function of a section and the `Brief`, and changes neither.

Only `entity_grounding` and `day_count` ever send a section back to the model.
"""

from guardpipe_trip.validators.best_time import best_time_score
from guardpipe_trip.validators.budget import budget_math
from guardpipe_trip.validators.currency import currency_integrity
from guardpipe_trip.validators.days import day_count
from guardpipe_trip.validators.dedupe import cross_section_dedupe
from guardpipe_trip.validators.estimates import estimate_labelling
from guardpipe_trip.validators.grounding import entity_grounding
from guardpipe_trip.validators.links import link_integrity
from guardpipe_trip.validators.phrases import seeded_phrases
from guardpipe_trip.validators.visa import visa_integrity

__all__ = [
    "best_time_score",
    "budget_math",
    "cross_section_dedupe",
    "currency_integrity",
    "day_count",
    "entity_grounding",
    "estimate_labelling",
    "link_integrity",
    "seeded_phrases",
    "visa_integrity",
]
