"""The uses of one word, and its senses among them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np

from bubs.arrays import Array, Floats
from bubs.chunks import chunked
from bubs.engine.embedder import Embedder, check_embedder
from bubs.errors import needs_extra, require_at_least
from bubs.readers.documents import Record
from bubs.text.tokens import check_text, check_texts, tokenize

with needs_extra("plot"):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

_MOST_SENSES = 6
_USES_PER_CHOSEN_SENSE = 3
_SILHOUETTE_USES = 2000


@dataclass(frozen=True, eq=False)
class Use:
    """One occurrence of a word, from `find_uses`.

    Attributes:
        text: The whole text that it is in.
        start: Where the word starts in it.
        end: Where it ends.
        vector: Its vector there.
        id: The text's id, if the input had ids.
        document: The text's number, from 0.
        file: The text's file, if the input had several.
    """

    text: str
    start: int
    end: int
    vector: Floats = field(repr=False)
    id: str | None = None
    document: int | None = None
    file: str | None = None

    def in_context(self, width: int = 50) -> str:
        """Show the word in brackets, among its neighbours.

        Args:
            width: The most characters on each side.

        Returns:
            One line of text.
        """
        before = self.text[max(0, self.start - width - 1) : self.start]
        after = self.text[self.end : self.end + width + 1]
        # A side that had to be cut ends at a whole word, if it has one.
        before = (before.partition(" ")[2] or before[1:]) if len(before) > width else before
        after = (after.rpartition(" ")[0] or after[:-1]) if len(after) > width else after
        return " ".join(f"{before}[{self.text[self.start : self.end]}]{after}".split())


def find_uses(word: str, texts: Iterable[str], embedder: Embedder) -> list[Use]:
    """Find and embed every use of a word.

    Args:
        word: The word, which is matched in any letter case.
        texts: Raw texts. Sentences without the word are not embedded.
        embedder: An `Embedder`.

    Returns:
        The uses, in order.

    Raises:
        ValueError: The word never occurs.
    """
    return uses_in(map(Record, check_texts(texts)), check_text(word, "The word"), embedder)


def uses_in(records: Iterable[Record], word: str | None, embedder: Embedder) -> list[Use]:
    """Like `find_uses`, for the documents of files. With no word, every token is a use."""
    check_embedder(embedder)
    uses = []
    for chunk in chunked(_sentences_with(word, records, embedder), lambda item: len(item[2])):
        arrays = embedder.embed_tokens(tokens for _, _, tokens, _, _ in chunk)
        for (number, record, _, offsets, hits), vectors in zip(chunk, arrays, strict=True):
            for (start, end), vector in zip(offsets[hits].tolist(), vectors[hits], strict=True):
                uses.append(Use(record.text, start, end, vector, record.id, number, record.file))
    if word is None and not uses:
        raise ValueError("The text is blank.")
    if word is not None and not uses:
        pieces = tokenize(word, embedder.tokenizer).tokens
        hint = f" The tokenizer splits it into {pieces}: name one." if len(pieces) > 1 else ""
        raise ValueError(f"{word!r} never occurs as a token.{hint}")
    return uses


def _sentences_with(
    word: str | None, records: Iterable[Record], embedder: Embedder
) -> Iterator[tuple[int, Record, list[str], Array, list[int]]]:
    """Yield a sentence's document and its number, its tokens and offsets, and the word's places."""
    wanted = _folded(word or "")
    for number, record in enumerate(records):
        if wanted not in _folded(record.text):
            continue
        tokenized = record.tokenized(embedder.tokenizer, embedder.split)
        for sentence in tokenized.sentences:
            tokens = tokenized.tokens[sentence]
            hits = [i for i, token in enumerate(tokens) if word is None or _folded(token) == wanted]
            if hits:
                yield number, record, tokens, tokenized.offsets[sentence], hits


def _folded(text: str) -> str:
    return normalize("NFD", text).casefold()


def sense_vectors(vectors: Array, among: Array | None = None) -> Floats:
    """Remove what a word's uses share, which is mostly its spelling.

    Args:
        vectors: The uses' vectors.
        among: Other uses, whose mean and spread are taken in place of their own.

    Returns:
        The vectors, centred, standardized and scaled to length 1.
    """
    among = vectors if among is None else among
    spread = among.std(0)
    centred = (vectors - among.mean(0)) / (spread + 0.01 * spread.mean() + 1e-12)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(lengths, 1e-12), np.float32)


def senses(uses: Sequence[Use], count: int | None = None, *, seed: int = 0) -> list[list[Use]]:
    """Group a word's uses into senses. Copies of a use count once.

    Args:
        uses: From `find_uses`.
        count: How many senses there are. By default, the number from 2 to 6 that separates best.
        seed: Decides k-means's start.

    Returns:
        A list of uses for each sense. The largest sense comes first, and in each the most typical
        use.

    Raises:
        ValueError: There are fewer different uses than senses.
    """
    if count is not None:
        require_at_least(1, count=count)
    rows: dict[bytes, int] = {}
    row_of_use = [rows.setdefault(use.vector.tobytes(), len(rows)) for use in uses]
    different = len(rows)
    if count is None and different < 2:
        raise ValueError("Telling senses apart needs the word in two contexts or more.")
    if count and different < count:
        raise ValueError(f"{count} senses need as many different uses, but there are {different}.")
    firsts = np.unique(row_of_use, return_index=True)[1]
    vectors = sense_vectors(np.stack([uses[at].vector for at in firsts]))
    most = max(2, min(_MOST_SENSES, different // _USES_PER_CHOSEN_SENSE))
    fits = [
        KMeans(k, n_init=10, random_state=seed).fit(vectors)
        for k in ([count] if count else range(2, most + 1))
    ]
    if len(fits) > 1:
        fits.sort(key=lambda fit: -_silhouette(vectors, fit.labels_, seed))
    typicality = (vectors * fits[0].cluster_centers_[fits[0].labels_]).sum(1)
    labels, order = fits[0].labels_[row_of_use], np.argsort(-typicality[row_of_use], kind="stable")
    groups = [[uses[row] for row in order[labels[order] == label]] for label in np.unique(labels)]
    return sorted(groups, key=len, reverse=True)


def _silhouette(vectors: Array, labels: Array, seed: int) -> float:
    """Score a sample, which has a use of every group, however small."""
    sample = np.random.default_rng(seed).permutation(len(labels))[:_SILHOUETTE_USES]
    rows = np.union1d(sample, np.unique(labels, return_index=True)[1])
    return float(silhouette_score(vectors[rows], labels[rows]))


def nearest(use: Use, uses: Sequence[Use]) -> list[tuple[Use, float]]:
    """Rank the other uses of a word by how like this one they are.

    Args:
        use: One use.
        uses: All uses of the word.

    Returns:
        Pairs of a use and its cosine, the nearest first.
    """
    others = [each for each in uses if each is not use]
    vectors = sense_vectors(np.stack([each.vector for each in (use, *others)]))
    ranked = zip(others, (vectors[1:] @ vectors[0]).tolist(), strict=True)
    return sorted(ranked, key=lambda pair: -pair[1])
