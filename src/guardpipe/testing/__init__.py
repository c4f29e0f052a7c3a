"""Test a pipeline and its rules with no key and no network."""

from guardpipe.testing.assertions import assert_every_rule_fired, assert_rule_laws
from guardpipe.testing.recording import record, replay
from guardpipe.testing.scripted import Reply, ScriptedModel

__all__ = [
    "Reply",
    "ScriptedModel",
    "assert_every_rule_fired",
    "assert_rule_laws",
    "record",
    "replay",
]
