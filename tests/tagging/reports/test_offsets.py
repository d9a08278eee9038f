"""A score by offsets counts every annotation, against the spans of `tag`."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubs
from tests.tagging.data.support import as_lines, marked

WORDS = ["Anna", "Tom Reed", "left", "New York", "Oslo-based", ".", "\n", "\t", "(Paris)", "\u200b"]


def test_a_span_inside_a_token_counts():
    records = [
        marked("Anna left Paris.", PER="Anna", LOC="Paris"),
        marked("The London-based bank hired Tom.", LOC="London", PER="Tom"),
    ]
    evaluation = bubs.Tagger.load("bubs-ner").evaluate(records)
    assert (evaluation.by_type["LOC"].gold, evaluation.by_type["PER"].gold) == (2, 2)
    assert (evaluation.recall, evaluation.scheme) == (0.75, "offsets")
    assert [error.gold for error in evaluation.errors] == [(1, 2, "LOC")]


def test_texts_that_are_one_name_each():
    records = [marked("Paris", LOC="Paris"), marked("Germany", LOC="Germany")]
    assert bubs.Tagger.load("bubs-ner").evaluate(records).f1 == 1


def test_parts_of_speech_by_offsets():
    tagger = bubs.Tagger.load("bubs-pos")
    evaluation = tagger.evaluate([marked("Dogs eat food", NOUN="Dogs", VERB="eat", ADJ="food")])
    assert (evaluation.recall, evaluation.predicted) == (2 / 3, [["NOUN", "VERB", "NOUN"]])


@pytest.mark.filterwarnings("ignore:.*between the letters")
@given(st.data())
def test_the_counts_are_those_of_comparing_offsets(tagger, data):
    text = " ".join(["Mia", *data.draw(st.lists(st.sampled_from(WORDS), max_size=12))])
    predicted = {(span.start, span.end, span.label) for span in tagger.tag(text)}
    letters = st.sampled_from([at for at, letter in enumerate(text) if letter.isalpha()])
    drawn = data.draw(st.lists(st.tuples(letters, letters, st.sampled_from(["PER", "LOC"]))))
    gold = {(min(a, b), max(a, b) + 1, label) for a, b, label in drawn}
    gold |= {span for span in sorted(predicted) if data.draw(st.booleans())}
    evaluation = tagger.evaluate([{"text": text, "spans": sorted(gold)}])
    for label, score in evaluation.by_type.items():
        counts = [
            sum(span[2] == label for span in spans) for spans in (gold & predicted, predicted, gold)
        ]
        assert [score.correct, score.predicted, score.gold] == counts
        assert sum(evaluation.confusion[label].values()) == score.gold
        assert sum(row[label] for row in evaluation.confusion.values()) == score.predicted
    assert sum(score.gold for score in evaluation.by_type.values()) == len(gold)
    missed = {(error.sentence, error.gold) for error in evaluation.errors if error.gold}
    assert len(missed) == len(gold - predicted)


def test_spans_that_nothing_could_match_count_as_missed(tagger, tmp_path):
    (tmp_path / "a.txt").write_text("Mia saw New York.")
    spans = ["PER 0 3", "LOC 8 9;15 16", "LOC 3 4", "LOC 12 90"]
    (tmp_path / "a.ann").write_text("".join(f"T{at}\t{span}\n" for at, span in enumerate(spans)))
    (tmp_path / "b.txt").write_text(" ")
    (tmp_path / "b.ann").write_text("T1\tLOC 0 1\n")
    with pytest.warns(bubs.BubsWarning, match="counts as missed|between the letters"):
        evaluation = tagger.evaluate(tmp_path)
    score = evaluation.by_type["LOC"]
    assert (score.correct, score.predicted, score.gold) == (0, 1, 4)
    assert pickle.loads(pickle.dumps(evaluation)).errors == evaluation.errors
    for name in ("report.html", "report.json", "report.conll"):
        evaluation.save(tmp_path / name)
    assert (tmp_path / "report.conll").read_text().startswith("Mia\tB-PER\tB-PER\n")


@pytest.mark.parametrize(
    ("spans", "said"),
    [
        ([[1, 4, "PER"]], "1 span.* between the letters .* 'nna'"),
        ([[0, 4, "PER"], [9, 12, "per"]], "'PER' and 'per' count as two types|unseen.*'per'"),
    ],
)
def test_likely_slips_are_scored_and_named(tagger, spans, said):
    with pytest.warns(bubs.BubsWarning, match=said) as warned:
        evaluation = tagger.evaluate([{"text": "Anna saw Mia.", "spans": spans}])
    assert len(warned) == len(spans) == sum(score.gold for score in evaluation.by_type.values())


def test_tags_and_offsets_add_up_and_no_report_replaces_them(tagger, tmp_path):
    (tmp_path / "a.conll").write_text("Anna B-PER\nleft O\nOslo B-LOC\n. O\n")
    as_lines(tmp_path / "b.json", [marked("Mia saw Paris.", PER="Mia", LOC="Paris")])
    evaluation = tagger.evaluate(tmp_path)
    assert (evaluation.f1, evaluation.by_type["PER"].gold) == (1, 2)
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ValueError, match="also an input"):
            evaluation.save(path)
        assert path.read_bytes() == before
