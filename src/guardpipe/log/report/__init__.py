"""Reads a SQLite log back: how often each rule stepped in, and what moved between two sets."""

from guardpipe.log.report.reading import read_report

__all__ = ["read_report"]
