"""Score the prose rules on labelled cases, and count their false alarms on a Wikivoyage page.

Usage: python evals/prose.py [--cases FILE ...] [--wikivoyage FILE]

The last line is JSON. The cases in evals/cases are model-written and model-labelled.
"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path
from typing import Any

from guardpipe.builtin import split_sentences
from guardpipe_trip.names import Names
from guardpipe_trip.prose import strip_unknown_venues, strip_visa_claims, unknown_venues

CASES = sorted(Path(__file__).with_name("cases").glob("prose*.jsonl"))


def mistake(case: dict[str, Any]) -> str | None:
    """Say how the rules get the case wrong, if they do. A leading "The" is no part of a name."""
    if case["kind"] == "venue":
        found = unknown_venues(case["text"], case["known"])
        invented = [re.sub("^[Tt]he ", "", name) for name in case["invented"]]
        return None if found == invented else f"found {found}, not {invented}"
    text = strip_visa_claims(case["text"])
    if left := [claim for claim in case["gone"] if claim in text]:
        return f"claim left: {left}"
    lost = [sentence for sentence in case["kept"] if sentence not in text]
    return f"lost: {lost}" if lost else None


def score(path: Path) -> dict[str, int]:
    cases = [json.loads(line) for line in path.read_bytes().splitlines()]
    wrong = {case["id"]: how for case in cases if (how := mistake(case))}
    for name, how in wrong.items():
        print(f"{name}: {how}")
    left = sum(how.startswith("claim left") for how in wrong.values())
    return {"cases": len(cases), "right": len(cases) - len(wrong), "claims_left": left}


def false_alarms(path: Path) -> dict[str, int]:
    """Count the sentences removed when the page's listings, links and bold names are known."""
    page = path.read_text(encoding="utf-8")
    marked = re.findall(r"\| *(?:name|alt)=([^|{}\n]+)|'''(.+?)'''|\[\[([^]]+)\]\]", page)
    known = Names(_plain("".join(groups).split("|")[-1]).strip() for groups in marked)
    prose = re.findall(r"(?m)(?:^\| *content=|^(?=[A-Z']))(.+?)(?:\}\})? *$", page)
    all_sentences = split_sentences("\n".join(map(_plain, prose)))
    visa = [s for s in all_sentences if not strip_visa_claims(s)]
    venue = [s for s in all_sentences if not strip_unknown_venues(s, known)]
    for sentence in (*visa, *venue):
        print(unknown_venues(sentence, known) or "visa", sentence)
    return {"sentences": len(all_sentences), "visa": len(visa), "venue": len(venue)}


def _plain(markup: str) -> str:
    text = re.sub(r"\[\[(?:[^]|]*\|)*([^]]*)\]\]|\[http\S+ ?([^]]*)\]", r"\1\2", markup)
    return re.sub(r"'{2,}|\{\{.*?\}\}", "", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, nargs="+", default=CASES)
    parser.add_argument("--wikivoyage", type=Path)
    args = parser.parse_args()
    figures = {path.stem: score(path) for path in args.cases}
    if args.wikivoyage:
        figures["wikivoyage"] = false_alarms(args.wikivoyage)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
