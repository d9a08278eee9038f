"""Write the teacher of `bubs-entities`: spaCy's transformer pipeline, with rules for its gaps.

OntoNotes, which it learned from, leaves addresses unlabelled, and the pipeline fails on "£40m" and
on ranges with an en dash. A student would copy those errors.
"""

import calendar
from pathlib import Path
from typing import Any

import click
import spacy

PIPELINE = "en_core_web_trf"


def _token(regex: str, times: str = "{1}") -> dict[str, Any]:
    return {"TEXT": {"REGEX": f"^({regex})$"}, "OP": times}


_NUMBER, _SCALE = r"\d[\d,.]*", "[kKmMB]|[bmt]n"
_SIGN = _token(r"(US|[ACR])?[$£€¥₹]")
_MONTH = _token("|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]]))
_DAYS, _YEAR = _token(r"\d\d?–\d\d?"), r"(1\d|20)\d\d"
_YEARS = _token(rf"{_YEAR}–(\d\d){{1,2}}")
_IN_FIGURES = _token(rf"\d\d?/\d\d?/({_YEAR}|\d\d)|\d\d?\.\d\d?\.{_YEAR}")
_CLOCK = [_token(r"\d\d?:\d\d(:\d\d)?"), _token("AM|PM")]
_HYPHEN, _TWO_DIGITS = _token("-"), _token(r"[0-3]\d")
_STREETS = r"Street|St\.?|Road|Rd\.?|Avenue|Ave\.?|Lane|Boulevard|Blvd\.?|Square|Drive|Way"
RULES = {
    "MONEY": [
        [_SIGN, _token(f"{_NUMBER}({_SCALE})")],
        [_SIGN, _token(_NUMBER), _token(_SCALE)],
    ],
    "DATE": [
        [_YEARS],
        [_token("[Tt]he", "?"), _YEARS, _token("season")],
        [_DAYS, _MONTH, _token(_YEAR, "?")],
        [_MONTH, _DAYS],
        [_MONTH, _DAYS, _token(","), _token(_YEAR)],
        [_IN_FIGURES],
        [_IN_FIGURES, *_CLOCK],
        [_token(_YEAR), _HYPHEN, _TWO_DIGITS, _HYPHEN, _TWO_DIGITS],
    ],
    "FAC": [
        [
            _token(r"(?!(19|20)\d\d)\d{1,5}[A-Za-z]?"),  # Not as in "the 1987 Wall Street crash".
            _token(r"[A-ZÀ-Ý][\w.']*|\d+(st|nd|rd|th)", "{1,3}"),
            _token(_STREETS),
        ]
    ],
}


def add_rules(nlp: Any) -> None:
    """Put the rules first, so that the pipeline finds its other entities around theirs."""
    patterns = [{"label": label, "pattern": rule} for label in RULES for rule in RULES[label]]
    nlp.add_pipe("entity_ruler", first=True).add_patterns(patterns)


@click.command(help=__doc__)
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path))
def main(output: Path) -> None:
    nlp = spacy.load(PIPELINE, exclude=["tagger", "parser", "attribute_ruler", "lemmatizer"])
    add_rules(nlp)
    nlp.to_disk(output)


if __name__ == "__main__":
    main()
