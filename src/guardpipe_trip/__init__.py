"""A trip planner: the reference plugin for guardpipe. Start at `guardpipe_trip.planner`."""
