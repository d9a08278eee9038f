import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubs
from bubs.tags.schemes import TagScheme
from bubs.tags.sequences import allowed_transitions, well_formed
from tests.support import STORED

# The tags of a span's first, inner, last and only token, and the tag outside spans.
SPELLINGS = [
    ("BIO", "B-{} I-{} I-{} B-{} O"),
    ("BIO", "B_{} I_{} I_{} B_{} O"),
    ("BIO", "b-{} i-{} i-{} b-{} o"),
    ("BIO", "B-{} I-{} I-{} B-{} _"),
    ("BIO", "B-{} I-{} I-{} B-{} 0"),
    ("BIO", "{}-B {}-I {}-I {}-B O"),
    ("BIOES", "B-{} I-{} E-{} S-{} O"),
    ("BILOU", "B-{} I-{} L-{} U-{} O"),
    ("BMES", "B-{} M-{} E-{} S-{} O"),
    ("BMES", "B_{} M_{} E_{} S_{} O"),
    ("BMEWO", "B-{} M-{} E-{} W-{} O"),
    ("IOE", "I-{} I-{} E-{} E-{} O"),
]
RUNS = st.lists(st.tuples(st.sampled_from(["", "per", "WORK_OF-ART"]), st.integers(1, 3)))


def spelled(runs, spelling):
    first, inner, last, only, outside = spelling.split()
    tags, spans = [], []
    for kind, length in runs:
        places = [only] if length == 1 else [first, *[inner] * (length - 2), last]
        spans += [(len(tags), len(tags) + length, kind)] * bool(kind)
        tags += [place.format(kind) if kind else outside for place in places]
    return tags, spans


@pytest.mark.parametrize(("name", "spelling"), SPELLINGS)
@given(runs=RUNS)
def test_every_spelling_marks_the_same_spans(name, spelling, runs):
    tags, spans = spelled([("per", 3), ("", 1), ("per", 1), *runs], spelling)
    scheme = TagScheme.of(tags)
    assert scheme.name == name
    assert list(scheme.spans(tags)) == list(scheme.lenient_spans(tags)) == spans
    (strict,) = well_formed([tags])
    assert list(TagScheme.of(strict).spans(strict)) == spans


@pytest.mark.parametrize(
    ("gold", "predicted", "f1"),
    [
        ("B-LOC M-LOC E-LOC", "B-LOC M-LOC O", 0),
        ("B M E S", "B E S S", 0.4),
        ("B_per I_per", "B_per O", 0),
        ("b-per i-per o", "b-per o o", 0),
        ("B-per I-per _", "B-per _ _", 0),
        ("B-per I-per 0", "B-per O O", 0),
        ("B I O B", "B O O B", 0.5),
        ("PER PER O LOC", "PER O O LOC", 0.5),
        ("PER PER 0 LOC", "PER 0 0 LOC", 0.5),
        ("per per o loc", "per o o loc", 0.5),
        ("B/PER I/PER O", "B/PER O O", 0),
        ("B- I- O", "B- O O", 0),
        ("1 1 0 2", "1 0 0 2", 0.75),
        ("n-s n-s v-i", "n-s n-s v-s", 2 / 3),
        ("B I O N V", "B I O N N", 0.8),
        ("_ NOUN _ VERB", "_ NOUN _ NOUN", 0.75),
        ("O NOUN NOUN VERB", "O NOUN NOUN NOUN", 0.75),
        ("PER PER O O O X", "O O O O O O", 0),
        ("DT O O PS", "O O O O", 0),
        ("B I O B", "B-span I-span O O", 2 / 3),
        ("PER PER O LOC", "PER PER O NOUN", 0.5),
        ("PER PER O LOC", "B-PER I-PER O O", 2 / 3),
        ("NOUN NOUN VERB", "NOUN NOUN O", 2 / 3),
        ("NOUN NOUN VERB", "NOUN NOUN B-VERB", 2 / 3),
        ("S-V NN VB DT", "S-V NN VB NN", 0.75),
    ],
)
def test_f1(gold, predicted, f1):
    assert bubs.span_f1([gold.split()], [predicted.split()]) == pytest.approx(f1)


@pytest.mark.parametrize(
    ("gold", "predicted", "scheme", "f1"),
    [
        ("PER PER O", "PER O O", "plain", 2 / 3),
        ("NOUN NOUN VERB O", "NOUN O VERB O", "IO", 0.5),
        ("S-N S-N B-N", "S-N B-N B-N", "plain", 2 / 3),
    ],
)
def test_a_scheme_that_is_named_is_not_guessed(gold, predicted, scheme, f1):
    assert bubs.span_f1([gold.split()], [predicted.split()], scheme=scheme) == pytest.approx(f1)
    with pytest.raises(ValueError, match="scheme must be one of"):
        bubs.span_f1([["O"]], [["O"]], scheme="IOB3")


def test_a_tag_that_fits_no_scheme_is_named():
    with pytest.raises(ValueError, match="follow BIO, except 'X'"):
        bubs.span_f1([["B-a", "I-a", "X"]], [["B-a", "X", "X"]])
    with pytest.warns(bubs.BubsWarning, match="follow BIO, except 'DATE'"):
        bubs.span_f1([["B-a", "DATE", "O"]], [["B-a", "I-a", "O"]])
    with pytest.raises(TypeError, match="must be strings"):
        bubs.span_f1([[1]], [[1]])
    with pytest.raises(ValueError, match="are brackets"):
        bubs.span_f1([["(ORG*", "*)", "*"]], [["(ORG)", "*", "*"]])


@pytest.mark.parametrize("slip", ["Loc", "LOC.", "LOC ", "ＬＯＣ"])
def test_two_spellings_of_a_type_are_reported(slip):
    with pytest.warns(bubs.BubsWarning, match="'LOC' and .* count as two types"):
        assert well_formed([["B-LOC", f"B-{slip}"]]) == [["B-LOC", f"B-{slip}"]]
    assert bubs.span_f1([["Ng", "ng", "v"]], [["Ng", "Ng", "v"]]) == pytest.approx(2 / 3)


def test_a_middle_has_the_constraints_of_an_inside():
    first, pairs, last = allowed_transitions(["B-a", "M-a", "E-a", "S-a", "O"])
    assert (first, pairs, last) == allowed_transitions(["B-a", "I-a", "E-a", "S-a", "O"])
    assert (first[1], pairs[1], last[1]) == (False, [False, True, True, False, False], False)


@pytest.mark.parametrize(("name", "spelling"), SPELLINGS)
def test_a_taggers_evaluation_reads_each_spelling(name, spelling):
    tagger = bubs.Tagger.load(STORED / "tagger-v1.npz")
    sentence = ["Anna", "left", "New", "York", "City"]
    runs = [("PER", 1), ("", 1), ("LOC", 3)]
    clean, other = (
        tagger.evaluate(([sentence], [spelled(runs, each)[0]]))
        for each in (SPELLINGS[0][1], spelling)
    )
    assert other.by_type == clean.by_type
    gold = [spelled(runs, spelling)[0]]
    assert type(other).of(gold, gold).scheme == name
