import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guardpipe import UsageError
from guardpipe.builtin import allowed_links, banned_terms, redact, strip_links, strip_sentences

HOSTS = ["example.com"]
# Joined here, so that the file holds nothing that a secret scanner would flag.
TAIL = "a1B2c3D4e5" * 4


@pytest.mark.parametrize(
    ("kind", "secret"),
    [
        *(
            ("email", s)
            for s in ["a.b+c@mail.example.co.uk", "o'brien@x.ie", "a\\_b@x.ie", "josé@bücher.de"]
        ),
        *(
            ("card", gap.join(["4111", "1111", "1111", "1111"]))
            for gap in ["", " ", "-", ".", "/", "  ", " - ", "\u00a0", "\u2011", "\u202f", "\n"]
        ),
        ("card", "3782 822463 10005"),
        ("card", "2223003122003222"),
        ("card", "４１１１ １１１１ １１１１ １１１１"),
        ("iban", "DE89370400440532013000"),
        ("iban", "DE 89 3704 0044 0532 0130 00"),
        ("iban", "gb82-west-1234-5698-7654-32"),
        ("iban", "NO9386011117947"),
        ("iban", "BE68 5390 0754 7034"),
        ("iban", "FR14\u00a02004\u00a01010\u00a00505\u00a00001\u00a03M02\u00a0606"),
        *(("key", start + TAIL) for start in ["sk-proj-", "sk_live_", "ghp_", "xoxb-", "AIza"]),
        ("key", "AKIA" + TAIL[:16].upper()),
        ("key", f"eyJ{TAIL}.{TAIL}.{TAIL}"),
        ("key", f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{TAIL}\n-----END RSA PRIVATE KEY-----"),
    ],
)
def test_a_secret_is_replaced_and_its_sentence_kept(kind, secret):
    for text in ["{}", "Use {}.", "({}) 12/28", "No 7 {} 123 now", "連絡は{}まで", "'{}'"]:
        assert redact()(text.format(secret)) == text.format(f"[{kind}]")


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111 1111 1111 1112 shipped",
        "DE89 3704 0044 0532 0130 01",
        "In 2019 2020 2021 2022 and at 1700000000004",
        "p = 0.4111111111111111",
        "Install react@18.2.0, follow @someone, 3 @ 4.50",
        "A task-management-and-planning-tool, sk-learn-compatible-estimators",
    ],
)
def test_what_only_resembles_a_secret_is_kept(text):
    assert redact()(text) == text


def test_secrets_side_by_side_are_all_replaced():
    cards = "4111 1111 1111 1111 5555 5555 5555 4444"
    assert not re.search(r"\d|@", redact()(f"{cards} a@b.com+c@d.com"))


def test_a_labelled_key_loses_only_its_value():
    assert redact()(f"Bearer {TAIL}, api_key='{TAIL}'") == "Bearer [key], api_key='[key]'"


def test_redacted_keys_of_a_dict_keep_all_their_values():
    assert redact()({"a@b.com": 1, "c@d.com": 2}) == {"[email]": 1, "[email] (2)": 2}


def test_only_the_chosen_kinds_are_redacted():
    assert redact(kinds=["card"])("a@b.com 4111111111111111") == "a@b.com [card]"
    with pytest.raises(UsageError, match="phone"):
        redact(kinds=["phone"])


@pytest.mark.parametrize(
    "text",
    [
        "See https://example.com.",
        "https://example.com—the home page\n[Note]: first: read it",
        "HTTPS://Docs.EXAMPLE.com:8443/a/b.co?x=1#y, or (www.example.com)",
        "[https://example.com](https://example.com), **https://example.com**",
        '<a href="https://example.com">us</a> <img src="/logo.png"> [top](#top)',
        "https://example.com/@me and https://example.com's page",
        "Open report.pdf or main.py, e.g. with Node.js/Deno 3.14; write to jo.li@other.org",
        "The data: 5 km/h // a comment.\n[1]: Smith, 2020",
        "See [the docs](https://example.com). Then go on.",
    ],
)
def test_allowed_links_and_plain_prose_pass(text):
    assert allowed_links(HOSTS)(text) == []
    assert strip_links(HOSTS)(text) == text


@pytest.mark.parametrize(
    "link",
    [
        "https://other.test/a",
        "HTTPS://OTHER.TEST",
        "https://example.com@other.test",
        "https://example.com:80@other.test",
        "https://example.com)@other.test",
        "https://example.com.other.test",
        "https://example.com。other.test",
        "https://example.com%2eother.test",
        "https://notexample.com",
        "https://other.test/example.com",
        "https://other.test#@example.com",
        "https://other.test\\@example.com",
        "https://other.test\\.example.com",
        "https:\\\\other.test",
        "https:other.test",
        "https:///other",
        "//other.invalid/a",
        "/\\other.invalid",
        "other.test",
        "other.de",
        "www.other.invalid",
        "other.invalid/a",
        "example.com@other.test/a",
        "192.0.2.1/a",
        "https://[2001:db8::1]/",
        "javascript://example.com/%0aother()",
        "data:text/html,other",
        "https://example.com/go?to=https://other.test",
        "[a](https://example.com),[b](https://other.test)",
        "![a](https&#58;&#47;&#47;other)",
        "[a](https\\:\\/\\/other)",
        '<a href="https://example.com @other">a</a>',
        '<a href="ht\ntps:other">a</a>',
        "<img src=//other>",
    ],
)
def test_a_link_elsewhere_is_refused_or_stripped(link):
    for text in (link, f"Read {link} today."):
        assert allowed_links(HOSTS)(text)
        stripped = strip_links(HOSTS)(text)
        assert "other" not in stripped.lower()
        assert allowed_links(HOSTS)(stripped) == []


def test_a_bracket_does_not_hide_userinfo():
    assert allowed_links(HOSTS)("Read https://example.com]x@other.test today.")


def test_a_stripped_markdown_link_keeps_its_label():
    assert strip_links(HOSTS)("[a](https://other.test/x), other.test.") == "[a](#), (link removed)."


def test_a_host_written_as_a_url_is_a_usage_error():
    with pytest.raises(UsageError, match="not a host"):
        allowed_links(["https://example.com"])("text")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Go early. It costs approx. $4.50 each! Bring water.", "Go early. Bring water."),
        ('He said "It COSTS less." Go.', "Go."),
        ("Go. It costs more", "Go."),
        ("- Go\r\n- It costs more\r\n1. It costs. Stay.\r\n", "- Go\r\n1. Stay.\r\n"),
        ("One.\n\nIt costs more.\n\nTwo.", "One.\n\nTwo."),
        ("行こう。costs です。帰ろう。", "行こう。帰ろう。"),
        ("It costs more.", ""),
        ("At 9 p.m. on Friday it\ncosts J. K. Lee more. Go.", "Go."),
        ("  Nothing   to strip.\n\n\n", "  Nothing   to strip.\n\n\n"),
    ],
)
def test_only_the_matching_sentences_are_stripped(text, kept):
    assert strip_sentences("costs")(text) == kept


@pytest.mark.parametrize(
    ("text", "banned"),
    [
        ("It is RISK\u00a0FREE.", True),
        ("Risk-**free**", True),
        ("Ａｃｍｅ's offer", True),
        ("Ac\u200bme", True),
        ("We use C++.", True),
        ("これは禁止です", True),
        ("Acmeville has no risk. Free C tools.", False),
    ],
)
def test_banned_terms_are_found_as_whole_words(text, banned):
    assert bool(banned_terms(["risk free", "Acme", "c++", "禁止", ""])(text)) == banned


PIECES = [
    *["a@b.com", "4111 1111 1111 1111", "DE89370400440532013000", f"sk-{TAIL}", "https://", "]("],
    *["other.test", "example.com", "costs", "Dr.", "1. ", "- ", "x", "4", *" \n.@/)!'"],
]


@pytest.mark.parametrize("step", [redact(), strip_links(HOSTS), strip_sentences("costs")])
@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_cleaning_twice_changes_nothing_more(step, text):
    assert step(step(text)) == step(text)
