import re

import pytest

import bubs
from tests.support import ROOT
from tests.tagging.test_bundled import FIRM, FIRM_SPANS
from tests.tagging.test_names import WRITTEN_NAMES

pytestmark = pytest.mark.live

TEXTS = ["Gov. Brown went  to New York. Anna stayed.", "", "\n"]


def test_entities_and_parts_of_speech_on_spacys_tokens():
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "OURS", "pattern": "Anna"}])
    nlp.add_pipe("bubs", config={"tagger": "bubs-ner"})
    nlp.add_pipe("bubs", "pos", config={"tagger": "bubs-pos"})
    doc, *blank = nlp.pipe(TEXTS)
    assert [(each.text, each.label_) for each in doc.ents] == [
        ("Brown", "PER"),
        ("New York", "LOC"),
        ("Anna", "OURS"),
    ]
    assert [token.pos_ for token in doc[-3:]] == ["PROPN", "VERB", "PUNCT"]
    assert [each.ents for each in blank] == [(), ()]


def test_a_saved_pipeline_needs_no_other_file(tmp_path):
    import spacy

    bubs.Tagger.load("bubs-ner").save(tmp_path / "own.npz")
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("bubs", config={"tagger": str(tmp_path / "own.npz")})
    nlp.to_disk(tmp_path / "pipeline")
    (tmp_path / "own.npz").unlink()
    assert spacy.load(tmp_path / "pipeline")(TEXTS[0]).to_json() == nlp(TEXTS[0]).to_json()
    with pytest.warns(bubs.BubsWarning, match="from_bytes"):
        copy = type(nlp).from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert copy(TEXTS[0]).to_json() == nlp(TEXTS[0]).to_json()


def pipeline(*earlier, **config):
    import spacy

    nlp = spacy.blank("en")
    for name in earlier:
        nlp.add_pipe(name)
    nlp.add_pipe("bubs", config=config)
    return nlp


def test_the_entities_tagger_keeps_spacys_tokens_and_labels():
    nlp = pipeline(tagger="bubs-entities")
    doc = nlp(FIRM)
    assert {entity.text: entity.label_ for entity in doc.ents} == FIRM_SPANS
    assert len(doc) == len(nlp.make_doc(FIRM))


def entities(doc):
    return [(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents]


@pytest.mark.parametrize("earlier", [(), ("sentencizer",)])
def test_the_entities_are_those_of_tag(earlier):
    nlp = pipeline(*earlier)
    tagger = nlp.get_pipe("bubs").tagger
    for doc in nlp.pipe(text for text, _ in WRITTEN_NAMES):
        assert entities(doc) == [
            (span.start, span.end, span.label) for span in tagger.tag(doc.text)
        ]
    assert len(nlp("Anna Smith\nJohn Brown\nMary Jones").ents) == 3
    assert [entity.text for entity in nlp("Anne-Marie Dubois called.").ents] == [
        "Anne-Marie Dubois"
    ]


def test_a_token_is_split_at_a_names_edge_and_sentences_stay():
    text = "It rained. She moved to Lisbon.[3] today. It is warm."
    doc = pipeline("sentencizer")(text)
    assert (doc.text, [entity.text for entity in doc.ents]) == (text, ["Lisbon"])
    assert [sentence.text[:3] for sentence in doc.sents] == ["It ", "She", "It "]
    whole = pipeline(split_tokens=False)(text)
    assert [entity.text for entity in whole.ents] == ["Lisbon.[3"]


def test_a_split_token_keeps_its_place_in_a_parse():
    from spacy.tokens import Doc

    nlp = pipeline()
    words, heads = ["She", "left", "Lisbon.[3]", "Thanks,Anna"], [1, 1, 1, 3]
    doc = nlp(Doc(nlp.vocab, words, heads=heads, deps=["nsubj", "ROOT", "dobj", "ROOT"]))
    assert [entity.text for entity in doc.ents] == ["Lisbon", "Anna"]
    assert [(token.dep_, token.head.text) for token in doc[2:4]] == [
        ("dobj", "left"),
        ("dep", "Lisbon"),
    ]
    assert [sentence.root.text for sentence in doc.sents] == ["left", "Thanks,"]


def test_it_is_scored_and_described_as_spacys_components_are():
    from spacy.training import Example

    nlp = pipeline()
    nlp.add_pipe("bubs", "pos", config={"tagger": "bubs-pos"})
    gold = {"entities": [(0, 4, "PER"), (10, 15, "ORG")], "pos": ["PROPN", "VERB", "PROPN"]}
    scores = nlp.evaluate([Example.from_dict(nlp.make_doc("Anna left Paris"), gold)])
    assert (scores["ents_f"], scores["pos_acc"]) == (0.5, 1)
    assert nlp.pipe_labels["bubs"] == ["LOC", "MISC", "ORG", "PER"]
    assert len(nlp.pipe_labels["pos"]) == 17
    assert [token.pos_ for token in nlp("Anna  left\n")] == ["PROPN", "SPACE", "VERB", "SPACE"]
    nlp.add_pipe("merge_entities")
    assert not any(nlp.analyze_pipes()["problems"].values())


def test_a_misspelt_tagger_is_named_when_it_is_added():
    with pytest.raises(FileNotFoundError, match="Did you mean 'bubs-ner'"):
        pipeline(tagger="bubs-nre")
    with pytest.warns(bubs.BubsWarning, match="no/such"):
        nlp = pipeline(tagger="no/such.npz")
    with pytest.raises(FileNotFoundError, match="no/such"):
        nlp.initialize()


@pytest.mark.parametrize("index", range(3))
def test_the_manuals_examples(index, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    # Presidio would otherwise fetch the list of public suffixes, to check e-mail addresses.
    monkeypatch.setenv("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")
    monkeypatch.setenv("TLDEXTRACT_CACHE", str(tmp_path))
    code, output = re.findall(
        r"(?s)test_spacy.py -->\n```python\n(.*?)```\n\n```text\n(.*?)```",
        (ROOT / "docs/spacy.md").read_text(),
    )[index]
    exec(code, {})
    assert capsys.readouterr().out == output
