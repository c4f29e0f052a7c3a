"""The `report` command."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from pathlib import Path

from guardpipe.cli.terminal import show, tell
from guardpipe.errors import UsageError
from guardpipe.log.report import read_report


def report(options: Namespace) -> int:
    if options.fail_on_regression and not options.compare:
        raise UsageError("--fail-on-regression needs --compare A B.")
    if options.json and options.html == "-":
        raise UsageError("With --json, give --html a file to write.")
    data = read_report(options.log, only=options.only, compare=options.compare)
    if options.html:
        from guardpipe.log.report.page import render

        _write_page(render(data), options.html, options.log)
    if options.json:
        show(json.dumps(data, ensure_ascii=False, indent=2))
    elif not options.html:
        from guardpipe.cli.dashboard import draw

        draw(data)
    return 1 if options.fail_on_regression and data["comparison"]["regressed"] else 0


def _write_page(page: str, file: str, log: str) -> None:
    if file == "-":
        show(page)
    elif os.path.exists(file) and os.path.samefile(file, os.path.expanduser(log)):
        raise UsageError(f"The page would overwrite the log {log}. Name another file.")
    else:
        Path(file).write_text(page, encoding="utf-8", errors="replace")
        tell(f"Wrote {file}")
