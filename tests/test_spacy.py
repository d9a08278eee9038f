import re

import pytest

import bubs
from tests.support import ROOT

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
    copy = type(nlp).from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert copy(TEXTS[0]).to_json() == nlp(TEXTS[0]).to_json()


def test_the_manuals_example(capsys):
    code, output = re.search(
        r"(?s)test_spacy.py -->\n```python\n(.*?)```\n\n```text\n(.*?)```",
        (ROOT / "docs/tagging.md").read_text(),
    ).groups()
    exec(code, {})
    assert capsys.readouterr().out == output
