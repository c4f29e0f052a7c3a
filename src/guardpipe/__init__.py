"""Settle, check and repair a language model's output before people read it."""

from guardpipe.changes import diff
from guardpipe.errors import ModelError, Refused, UsageError
from guardpipe.formats import ByCode
from guardpipe.limits import Limits
from guardpipe.pipeline.pipeline import Pipeline
from guardpipe.results import Firing, Problem, Result, Usage
from guardpipe.rules import Check, Repair, Settled, Step, each, repair

__all__ = [
    "ByCode",
    "Check",
    "Firing",
    "Limits",
    "ModelError",
    "Pipeline",
    "Problem",
    "Refused",
    "Repair",
    "Result",
    "Settled",
    "Step",
    "Usage",
    "UsageError",
    "diff",
    "each",
    "repair",
]
