"""Full stops that end an abbreviation, and not a sentence."""

import re

# These stand before a name or a number, so a sentence hardly ever ends in one.
_LEADING = frozenset(
    "Adm Amb Assoc Asst Atty Brig Capt Cmdr Col Cpl Det Dr Drs Fr Ft Gen Gov Govs Hon Insp Lt Maj "
    "Messrs Mlle Mme Mr Mrs Ms Msgr Mt Pres Prof Pvt Rep Reps Rev Sec Sen Sens Sgt Supt Treas "
    "approx cf e.g i.e v viz vs".split()
)
BEFORE_NUMBERS = frozenset(
    "Apr Art Aug Ch Dec Feb Fig Jan Jul Jun Mar No Nos Nov Oct Op Sep Sept Vol "
    "b c ca d est ext fig no p pp vol".split()
)
# These may end a sentence too, as may initials.
_TRAILING = frozenset(
    "Ala Ariz Assn Ave Blvd Bros Calif Co Colo Conn Corp Cos Dept Esq Fla Ga Inc Jr Kan Ky La Ltd "
    "Mass Md Mich Minn Mo Neb Nev Okla Pa Ph.D Rd Sr St Tenn Tex Univ Va Vt Wash Wis al etc".split()
)
_INITIALS = re.compile(r"([A-Za-z]\.)+[A-Za-z]|[A-HJ-Z]")
OPENERS = frozenset(
    "A According After All Also Although An And As At Because Before Both But By During Each For "
    "From He Her Here His How However I If In It Its Many Meanwhile Most My No Now On One Our "
    "Please She Since So Some Thanks That The Their Then There These They This Those To Today We "
    "What When Where While Who Why With Yet You Your".split()
)

# The same words as the graph rules need them, which also decide whether the dot is part of a token.
# These are names or words as well, so at a sentence's end the dot is the sentence's.
ALSO_WORDS = frozenset(
    "Ala Amb Col Colo Conn Cos Det Fla Fr Ga Gen Hon Kan Ky La Mass Md Mich Minn Mo Neb Nev Pa "
    "Pres Rep Reps Rev Sec Sen Sens Tenn Tex Va Vt Wash Wis".split()
)
TITLES = (_LEADING - ALSO_WORDS - {"e.g", "i.e"}) | frozenset(
    "Hr Nr Sra Srta Ste bzw evtl ggf inkl mr mrs dr prof sog vgl".split()
)
ENDINGS = (_TRAILING - ALSO_WORDS - {"Ph.D"}) | {"INC", "PVT", "LTD", "CORP", "inc", "ltd", "usw"}

_LAST_WORD = re.compile(r"(?<![\w.])([\w.]{1,8})\.$")
_NEXT_WORD = re.compile(r" {1,2}[\"“'‘(]?(\w+|&)")


def sentence_goes_on(text: str, end: int) -> bool:
    """Whether a sentence that seems to end at `end` has only reached an English abbreviation."""
    last, following = _LAST_WORD.search(text, max(end - 9, 0), end), _NEXT_WORD.match(text, end)
    if not (last and following):
        return False
    if last[1] in BEFORE_NUMBERS:
        return following[1][0].isdigit()
    may_end = last[1] in _TRAILING or _INITIALS.fullmatch(last[1])
    return last[1] in _LEADING or bool(may_end and following[1] not in OPENERS)
