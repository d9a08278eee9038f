"""The choice of sentences for a teacher."""

import bubs
from weights.sample import hardest


def test_the_sentences_that_a_tagger_is_unsure_of_are_kept():
    hard = "Kotanca left Dapo Lam for the Estadi Supercrawl Complex."
    easy = ["We went home.", "She lives in Paris.", "It rained all over the garden."]
    tagger = bubs.Tagger.load("bubs-entities")
    assert list(hardest(iter([*easy, hard] * 2), tagger)) == [hard, hard]
