"""Recognise sentences about who may enter a country, with what papers, and for how long.

A sentence is a claim if it names a visa or another entry scheme, or if enough weaker signs meet in
it: "Canadians" or "90 days" says little, and "Canadians may stay 90 days" is a claim.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from guardpipe.builtin import drop_sentences
from guardpipe_trip.names import fold
from guardpipe_trip.prose.words import COUNTRIES, DEMONYMS


def _any(alternatives: str) -> re.Pattern[str]:
    """Match whole words of folded text. White space separates the patterns, and `_` is a space."""
    return re.compile(rf"\b(?:{'|'.join(alternatives.split()).replace('_', ' ')})\b")


_COUNTRY = "(?:the_)?(?:{}|country|us|u_[sk])".format("|".join(sorted(COUNTRIES)).replace(" ", "_"))
_DEMONYM = "(?:{})".format("|".join(sorted(DEMONYMS)).replace(" ", "_"))
_NEAR = r"(?:_\w+){0,6}?_"
_AT_MOST = r"(?:up_to|under|(?:less|more|longer)_than|maximum(?:_stay)?(?:_of|_is)?|exceed\w*)"
_OTHER_CARD = "(?:master_?card|amex|american_express|jcb|maestro|unionpay|contactless)"
_SPAN = r"(?:\d+|an?|\w+teen|\w+ty|one|two|three|four|six|ten|full)_(?:day|week|month|year)s?"

_VISA = _any("e?visas? visafree")
_CARD_BRAND = _any(rf"""
    visa_(?:cards?|cardholders?|credit|debit|gift|prepaid|electron|infinite|signature|platinum|logo)
    visa_(?:and_|or_)?{_OTHER_CARD} {_OTHER_CARD}_(?:and_|or_)?visa
""")
_PAYING = _any(rf"""
    accept\w* pa(?:y|ys|ying|id|yments?) tak\w+_visa taken tap swipe charge\w* cards? atms? cash
    declined visa_works {_OTHER_CARD}
""")
_VISA_AS_PAPER = _any(r"""
    visas evisa
    (?:e|tourist|entry|transit|business|schengen|no|without(?:_a)?|for_(?:a|the|your))_visa
    (?:needs?|requires?|get|obtain|buy)_(?:a|the|your)_visa passports? embassy \d+_days
    visa_(?:on|upon|at_the_(?:border|airport)|fees?|free|costs?|exempt\w*|waiver|appl\w+|require\w+)
    visa_(?:is_)?(?:not_)?(?:required|needed|issued|valid)
""")

_SCHEME = re.compile(r"\b(?:ESTA|eTA|V[Oo]A|EES|FMM|[MT]DAC)s?\b")
_ETA = re.compile(r"\bETAs?\b")
_ETA_AS_PAPER = _any(rf"""
    appl(?:y|ying|ied|ications?) approv\w+ authori[sz]\w+ mandatory compulsory obtain\w* hold valid
    requir\w+ needed (?:needs?|have|get|request|without)_(?:an|a_\w+|the)_eta costs? fees? lasts
    online enter\w* entry exempt\w* scheme citizens? nationals passports? {_COUNTRY}s?_eta
""")
_ENTRY_RULE = _any(rf"""
    etias k_?eta nz_?eta evisitor evoa 90_180 180_day_(?:period|window|rule)
    travel_(?:authori[sz]ations?|authority|ban) freedom_of_movement right_of_abode
    (?:landing|residence|residency|tourist|stay|work)_permits? (?:arrival|landing)_cards?
    (?:entry|exit)_(?:stamps?|clearance|ban) stamped_in(?:to)? entry_exit_system
    (?:immigration|border)_(?:rules?|requirements?|laws?|polic\w+) ^entry_requirements$
    overstay\w*(?!_\w+_welcome) letter_of_invitation invitation_letter
    passports?{_NEAR}(?:valid(?:ity)?|blank_pages?|expir\w+) valid_passport passport_valid\w*
    appl\w+{_NEAR}(?:embassy|consulate) proof_of_(?:onward|return|sufficient|funds)
    {_SPAN}_(?:exemption|waiver|stamp) ^(?:entry|immigration|stay_limit)_(?:up_to_)?\d\d+_days
    schengen{_NEAR}(?:days?|allowance|limit|rules?) schengen_(?:days|allowance|limit|rules?|clock)
""")

_ENOUGH = 5
_SIGNS = [
    # Who.
    (2, _any(rf"""
        citizens? citizenship nationals nationalit\w+ foreigners {_DEMONYM}s europeans westerners
        passport_holders? holders_of {_DEMONYM}_passports? (?:us|uk|eu|u_[sk])_passports?
        (?:{_DEMONYM}|foreign|eu|us|uk|u_[sk]|transit)_(?:visitors|tourists|travell?ers|passengers)
        (?:visitors|tourists|travell?ers|those|anyone)_from as_an?_{_DEMONYM}
    """)),
    (1, _any("tourists? tourism visitors? travell?ers?")),
    # Where.
    (2, _any(rf"""
        borders? immigration embassy consulate consular government passport_control schengen
        (?:on|upon)_arrival (?:when|once|as)_you_land before_(?:you_)?(?:fly|flying)
        (?:enter|enters|entering|entry_(?:in)?to|entry_for|into|leave|(?:arriv|land)\w*_in)_{_COUNTRY}
        {_COUNTRY}s?_(?:\w+_)?(?:admits|allows|lets|grants|gives|permits|requires|issues|waives|ask\w*)
        {_COUNTRY}s_(?:\w+_)?(?:policy|rules?|laws?) appl\w+{_NEAR}visit(?:ing)?_{_COUNTRY}
    """)),
    (1, _any(_COUNTRY)),
    (1, _any(r"enter\w* entry admission (?:let|allowed|waved|get)_in(?:to)? lets?_\w+_in")),
    # With what.
    (3, _any(r"""
        permits? permission paperwork papers documents? documentation formalities clearance stamps?
        authori[sz]ation approval (?:id|identity|tourist)_cards? national_id exempt\w*
        waive\w* (?:onward|return)_(?:ticket|travel)
        entry_(?:requirements?|restrictions?|rules?|conditions) passports?
        (?:travel|enter|move)_freely (?:entry|immigration|arrival)_(?:forms?|declaration)
        without_restrictions? (?:no|any|some|online|out|in)_forms
    """)),
    (1, _any(r"""
        need\w* must requir\w+ necessary mandatory without register\w* appl(?:y|ying|ication)
        in_advance eligible (?:want|ask)s?_(?:to_see|for) (?:just|only)_(?:an?|your)
    """)),
    # For how long.
    (2, _any(r"""
        (?:14|15|21|28|[3469][05]|1[28]0|36[05]|fifteen|thirty|sixty|ninety)_days?(?!_ahead)
        (?:\d+|a|one|two|three|four|six|twelve)_months? (?:a|one|full)_year (?:72|96|144|240)_hours
        indefinitely short_(?:stays?|visits?)
    """)),
    (2, _any(rf"""
        {_AT_MOST}_{_SPAN}(?!_(?:ahead|before|in_advance)) up_to_\d+_hours
        (?:limited_to|capped_at|stays?_of|your|gets?|given|gives?_\w+)_(?:a_free_)?{_SPAN}
        {_SPAN}_(?:stay|limit|allowance) as_long_as
    """)),
    (2, _any(r"""
        (?:can|may|cannot|cant|free_to|able_to|lets?_\w+|allows?_\w+)_(?:\w+_){0,5}(?:stay|remain|enter)
        allowed permitted entitled grant\w* admits admitted welcome_(?:for|to_stay) barred banned
        extend_(?:your|their|the)_stay be_extended counts?_(?:too|towards?|against) no_limit
        live_and_work all_(?:that_)?(?:you|they)_need is_(?:enough|sufficient) suffices
    """)),
    # The same words describe a park's permit, a hotel's terms and a rail pass.
    (-3, _any(r"""
        parks? trails? trek\w* hik\w+ camp\w* climb\w* museums? galler\w+ temples? monaster\w+
        palaces? castles? forts? cathedrals? hostels? guesthouses? resorts? apartments? rooms?
        check_in (?:the|your|our)_hotel (?:rail|train|ferry|bus|travel|city|day)_(?:pass|ticket)e?s?
        parking driv\w+ fishing
        diving casinos? clubs? alcohol discounts? (?:half|reduced)_price students? insurance safe
        copy photocopy tax_free vat refunds? sim luggage baggage pack drones? prescriptions?
    """)),
    # What people tend to do, or can afford, is no rule.
    (-2, _any(r"(?<!how_)many_\w+_(?:spend|stay) on_average on_about on_a_budget")),
]  # fmt: skip

_REFERS_BACK = _any("""
    ^(?:it|its|this|that|these|they|one|both|otherwise|yours|the_(?:fee|cost|form)) (?:it|one)$
""")
_PROCEDURE = _any(r"""
    appl(?:y|ying|ications?) approv\w+ process\w* extensions? renew\w* embassy consulate rules
""")
_TERMS = _any(r"""
    costs? fees? allows?_you lets_you lasts covers includes requir\w+ needed necessary obtain\w*
    online valid extend\w* issued free_of_charge on_arrival days without_(?:it|one) passports? none
""")


def strip_visa_claims(text: str) -> str:
    """Remove each sentence that states a visa or entry rule, and leave the others as they are.

    A sentence that goes on about a removed one ("It costs $30.") is removed with it.
    """
    return drop_sentences(text, _claims)


def _claims(sentences: list[str]) -> Iterator[bool]:
    claim = was_heading = False
    for sentence in sentences:
        words = fold(sentence)
        weight = sum(points for points, sign in _SIGNS if sign.search(words))
        goes_on = claim and weight >= 0 and _goes_on(words, weight, was_heading)
        claim = goes_on or weight >= _ENOUGH or _names_a_rule(sentence, words)
        was_heading = words.count(" ") < 4 and not re.search(r"[.!]|[:|][ *]*\w", sentence)
        yield claim


def _names_a_rule(sentence: str, words: str) -> bool:
    if _ENTRY_RULE.search(words) or _SCHEME.search(sentence):
        return True
    if _ETA.search(sentence) and _ETA_AS_PAPER.search(words):
        return True
    rest = _CARD_BRAND.sub("", words)
    may_be_the_card = "visa" not in sentence and _PAYING.search(words)
    return bool(_VISA.search(rest) and (not may_be_the_card or _VISA_AS_PAPER.search(rest)))


def _goes_on(words: str, weight: int, after_heading: bool) -> bool:
    if _PROCEDURE.search(words) or weight >= _ENOUGH - 1:
        return True
    if after_heading and re.match(r"(?:no|not|yes)\b", words):
        return True
    return bool((after_heading or _REFERS_BACK.search(words)) and _TERMS.search(words))
