"""Recognise sentences about who may enter a country, with what papers, and for how long."""

from __future__ import annotations

import re
from collections.abc import Iterator

from guardpipe_trip.names import fold
from guardpipe_trip.prose.sentences import without
from guardpipe_trip.prose.words import COUNTRIES


def _any(pattern: str) -> re.Pattern[str]:
    """Compile alternatives that match whole words of folded text. White space separates them."""
    return re.compile(rf"\b(?:{'|'.join(pattern.split()).replace('_', ' ')})\b")


_COUNTRY = "(?:the_)?(?:{}|country|us|u_[sk])".format("|".join(COUNTRIES).replace(" ", "_"))
_NEAR = r"(?:_\w+){0,6}?_"

_VISA = _any(r"e?visas? visafree")
_CARD_BRAND = _any(r"""
    visa_(?:\w+_)?(?:(?:credit|debit|gift|prepaid)_)?(?:cards?|cardholders?)(?<!by_card)
    visa_(?:credit|debit|contactless|electron|infinite|signature|platinum|logo|payments?|paywave)
    visa_(?:(?:and|or)_)?(?:master_?card|amex|american_express|jcb|maestro|unionpay)
    (?:master_?card|amex|american_express|jcb|maestro|unionpay|contactless)_(?:(?:and|or)_)?visa
""")
_PAYING = _any(r"accept\w* pa(?:y|ys|ying|id) takes? taken tap swipe charge\w* cards? atms? cash")
_VISA_AS_PAPER = _any(r"""
    (?:e|tourist|entry|transit|business|schengen|no|without|without_a|for_(?:a|the|your))_visa
    (?:needs?|requires?|get|obtain|buy)_(?:a|the|your)_visa  visas  evisa
    visa_(?:on|upon|at_the_(?:border|airport)|fees?|free|costs?|exempt\w*|waiver|appl\w+|require\w+)
    visa_(?:is_)?(?:not_)?(?:required|needed|issued|valid)
""")

_SCHEME = re.compile(r"\b(?:ESTA|eTA|VOA|VoA|EES|FMM|TDAC|MDAC)s?\b")
_ETA = re.compile(r"\bETAs?\b")
_APPLYING = _any(r"""
    appl(?:y|ying|ied|ications?) approv\w+ authori[sz]\w+ mandatory compulsory obtain\w* hold
    requir\w+ needs?_an needed must_have valid costs? fees? online enter\w* entry exempt\w* scheme
    (?:get|request)_(?:an|your)
""")
_ENTRY_RULE = _any(rf"""
    etias k_?eta nz_?eta evisitor evoa 90_180 180_day_(?:period|window|rule)
    travel_(?:authori[sz]ations?|authority|ban) freedom_of_movement right_of_abode
    (?:landing|residence|residency|visitors?|tourist|stay|work)_permits?
    (?:entry|exit)_(?:stamps?|clearance|ban) stamped_in(?:to)? entry_exit_system
    (?:immigration|border|tourist_entry)_(?:rules?|requirements?|laws?|polic\w+) (?:arrival|landing)_cards?
    overstay\w*(?!_\w+_welcome) (?:letter_of_invitation|invitation_letter)
    passports?{_NEAR}(?:valid(?:ity)?|blank_pages?|expir\w+) valid_passport passport_valid\w*
    (?:onward|return)_(?:travel|ticket|flight){_NEAR}(?:immigration|border|entry|enter)
    proof_of_(?:onward|return|sufficient|funds)
    schengen{_NEAR}(?:days?|allowance|limit|rules?) schengen_(?:days|allowance|limit|rules?|clock)
""")

_NATIONALS = _any(r"""
    citizens? nationals nationalit\w+ passports? foreigners foreign_(?:visitors|tourists)
    \w+(?:[aeiu]ans|landers) americans germans mexicans moroccans africans kenyans brits britons
    kiwis aussies swedes danes finns poles spaniards israelis saudis thais filipinos turks
""")
_BORDER = _any(rf"""
    borders? immigration embassy consulate consular government onward_ticket {_COUNTRY}s_(?:\w+_)?(?:policy|rules?|laws?)
    (?:enter|enters|entering|entry_(?:in)?to|into|visit|visiting|travel_to|for|in)_{_COUNTRY}
    {_COUNTRY}s?_(?:now_)?(?:admits|allows|lets|grants|gives|permits|requires|issues|waives|offers)
""")
_ENTERING = _any(r"""
    enter\w* entry admit\w* admission let_in lets?_\w+_in (?:allowed|waved)_in get_into cross\w*
    on_arrival upon_arrival travel\w*_(?:freely|to) visit\w*
""")
_PAPERS = _any(r"""
    permits? permission paperwork papers documents? documentation formalities clearance stamps?
    authori[sz]ation approval passports? id_cards? identity_cards? national_id tourist_card
    register\w* registration exempt\w* waive\w* restrictions? requirements? freely barred banned
    refused denied onward_ticket apply applying application
""")
_SPAN = _any(r"""
    (?:\d+|an?|one|two|three|four|six|ten|fourteen|fifteen|thirty|sixty|ninety)_(?:days?|weeks?|months?|years?)
    \d{2,3}_hours indefinitely as_long_as
""")
_LONG_SPAN = _any(r"(?:14|15|21|[3469][05]|1[28]0|thirty|sixty|ninety)_days? \w+_months? a_year")
_ALLOWED = _any(rf"""
    (?:can|may|cannot|cant|allowed|permitted|entitled|free|welcome|able|lets?|allows?){_NEAR}(?:stay|remain|visit|enter|spend|travel)
    admit\w* grant\w* let_in allowed_in limited_to capped_at stays?_of maximum_stay
    (?:get|gets|receive|given|allowed|allows|gives|extend){_NEAR}(?:days|months)
""")
# The same words describe a park's permit, a hotel's terms and a rail pass.
_LOCAL = _any(r"""
    parks? trails? trek\w* hik\w+ camp\w* climb\w* museums? galler\w+ temples? palaces? castles?
    cathedrals? hotels? hostels? guesthouses? resorts? apartments? rooms? pass(?:es)? parking
    driv\w+ fishing diving casinos? clubs? discounts? tax_free sim
""")

_REFERS_BACK = _any(r"^(?:it|its|this|that|these|they|one|both|otherwise)")
_PROCEDURE = _any(r"""
    appl(?:y|ying|ications?) approv\w+ process\w* valid\w* extend\w* extensions? renew\w* issued
    passports? embassy consulate
""")
_TERMS = _any(r"""
    costs? fees? takes allows? lets lasts covers requir\w+ needed necessary obtain\w* online
    free_of_charge on_arrival \d+_days none
""")


def strip_visa_claims(text: str) -> str:
    """Remove each sentence that states a visa or entry rule, and leave the others as they are.

    A sentence that goes on about a removed one ("It costs $30.") is removed with it.
    """
    return without(text, _claims)


def _claims(sentences: list[str]) -> Iterator[bool]:
    claim = is_heading = False
    for sentence in sentences:
        words = fold(sentence)
        claim = _is_claim(sentence, words) or (claim and _goes_on(words, is_heading))
        is_heading = not sentence.rstrip("*_ ").endswith((".", "!")) and words.count(" ") < 4
        is_heading = is_heading and not re.search(r"[:|]\W*\w", sentence[:80])
        yield claim


def _is_claim(sentence: str, words: str) -> bool:
    if _ENTRY_RULE.search(words) or _SCHEME.search(sentence) or _names_a_visa(sentence, words):
        return True
    if _ETA.search(sentence) and _APPLYING.search(words):
        return True
    national, border = _NATIONALS.search(words), _BORDER.search(words)
    if _LOCAL.search(words) and not (national and border):
        return False
    if _SPAN.search(words) and _ALLOWED.search(words):
        return bool(national or _LONG_SPAN.search(words) or (border and _ENTERING.search(words)))
    if papers := _PAPERS.search(words):
        others = words[: papers.start()] + words[papers.end() :]
        entering = _ENTERING.search(words)
        who = _NATIONALS.search(others)
        return bool((entering and (who or border)) or (who and border))
    return False


def _names_a_visa(sentence: str, words: str) -> bool:
    if not _VISA.search(_CARD_BRAND.sub("", words)):
        return False
    may_be_brand = "visa" not in sentence and _PAYING.search(words)
    return not may_be_brand or bool(_VISA_AS_PAPER.search(_CARD_BRAND.sub("", words)))


def _goes_on(words: str, after_heading: bool) -> bool:
    if _LOCAL.search(words):
        return False
    if _PROCEDURE.search(words):
        return True
    if after_heading and re.match(r"(?:no|not|yes)\b", words):
        return True
    return bool((after_heading or _REFERS_BACK.search(words)) and _TERMS.search(words))
