"""Teachers from Hugging Face and spaCy: tiny ones that are made here, and one real one."""

import json
import string

import numpy as np
import pytest

import bubs
from bubs.distillation.teachers.naming import TeacherName
from bubs.distillation.text import sentences_of
from bubs.errors import ModelFileError, ModelNotFoundError
from bubs.readers.documents import Record
from tests.distillation.conftest import PEOPLE, PLACES
from tests.support import assert_close

pytestmark = pytest.mark.live


def tiny_bert(folder, tags=(), width=16):
    """A model with a window of 30 pieces, each of which is one character."""
    import transformers

    transformers.set_seed(0)
    characters = string.ascii_letters + string.digits + "."
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *characters, *(f"##{c}" for c in characters)]
    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(pieces))
    tokenizer = transformers.BertTokenizerFast.from_pretrained(folder, do_lower_case=False)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=width,
        intermediate_size=width,
        num_hidden_layers=3,
        num_attention_heads=2,
        max_position_embeddings=32,
        **({"id2label": dict(enumerate(tags))} if tags else {}),
    )
    model = (transformers.BertForTokenClassification if tags else transformers.BertModel)(config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval(), tokenizer


def read(teacher, *texts, tokenizer="graph"):
    return teacher.read([s for t in texts for s in sentences_of(Record(t), tokenizer, "none")])


def test_a_token_gets_its_pieces_mean_and_its_first_pieces_tags(tmp_path):
    import torch

    model, tokenizer = tiny_bert(tmp_path / "bert", ["O", "B-X", "I-X"])
    output = read(TeacherName.of(tmp_path / "bert").load(2), "A longer one", "Tom ran")
    with torch.no_grad():
        direct = model(**tokenizer("Tom ran", return_tensors="pt"), output_hidden_states=True)
    for layer, states in zip(output.layers, direct.hidden_states[1:], strict=True):
        assert_close(layer[3:], [states[0, 1:4].mean(0), states[0, 4:7].mean(0)])
    assert_close(output.probabilities[3:], (direct.logits[0, [1, 4]] / 1.5).softmax(1))


def test_a_sentence_longer_than_the_window_is_read_whole(tmp_path):
    tiny_bert(tmp_path / "bert")
    teacher = TeacherName.of(tmp_path / "bert").load(1)
    words = ["word"] * 60 + ["x" * 90, "\x01", "end"]
    vectors = read(teacher, " ".join(words)).layers[-1]
    assert np.abs(vectors).any(1).tolist() == [word != "\x01" for word in words]
    changed = read(teacher, " ".join([*words[:-1], "stop"])).layers[-1]
    assert (changed[0] == vectors[0]).all() and (changed[-1] != vectors[-1]).any()


def test_after_its_first_call_a_wide_teacher_runs_in_int8(tmp_path):
    tiny_bert(tmp_path / "bert", width=256)
    teacher = TeacherName.of(tmp_path / "bert").load(2)
    exact, rounded = (read(teacher, "Tom ran to Oslo.").layers[-1] for _ in range(2))
    assert 0 < np.linalg.norm(rounded - exact) < 0.02 * np.linalg.norm(exact)


def test_an_encoder_teaches_vectors_that_work_in_the_layer(text, tmp_path, quickly, cli, pair_file):
    tiny_bert(tmp_path / "bert")
    result = bubs.distill(tmp_path / "bert", text, tmp_path / "a", **quickly)
    assert result.tagger is None and result.agreement is None
    layer = bubs.ContextualizedEmbedding.from_preset(result.model)
    expected = bubs.Embedder(tmp_path / "a").embed_flat([["Tom", "ran"]])
    assert_close(layer(layer.encoder.encode_texts(["Tom ran"]))[0], expected)
    printed = cli("distill", tmp_path / "bert", text, "-o", tmp_path / "b", "--model", pair_file)
    assert "student" in printed.stdout and f"--model {tmp_path / 'b'}." in printed.stdout


def test_no_code_of_a_models_own_is_run(text, tmp_path, quickly):
    tiny_bert(folder := tmp_path / "bert")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ModelFileError, match="runs no code"):
        bubs.distill(folder, text, tmp_path / "a", **quickly)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["no/such-model", "spacy:no_such_pipeline"])
def test_a_missing_teacher_is_named(name, text, tmp_path, quickly):
    with pytest.raises(ModelNotFoundError, match="such"):
        bubs.distill(name, text, tmp_path / "a", **quickly)


def test_a_spacy_pipeline_teaches_its_entities_on_our_tokens(text, tmp_path, quickly):
    import spacy

    nlp = spacy.blank("en")
    patterns = [{"label": "PERSON", "pattern": name} for name in [*PEOPLE, "Anne-Marie"]]
    patterns += [{"label": "GPE", "pattern": name} for name in PLACES]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(tmp_path / "nlp")
    name = f"spacy:{tmp_path / 'nlp'}"
    output = read(
        TeacherName.of(name).load(1), "Anne-Marie is New\nYork-based", tokenizer="graph-fine"
    )
    assert output.best_tags() == "B-PERSON I-PERSON I-PERSON O B-GPE I-GPE O O".split()
    tagger = bubs.distill(name, text, tmp_path / "a", **quickly).tagger
    assert (len(tagger.tags), tagger.model.tokenizer) == (5, "graph-fine")


@pytest.mark.slow
def test_a_real_teacher(tmp_path, text, monkeypatch):
    monkeypatch.delenv("BUBS_OFFLINE")
    monkeypatch.setattr("bubs.distillation.student._MOST_PASSES", 8)
    result = bubs.distill("dslim/bert-base-NER", text, tmp_path / "a", verbose=False)
    assert (
        result.agreement.f1 > 0.8
        and result.sizes["teacher"] > 400e6 > 10e6 > result.sizes["student"]
    )
    assert [span.label for span in result.tagger.tag("Lena flew to Rome.")] == ["PER", "LOC"]
