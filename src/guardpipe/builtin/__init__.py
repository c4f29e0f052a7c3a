"""Ready-made steps and checks.

Each takes a path (`"lines/*/amount"`, or `""` for the whole value), and its facts as a constant
or as a function of the run's context.
"""

from guardpipe.builtin.grounding import numbers_in_source, only_known, quotes_in_source
from guardpipe.builtin.intervals import no_overlap
from guardpipe.builtin.judging import judge
from guardpipe.builtin.links import allowed_links, strip_links
from guardpipe.builtin.lists import item_count, unique
from guardpipe.builtin.redaction import redact
from guardpipe.builtin.rule import Rule
from guardpipe.builtin.sentences import drop_sentences, split_sentences
from guardpipe.builtin.totals import set_total, total_matches
from guardpipe.builtin.wording import banned_terms, check_text, clean_text, strip_sentences

__all__ = [
    "Rule",
    "allowed_links",
    "banned_terms",
    "check_text",
    "clean_text",
    "drop_sentences",
    "item_count",
    "judge",
    "no_overlap",
    "numbers_in_source",
    "only_known",
    "quotes_in_source",
    "redact",
    "set_total",
    "split_sentences",
    "strip_links",
    "strip_sentences",
    "total_matches",
    "unique",
]
