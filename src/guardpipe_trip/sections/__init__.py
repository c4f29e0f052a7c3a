"""The ten sections of a plan, each a pipeline with what to ask or how to build it."""
