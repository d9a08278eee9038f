"""The rules that overrule the teacher of bubs-entities."""

import pytest

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def ruler():
    import spacy

    from weights.teacher import add_rules

    nlp = spacy.blank("en")
    add_rules(nlp)
    return nlp


@pytest.mark.parametrize(
    ("text", "label", "expected"),
    [
        ("It lost £40m, or $52M, and US$1.2bn in May.", "MONEY", ["£40m", "$52M", "US$1.2bn"]),
        ("It is 40m long, and costs $5.", "MONEY", []),
        ("It ran 4–6 May, and March 2–4, 2021.", "DATE", ["4–6 May", "March 2–4, 2021"]),
        ("He (1939–1995) won the 1961–62 season.", "DATE", ["1939–1995", "the 1961–62 season"]),
        ("Pay by 5/4/21 or 2021-05-04.", "DATE", ["5/4/21", "2021-05-04"]),
        ("They won 3–1, with version 1.2.3.", "DATE", []),
        (
            "Go to 221B Baker Street, or 350 5th Ave now.",
            "FAC",
            ["221B Baker Street", "350 5th Ave"],
        ),
        ("It was the 1987 Wall Street crash.", "FAC", []),
    ],
)
def test_the_rules_find_what_the_pipeline_misses(ruler, text, label, expected):
    found = [(entity.text, entity.label_) for entity in ruler(text).ents]
    assert found == [(span, label) for span in expected]
