"""Settle, check and repair a language model's output before people read it."""

from typing import TYPE_CHECKING

from guardpipe import lazy
from guardpipe.errors import ModelError, Refused, UsageError
from guardpipe.limits import Limits
from guardpipe.results import EditResult, Firing, Log, Problem, Result, RunRecord, Usage
from guardpipe.rules import Check, Repair, Settled, Step, each, repair

__all__ = [
    "ByCode",
    "Check",
    "EditResult",
    "Firing",
    "Limits",
    "Log",
    "ModelError",
    "Pipeline",
    "Problem",
    "Refused",
    "Repair",
    "Result",
    "RunRecord",
    "Section",
    "SectionEvent",
    "SectionResult",
    "Sections",
    "SectionsResult",
    "Settled",
    "Step",
    "Usage",
    "UsageError",
    "across",
    "diff",
    "each",
    "repair",
]

if TYPE_CHECKING:
    from guardpipe.changes import diff
    from guardpipe.formats import ByCode
    from guardpipe.pipeline.pipeline import Pipeline
    from guardpipe.pipeline.sections.sections import (
        Section,
        SectionEvent,
        SectionResult,
        Sections,
        SectionsResult,
        across,
    )
else:
    # These load pydantic, which a command such as `guardpipe report` has no use for.
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "changes": ["diff"],
            "formats": ["ByCode"],
            "pipeline.pipeline": ["Pipeline"],
            "pipeline.sections.sections": [
                "Section",
                "SectionEvent",
                "SectionResult",
                "Sections",
                "SectionsResult",
                "across",
            ],
        },
    )
