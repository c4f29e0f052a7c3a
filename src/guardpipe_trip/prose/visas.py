"""Recognise sentences about who may enter a country, with what papers, and for how long.

A sentence on that topic is taken for a claim, whatever it says, unless it is of a harmless kind.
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
_DEMONYM = "(?:{}|european|westerner)".format("|".join(sorted(DEMONYMS)).replace(" ", "_"))
_NEAR = r"(?:_\w+){0,6}_"
_OTHER_CARD = "(?:master_?card|amex|american_express|jcb|maestro|unionpay|contactless)"

# The card's name has a capital.
_CARD = _any(rf"""
    visa_(?:cards?|cardholders?|credit|debit|gift|prepaid|electron|infinite|signature|platinum|logo)
    visa_(?:and_|or_)?{_OTHER_CARD} {_OTHER_CARD}_(?:and_|or_)?visa prepaid_visa
    (?:accept\w*|takes?|taking|(?:tap|swipe)(?:_your)?)_visa(?!_(?:appl|fee|free|on_arr|off))
    (?:pay\w*|paid)(?:_\w+){{0,5}}_(?:with|by)(?:_a|_your)?_visa cards_(?:such_as|like)_visa
    (?<!\be_)visa(?=_(?:is|are|was){_NEAR}(?:accepted|taken|declined|used_card)|_works)(?!{_NEAR}border)
""")
_SCHEME = re.compile(r"\b(?:ESTA|eTA|V[Oo]A|EES|FMM|[MT]DAC)s?\b")
_CLAIM = _any(rf"""
    e?visas? visafree etias k_?eta nz_?eta evisitor evoa 90_180 overstay\w*(?!_\w+_welcome) schengen
    (?:travel|entry|electronic|online)_(?:authori\w+|ban) consul(?:ar|ates?) deport\w* reciprocity
    (?:residence|residency|tourist|stay|work)_permits? freedom_of_movement right_of_abode
    passport_holders? valid_passport passports?{_NEAR}(?:valid\w*|blank|expir\w+|months|all_you)
    (?:entry|exit|arrival|landing)_(?:cards?|forms?|stamps?|declarations?|clearance)
    stamp(?:ed|s_you)_in(?:to)? (?:onward|return)_ticket{_NEAR}entry onward_(?:ticket|travel)
    (?:refused?|denied|deny)_(?:\w+_)?(?:entry|boarding) invitation_letter letter_of_invitation
    (?:enter\w*|entry_(?:in)?to|(?:get|you|allowed)_into|admitted_to)_(?!the_vatican){_COUNTRY}
    {_COUNTRY}_(?:\w+_)?(?:admits|allows|lets|grants|requires|issues|waives)
    (?:enter|travel|move)_freely entry_(?:is_)?granted (?:be|you)_let_in(?:to)? eta{_NEAR}approv\w+
    (?:customs|airlines?){_NEAR}(?:return_ticket|proof) rules_for_(?:tourists|visitors)
    (?:border|immigration|passport)_(?:officers?|officials?|guards?|rules?|polic\w+|control_will)
""")

# Papers are harmless in a sentence on everyday matters, and a border in one on the journey.
_EVERYDAY = _any(r"""
    parks? trails? trek\w* hik\w+ camp\w* climb\w* summit conservation safari gorillas? wildlife
    museums? galler\w+ temples? monaster\w+ palaces? castles? forts? cathedrals? ruins admission
    parking driv(?:ing|ers?) fishing diving casinos? clubs? drones? photography sell_out on_sale
    discounts? (?:half|reduced)_price students? seniors? under_[12]\d(?!_[dh]) enter_free
    safe cop(?:y|ies) photocop\w+ tax_free vat refunds? sim insurance pickpockets? money_belt pack
    check_?in reception rent\w* hir\w+ prescriptions? hostels? hotels? apartments? rooms?
    (?<!return_)tickets?(?!_out) embassy_(?:district|quarter|row) pass(?:es)?
""")
_PAPERS = _any(rf"""
    permits? permission authori[sz]\w+ (?:pre)?approval proof_of passports?(?!_control) embass\w+
    entry_(?:requirements?|rules?|restrictions?|polic\w+|exit) entry{_NEAR}airport tourist_cards?
    (?:identity|id)_cards? documents? documentation paperwork papers formalities red_tape
    unrestricted officials citizen\w* nationals nationalit\w+ foreigners exempt\w* waive\w*
    (?:eu|foreign|{_DEMONYM})_national(?=_(?:you|can|may|is|needs|must))
""")
_CROSSING = _any("immigration passport_control borders? etas?")
_JOURNEY = _any(r"""
    queues? lines? min(?:ute)?s an_hour noon [ap]_?m \d\d?_\d\d baggage luggage museum views? river
    (?:forms?|along|near|straddles?|follows?|marks?|from|on)_the_(?:\w+_)?border text app traffic
    borders?_(?:the|a|on|towns?|region) (?:our|my)_eta your_eta_at driver host
""")
_WAIVER = _any(rf"""
    (?:only|just)_(?:an?|your)_(?:id|passport) for_{_DEMONYM}s
    (?:no|without)_(?:\w+_)?(?:documents?|paperwork|formalities)
""")

# With none of those words, a claim still says for how long, or what is asked of a nation.
_NATION = _any(rf"""
    {_DEMONYM}s as_an?_{_DEMONYM} (?:youre|are)_{_DEMONYM} citizens? nationals passports?
    (?:{_DEMONYM}|foreign|eu|us|uk|u_[sk]|western)_(?:visitors|tourists|travell?ers)
""")
_VISITOR = _any(r"""
    tourists? tourism visitors? travell?ers? passengers holidaymakers nomads arrivals border
    immigration permits? visit(?:s|ing)?
""")
_LEAVE = _any(r"""
    stays? staying remain\w* enter\w* entry admit\w* allow(?:s|ed|ance) permitted entitled grant\w*
    welcome_(?:for|to) (?:on|upon)_(?:arrival|landing) you_land extend\w* extension stamps? limit\w*
    get(?:ting)?_in need_no\w*
""")
_HOW_LONG = _any(rf"""
    (?:14|15|21|28|[3469][05]|1[28]0|36[05]|fourteen|fifteen|thirty|sixty|ninety)_days?(?!_ahead)
    (?:\d+|a|one|two|three|four|six|twelve|full)_(?:month|year)s?(?!_(?:ahead|ago|old|before|in_ad))
    (?:72|96|144|240)_hours? indefinitely (?:month|year)_long short_(?:stays|visits)
    (?:up_to|than|maximum_of|beyond|exceed)_\w+_(?:days|weeks) weeks?{_NEAR}(?:appl|regist)\w+
""")
_DUTY = _any(r"appl(?:y|ying|ication) regist\w+ freely free_to eligible qualify forms? barred")
_HABIT = _any(r"(?<!how_)many_\w+_(?:spend|stay) on_average on_about on_a_budget million")

_PROCEDURE = _any(r"appl(?:y|ying|ications?) approv\w+ process\w* exten[ds]\w* renew\w* rules")
_REFERS_BACK = _any(r"^(?:it|its|this|that|these|they|one|both|yours|the_(?:fee|cost)) (?:it|one)$")
_TERMS = _any(r"""
    costs? fees? lasts covers includes online valid issued free days requir\w+ needed without
""")


def strip_visa_claims(text: str) -> str:
    """Remove each sentence about visas or entry rules, and leave the others as they are.

    A sentence that goes on about a removed one ("It costs $30.") is removed with it.
    """
    return drop_sentences(text, _claims)


def _claims(sentences: list[str]) -> Iterator[bool]:
    claim = was_heading = False
    for sentence in sentences:
        words = fold(sentence) if "visa" in sentence else _CARD.sub("card", fold(sentence))
        claim = bool(
            _SCHEME.search(sentence)
            or _CLAIM.search(words)
            or (_is_on_topic(words) and not (words.count(" ") < 4 and "?" in sentence))
            or (claim and _goes_on(words, was_heading))
        )
        was_heading = words.count(" ") < 4 and not re.search(r"[.!]|[:|][ *]*\w", sentence)
        yield claim


def _is_on_topic(words: str) -> bool:
    nation, leave = _NATION.search(words), _LEAVE.search(words)
    how_long = _HOW_LONG.search(words) and not _HABIT.search(words)
    waives = _WAIVER.search(words)
    crosses = _CROSSING.search(words) and (waives or not _JOURNEY.search(words))
    if crosses or (nation and how_long):
        return True
    if _EVERYDAY.search(words) and not waives:
        return False
    stays = how_long and (leave or _VISITOR.search(words))
    return bool(_PAPERS.search(words) or stays or (nation and (leave or _DUTY.search(words))))


def _goes_on(words: str, after_heading: bool) -> bool:
    if _PROCEDURE.search(words) or (after_heading and re.match(r"(?:no|not|none|yes)\b", words)):
        return True
    return bool((after_heading or _REFERS_BACK.search(words)) and _TERMS.search(words))
