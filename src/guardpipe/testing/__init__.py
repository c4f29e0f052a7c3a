"""Test a pipeline and its rules with no key and no network."""

from guardpipe.testing.scripted import Reply, ScriptedModel

__all__ = ["Reply", "ScriptedModel"]
