"""Split Markdown prose into sentences, and take some of them out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

# A line that goes on in lower case was only wrapped.
_LINE = re.compile(r"[^\n]*(?:(?<=[\w,])\r?\n[ \t]*[a-z][^\n]*)*\n?")
_MARKER = re.compile(r"[ \t]*(?:(?:[-*+•>]|#{1,6}|\d{1,3}[.)])[ \t]+)*")
_STOP = re.compile(r"""(?<![.!?…])[.!?…]++["'”’)\]*_]*+\s++(?=\S)|[。！？][」』）]*+\s*+""")
# Most texts of a value are a name or a label: one sentence, with no marker before it.
_ONE_SENTENCE = re.compile(r"\w[^\n.!?…。！？)]*+[.!?]?(?<=\S)")
_NEVER_LAST = re.compile(
    r"(?i)\b(?:approx|ca|cf|dr|e\.g|esp|excl|ft|i\.e|incl|mlle|mme|mrs?|ms|mt|prof|sra?|st[aeo]?|vs)$"
)
_SELDOM_LAST = re.compile(r"(?:\b[A-Z]|\b(?:Av|Ave|Bros|Co|Jr|Nos?|Rd))$")
_OFTEN_LAST = re.compile(
    r"(?i)\b(?:[ap]\.m|etc|hrs?|km|max|mins?|jan|feb|mar|apr|aug|sept?|oct|nov|dec)$"
)
# "The U.S. Embassy" is one name, but these words start a new sentence.
_OPENER = re.compile(
    "A|After|All|An|As|At|Book|Bring|But|Do|Don|Expect|For|From|However|I|If|In|It|Most|No|On|Once|"
    "Pack|See|Start|Take|That|The|Then|There|These|They|This|Try|Visit|We|When|You|Your"
)
_WORD = re.compile(r"\w{1,20}")


def split_sentences(text: str) -> list[str]:
    """Return the sentences in order, without list markers."""
    if _ONE_SENTENCE.fullmatch(text):
        return [text]
    return [sentence for _, line, _ in _lines(text) for sentence in line]


def drop_sentences(text: str, judge: Callable[[list[str]], Iterable[bool]]) -> str:
    """Remove the sentences for which `judge` gives true, and any line left empty by that."""
    # A removal can join two neighbours, so the result is judged too.
    while any(verdicts := list(judge(split_sentences(text)))):
        unwanted = iter(verdicts)
        written: list[str] = []
        after_removal = False
        for marker, line, ending in _lines(text):
            kept = [sentence for sentence in line if not next(unwanted)]
            if kept:
                written.append(marker + "".join(kept).rstrip() + ending)
            elif not line and not (after_removal and (not written or written[-1].isspace())):
                written.append(marker + ending)
            after_removal = bool(line) and not kept
        text = "".join(written).rstrip() + text[len(text.rstrip()) :] if written else ""
    return text


def _lines(text: str) -> Iterator[tuple[str, list[str], str]]:
    for line in filter(None, _LINE.findall(text)):
        body = line.rstrip()
        start = marker.end() if (marker := _MARKER.match(body)) else 0
        yield body[:start], list(_split(body[start:])), line[len(body) :]


def _split(line: str) -> Iterator[str]:
    start = 0
    for stop in _STOP.finditer(line):
        if _ends_sentence(line, stop):
            yield line[start : stop.end()]
            start = stop.end()
    if line[start:]:
        yield line[start:]


def _ends_sentence(line: str, stop: re.Match[str]) -> bool:
    before = line[max(0, stop.start() - 8) : stop.start()]
    following = word[0] if (word := _WORD.match(line, stop.end())) else ""
    if stop[0].rstrip() != ".":
        return stop[0][0] in "。！？" or not following.islower()
    if _NEVER_LAST.search(before):
        return False
    if _SELDOM_LAST.search(before):
        return bool(_OPENER.fullmatch(following))
    return following[:1].isupper() or not _OFTEN_LAST.search(before)
