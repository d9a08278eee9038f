"""One vector per word, and how much of a word's variety that loses."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bubs.arrays import Array, Floats
from bubs.engine.embedder import Embedder, check_embedder
from bubs.errors import require_at_least
from bubs.text.tokens import TokenizedText, check_texts, join_tokens, tokenize

_USES_KEPT = 100
_BASELINE_TOKENS = 1000


class StaticTable(NamedTuple):
    """One vector for each word, from `static_table`.

    Attributes:
        words: The words, in the order of their first use.
        vectors: A `(words, dim)` array.
        counts: How often each word was used.
    """

    words: list[str]
    vectors: Floats
    counts: list[int]


class Contextuality(NamedTuple):
    """How much a word's vector depends on its context, from `contextuality`.

    Each measure is less its value for random tokens (Ethayarajh 2019).

    Attributes:
        uses: How often the word was used.
        self_similarity: The mean cosine between its uses.
        explained_variance: The share of its uses' variance that one vector could explain.
    """

    uses: int
    self_similarity: float
    explained_variance: float


def static_table(words_or_texts: Iterable[str], embedder: Embedder) -> StaticTable:
    """Give each word one vector: the mean of its uses.

    Args:
        words_or_texts: Texts. An item without spaces is a word, and is read alone.
        embedder: An `Embedder`.

    Returns:
        The words, their vectors and their counts.
    """
    check_embedder(embedder)
    texts = (
        join_tokens([item])
        if item.split() == [item]
        else tokenize(item, embedder.tokenizer, split=embedder.split)
        for item in check_texts(words_or_texts)
    )
    return table_of(texts, embedder)


def table_of(texts: Iterable[TokenizedText], embedder: Embedder) -> StaticTable:
    """Like `static_table`, for texts that have been tokenized."""
    totals: dict[str, Array] = defaultdict(lambda: np.zeros(embedder.dim, np.float32))
    counts = Counter[str]()
    for document in embedder.embed_tokenized(texts):
        counts.update(document.tokens)
        for token, vector in zip(document.tokens, document.vectors, strict=True):
            totals[token] += vector
    means = np.array([totals[word] / count for word, count in counts.items()], np.float32)
    return StaticTable(list(counts), means.reshape(-1, embedder.dim), list(counts.values()))


def contextuality(
    texts: Iterable[str], embedder: Embedder, *, min_uses: int = 5, seed: int = 0
) -> dict[str, Contextuality]:
    """Measure how much each word's vector changes with its context.

    Args:
        texts: Raw texts.
        embedder: An `Embedder`.
        min_uses: Words with fewer uses are left out.
        seed: Decides which 100 uses of a common word are measured.

    Returns:
        A dict from each word to its measures.

    Raises:
        ValueError: No word is used often enough.
    """
    check_embedder(embedder)
    require_at_least(2, min_uses=min_uses)
    rng, counts = random.Random(seed), Counter[str]()
    # The empty string, which is no token, collects the sample of all tokens.
    samples: dict[str, list[Array]] = defaultdict(list)
    for document in embedder.embed_documents(texts):
        for token, vector in zip(document.tokens, document.vectors, strict=True):
            for key, room in ((token, _USES_KEPT), ("", _BASELINE_TOKENS)):
                counts[key] += 1
                if counts[key] <= room:
                    samples[key].append(vector.copy())
                elif (place := rng.randrange(counts[key])) < room:
                    samples[key][place] = vector.copy()
    words = [word for word, count in counts.most_common() if word and count >= min_uses]
    if not words:
        raise ValueError(f"No word occurs {min_uses} times. Give more text, or lower `min_uses=`.")
    baseline = _measures(samples[""])
    return {
        word: Contextuality(counts[word], *(_measures(samples[word]) - baseline).tolist())
        for word in words
    }


def _measures(sample: list[Array]) -> Array:
    vectors = np.array(sample, np.float64)
    products = vectors @ vectors.T
    lengths = np.sqrt(np.diag(products))
    cosines = (products / np.outer(lengths, lengths))[np.triu_indices(len(sample), 1)]
    return np.array([cosines.mean(), np.linalg.eigvalsh(products)[-1] / np.trace(products)])
