"""The recipe of the small model, at a tiny size."""

import random

import numpy as np
import pytest

import bubs
from bubs.tags.sequences import well_formed
from tests.support import SHARED, needs_shared, tagged_text
from weights.small.lessons import TAGS
from weights.small.noise import spoil
from weights.small.pair import Pair, Settings
from weights.small.taggers import first_tagger
from weights.small.targets import Targets
from weights.small.text import Corpora, key


def test_noise_keeps_every_token_in_its_place():
    tokens, rng = ["Anna", "is", "n't", "walking", "to", '"', "Paris", '"', "."], random.Random(0)
    spoilt = [spoil(tokens, rng) for _ in range(300)]
    assert all(len(each) in (8, 9) and all(each) and each[6][0] in "Pp" for each in spoilt)
    assert {"paris", "PARIS", "Paris"} < {each[6] for each in spoilt}


def test_a_pair_learns_its_teachers_tags_and_goes_on_in_another_stage(tmp_path):
    (tmp_path / "a.conll").write_text(tagged_text())
    sentences, tags = bubs.read_conll(tmp_path / "a.conll")
    odds = np.eye(len(TAGS), dtype=np.float32)[
        [TAGS.index(tag) for row in well_formed(tags) for tag in row]
    ]
    targets = Targets(sentences, odds, {"ner": odds, "pos": odds})
    settings = Settings(
        units=16, tagger_projection=8, tagger_units=8, batch_characters=300, learning_rate=0.1
    )
    pair = Pair(targets, settings)
    pair.train(40_000, 10, 2, lambda: None)
    model = pair.model()
    assert bubs.Tagger(first_tagger(model, pair.heads, "ner")).evaluate((sentences, tags)).f1 > 0.9
    again = Pair(targets, settings, (model, pair.heads))
    again.train(3000, 10, 1, lambda: None)
    assert again.model().fingerprint == model.fingerprint  # It waits for its new heads.


@needs_shared
@pytest.mark.live
def test_no_scored_sentence_is_taught():
    corpora = Corpora(SHARED / "corpora")
    scored = set(map(key, corpora.labelled("en_ewt-ud-test.conllu")[0]))
    assert scored & set(map(key, corpora.labelled("en_ewt-ud-train.conllu")[0]))
    assert not scored & set(map(key, corpora.web_sentences()))
