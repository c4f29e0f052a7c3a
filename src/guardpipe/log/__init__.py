"""Logs for `Pipeline(..., log=...)`: a SQLite file, or OpenTelemetry."""

from guardpipe.log.otel import OpenTelemetryLog
from guardpipe.log.sqlite import SQLiteLog

__all__ = ["OpenTelemetryLog", "SQLiteLog"]
