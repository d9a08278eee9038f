"""A span is a name, in text as people write it."""

import json
import pickle
import textwrap
from dataclasses import replace

import numpy as np
import pytest

import bubs
from bubs.tagging.names import NameTrimmer, name_types_in
from bubs.tagging.votes import with_voted_types
from bubs.tags.schemes import TagScheme
from tests.support import STORED

WRAPPED = textwrap.fill(
    "We spoke yesterday afternoon with several more senior directors of the Bank of England "
    "about the loan",
    78,
)
WRITTEN_NAMES = [
    ("We met O'Neill's lawyer.", ["O'Neill"]),
    ("<p>She moved to Lisbon.</p>", ["Lisbon"]),
    ("She moved to Lisbon.[3]", ["Lisbon"]),
    ("Thanks,Anna", ["Anna"]),
    ("Sara Lind\tSweden\t1988", ["Sara Lind", "Sweden"]),
    ("Sara Lind     Sweden     1988", ["Sara Lind", "Sweden"]),
    ("| Sara Lind | Sweden |", ["Sara Lind", "Sweden"]),
    ("<tr><td>Sara Lind</td><td>Sweden</td></tr>", ["Sara Lind", "Sweden"]),
    ('<img src="a.png">', []),
    ('<p style="font-family: Arial, Helvetica">Hi</p>', []),
    ("<IMG hidden alt='Hi. We met Tom Weller'\n  width=3 />", []),
    ('We met <a href="/Paris" title="Google">Tom Weller</a> in Lisbon.', ["Tom Weller", "Lisbon"]),
    ("We met <Tom Weller> in Lisbon.", ["Tom Weller", "Lisbon"]),
    ("Contact Tom Weller tom.weller@example.org", ["Tom Weller"]),
    ('From: "Tom Weller" <tom@example.org>', ["Tom Weller"]),
    ("helen@example.com wrote:", []),
    ("Ask **Anna Smith** at [Google](https://google.com).", ["Anna Smith", "Google"]),
    ("I love Paris😍", ["Paris"]),
    ("I met Jan. She lives in the U.S. now.", ["Jan", "U.S."]),
    (f"{WRAPPED}\nRegards,\nTom Weller\nLisbon", ["Bank of\nEngland", "Tom Weller", "Lisbon"]),
]


@pytest.fixture(scope="module")
def ner():
    return bubs.Tagger.load("bubs-ner")


@pytest.mark.parametrize(("text", "names"), WRITTEN_NAMES)
def test_the_bundled_tagger_finds_the_name_alone(ner, text, names):
    assert [span.text for span in ner.tag(text)] == names


def test_parts_of_speech_cover_marks_and_addresses():
    text = "Write to helen@example.com, or see <b>www.example.com</b>!"
    spans = bubs.Tagger.load("bubs-pos").tag(text)
    assert [span.text for span in spans] == bubs.tokenize(text).tokens


@pytest.mark.parametrize(
    ("tokens", "tags", "expected"),
    [
        ("Tom W t@a.org", "B-PER I-PER E-PER", "B-PER E-PER O"),
        ("( Tom )", "B-PER I-PER E-PER", "O S-PER O"),
        ("Tom <br> Ann Lee .", "B-PER I-PER I-PER I-PER E-PER", "S-PER O B-PER E-PER O"),
        ("Shell ( UK ) ,", "B-PER I-PER I-PER I-PER E-PER", "B-PER I-PER I-PER E-PER O"),
        ("- &amp; 😀", "S-PER S-PER S-PER", "O O O"),
        ("$ 3 t@a.org", "B-OTHER E-OTHER S-OTHER", "B-OTHER E-OTHER S-OTHER"),
    ],
)
def test_only_name_types_are_trimmed_and_tags_stay_well_formed(tokens, tags, expected):
    known = ["O", *(f"{place}-{kind}" for place in "BIES" for kind in ("PER", "OTHER"))]
    trimmer = NameTrimmer(known, TagScheme.of(known), ["PER"])
    assert trimmer.trim(tokens.split(), tags.split()) == expected.split()


def test_the_annotations_decide_which_types_are_names():
    tokens = ["Tom", "t@a.org", "paid", "$", "3"]
    tags = ["B-PER", "B-EMAIL", "O", "B-MONEY", "I-MONEY"]
    assert name_types_in([tokens], [tags]) == ("PER",)
    assert name_types_in([tokens], [["PROPN", "X", "VERB", "SYM", "NUM"]]) == ()


def test_a_tagger_that_was_taught_addresses_finds_them():
    rows = [[name, "wrote", "from", f"{name.lower()}@example.org"] for name in ("Anna", "Tom")]
    data = rows * 8, [["B-PER", "O", "O", "B-EMAIL"]] * 16
    sizes = {"hidden_size": 16, "projection_size": 16, "batch_size": 2}
    tagger = bubs.Tagger.train(
        data, data, "bubs-en-small", epochs=5, learning_rate=0.02, verbose=False, **sizes
    )
    assert tagger.model.name_types == ("PER",)
    spans = tagger.tag("Tom wrote from tom@example.org")
    assert [(span.text, span.label) for span in spans] == [
        ("Tom", "PER"),
        ("tom@example.org", "EMAIL"),
    ]


def test_name_types_and_the_tokenizer_are_stored(ner, tmp_path):
    ner.save(tmp_path / "ner.npz")
    for copy in (bubs.Tagger.load(tmp_path / "ner.npz"), pickle.loads(pickle.dumps(ner))):
        assert copy.model.tokenizer == "graph"
        assert copy.model.name_types == ("LOC", "MISC", "ORG", "PER")
    stored = bubs.Tagger.load(STORED / "tagger-v4.npz").model
    assert (stored.tokenizer, len(stored.name_types)) == ("graph-fine", 1)


def test_a_tagger_of_the_first_releases_keeps_their_graph_rules(tmp_path):
    arrays = dict(np.load(STORED / "tagger-v3.npz"))
    header = json.loads(arrays["header"].tobytes()) | {"tokenizer": "graph"}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "old.npz", **arrays)
    model = bubs.Tagger.load(tmp_path / "old.npz").model
    assert (model.tokenizer, model.name_types) == ("graph-1", ())
    assert bubs.tokenize("Thanks,Anna (a).", "graph-1").tokens == [
        "Thanks,Anna",
        "(",
        "a",
        ")",
        ".",
    ]


def test_the_mentions_in_one_text_can_vote_on_a_names_type(ner):
    text = "Mr. Tom Redwood is our lawyer. Mr. Redwood said so. I went to Redwood."
    assert [span.label for span in ner.tag(text)] == ["PER", "PER", "LOC"]
    voted = ner.tag(text, vote=True)
    assert [span.label for span in voted] == ["PER", "PER", "PER"]
    assert [replace(span, label="", score=0) for span in voted] == [
        replace(span, label="", score=0) for span in ner.tag(text)
    ]
    together = list(ner.tag_texts([text, "I went to Redwood."], vote=True))
    assert [[span.label for span in spans] for spans in together] == [["PER"] * 3, ["LOC"]]


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("PERSON PERSON ORG", "PERSON PERSON PERSON"),
        ("PERSON PERSON DATE", "PERSON PERSON DATE"),
        ("DATE DATE PERSON", "DATE DATE PERSON"),
        ("MONEY MONEY CARDINAL", "MONEY MONEY CARDINAL"),
    ],
)
def test_dates_and_numbers_take_no_part_in_the_vote(kinds, expected):
    tags = [f"B-{kind}" for kind in kinds.split()]
    trimmer = NameTrimmer(tags, TagScheme.of(tags), ())
    voted = with_voted_types([["May"]] * 3, [([tag], [0.6]) for tag in tags], trimmer)
    assert [tag[2:] for (tag,), _ in voted] == expected.split()
