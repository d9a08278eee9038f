"""Comparing an export's results with those of bubs itself, in float32."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from bubs.arrays import Floats
from bubs.engine.embedder import Embedder
from bubs.engine.verification import TOLERANCE, agreement
from bubs.errors import BubsError
from bubs.models.records import LanguageModel
from bubs.models.tagger import Embedding, character_models
from bubs.tagging.texts import Prediction
from bubs.text.sample import sample_sentences

# These tell a broken int8 export from a working one, whose error is then reported.
MIN_MEAN_COSINE = 0.99
MIN_EQUAL_TAGS = 0.9
_INT8_SENTENCES = 64


def trial_sentences(embeddings: Sequence[Embedding], compute_type: str) -> list[list[str]]:
    """Return what to compare on. The models' own letters make that meaningful in any script."""
    parts = character_models(embeddings)
    items = parts[0].reading.alphabet.items if parts else ()
    letters = "".join(item for item in items if len(item) == 1 and item.isalpha())[:100]
    sentences = [
        ["The", "grass", "is", "green", "in", "1990", ",", "Zoë", "😀", "!"],
        [],
        [letters[start : start + 5] for start in range(0, len(letters), 5)],
    ]
    return sentences if compute_type == "float32" else sentences + sample_sentences(_INT8_SENTENCES)


def compare_vectors(
    model: LanguageModel, sentences: list[list[str]], vectors: list[Floats], compute_type: str
) -> str:
    """Return the difference from `Embedder` in words, or raise if it is too large."""
    found, expected = np.concatenate(vectors), Embedder(model).embed_flat(sentences)
    difference = float(np.abs(found - expected).max())
    report = f"Largest difference from the engine: {difference:.1e}"
    if compute_type == "float32":
        return _required(difference <= TOLERANCE, report, f"a difference of {TOLERANCE}")
    cosine = agreement(found, expected).mean_cosine
    report += f", with a mean cosine of {cosine:.6f} on {len(found):,} tokens"
    return _required(cosine >= MIN_MEAN_COSINE, report, f"a mean cosine of {MIN_MEAN_COSINE}")


def compare_tags(expected: list[Prediction], found: list[Prediction], compute_type: str) -> str:
    """Return the difference from `Tagger`'s results in words, or raise if it is too large."""
    (tags, scores), (wanted_tags, wanted_scores) = (
        [np.array(list(chain(*side))) for side in zip(*predictions, strict=True)]
        for predictions in (found, expected)
    )
    equal, difference = (tags == wanted_tags).mean(), np.abs(scores - wanted_scores).max()
    report = (
        f"Largest difference from the engine's confidences: {difference:.1e}, "
        f"with {equal:.2%} of {len(tags):,} tags equal"
    )
    if compute_type == "float32":
        is_close = equal == 1 and difference <= TOLERANCE
        return _required(is_close, report, f"a difference of {TOLERANCE}, with all tags equal")
    return _required(equal >= MIN_EQUAL_TAGS, report, f"{MIN_EQUAL_TAGS:.0%} of tags equal")


def _required(is_close: bool, report: str, limit: str) -> str:
    if not is_close:
        raise BubsError(f"{report}. An export's limit is {limit}, so nothing was written.")
    return report
