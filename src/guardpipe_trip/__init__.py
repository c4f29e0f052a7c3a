"""A trip planner: the reference plugin for guardpipe."""
