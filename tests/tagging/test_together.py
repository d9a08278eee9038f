"""Several taggers at once, every tag's probability, and spans from any model."""

import json

import numpy as np
import pytest

import bubs
from bubs.engine.runner import Runner
from tests.support import PAIR, SENTENCES, assert_close, flair_file, run_python
from tests.tagging.conftest import SETTINGS

TEXTS = ["Anna left Paris. Mia saw Oslo.", "", "Tom Reed likes New York."]


def test_each_gives_what_it_gives_alone_and_a_shared_model_runs_once(tagger, data, monkeypatch):
    taggers = {
        "first": tagger,
        "reversed": bubs.Tagger.train(data / "train.conll", model=PAIR[::-1], **SETTINGS),
        "int8": bubs.Tagger(tagger.model, compute_type="int8"),
    }
    expected = [{name: each.tag(text) for name, each in taggers.items()} for text in TEXTS]
    runs, run = [], Runner.run
    monkeypatch.setattr(Runner, "run", lambda *given: runs.append(1) or run(*given))
    assert list(bubs.tag_together(taggers, iter(TEXTS))) == expected
    assert len(runs) == 4
    with pytest.raises(TypeError, match="taggers by name"):
        bubs.tag_together([tagger], TEXTS)


def test_the_command_takes_more_taggers(cli, tagger, tmp_path):
    tagger.save(first := tmp_path / "a.npz")
    given = "tag", first, "--also", flair_file("tagger-crf-wordemb"), "--text", TEXTS[0]
    assert json.loads(cli(*given).stdout)["spans"][str(first)] == json.loads(
        bubs.to_json(tagger.tag(TEXTS[0]))
    )
    conll = cli(*given, "--to", "conll")
    assert conll.stdout.split("\n")[0].split("\t")[:-1] == ["Anna", "B-PER"]
    assert "use that of the first, 'graph'" in conll.stderr
    assert cli(*given, "--to", "csv").stdout.startswith('"document","tagger","start"')


def test_data_goes_out_as_utf8_in_any_locale(tagger, tmp_path):
    tagger.save(tmp_path / "a.npz")
    (tmp_path / "a.txt").write_text("Anna left Łódź", "utf-8")
    done = run_python(
        "-m",
        "bubs",
        "tag",
        "a.npz",
        "a.txt",
        "--to",
        "conll",
        cwd=tmp_path,
        PYTHONIOENCODING="cp1252",
    )
    assert "Łódź\t" in done.stdout


@pytest.mark.parametrize("kind", ["crf-wordemb", "single-nornn"])
def test_probabilities_add_up_and_need_no_other_sentence(kind):
    tagger = bubs.Tagger.load(flair_file(f"tagger-{kind}"))
    found = tagger.probabilities([*SENTENCES, []])
    assert [each.shape for each in found] == [
        (len(each), len(tagger.tags)) for each in [*SENTENCES, []]
    ]
    assert_close(np.concatenate(found).sum(1), np.ones(sum(map(len, SENTENCES))))
    assert_close(tagger.probabilities(SENTENCES[1:2])[0], found[1])


def test_spans_from_a_served_models_padded_bytes():
    offsets, tags = (
        [[0, 3], [4, 8], [9, 13], [0, 0]],
        np.array([b"B-PER", b"I-PER", b"O", b"B-LOC"], object),
    )
    spans = bubs.to_spans("Tom Reed left", offsets, tags, np.float32([1, 0.5, 1, 0]))
    assert json.loads(bubs.to_json({"a": [spans]})) == {
        "a": [[{"text": "Tom Reed", "start": 0, "end": 8, "label": "PER", "score": 0.75}]]
    }
    assert bubs.to_spans("", [], []) == []
    with pytest.raises(TypeError, match="must be strings"):
        bubs.to_spans("Tom", [[0, 3]], [1])
    with pytest.raises(ValueError, match="each of its 4 offsets"):
        bubs.to_spans("Tom Reed left", offsets, tags[:2])
    with pytest.raises(ValueError, match="within the text's 3"):
        bubs.to_spans("Tom", offsets, tags)
