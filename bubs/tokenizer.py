"""bubs 0.1.0's tokenizer. New code is better served by `bubs.tokenize`."""

from collections.abc import Iterator
from functools import cache

from bubs.errors import require_at_least
from bubs.text.fitting import cut_spans
from bubs.text.tokenizers import Bounds, Segtok
from bubs.text.tokens import check_text

_segtok = cache(Segtok)


class RegexTokenizer:
    """segtok, with URLs and e-mail addresses kept whole, and possessives split off."""

    def __init__(self, max_characters_per_token: int | None = None) -> None:
        if max_characters_per_token is not None:
            require_at_least(1, max_characters_per_token=max_characters_per_token)
        self._max_characters_per_token = max_characters_per_token

    def word_tokenize(self, text: str) -> Iterator[str]:
        """Yield the tokens of one sentence."""
        return (text[start:end] for start, end in self._spans(check_text(text)))

    def sentence_tokenize(self, text: str) -> Iterator[str]:
        """Yield the sentences of a text."""
        spans = _segtok().sentence_spans(check_text(text))
        return (text[start:end] for start, end in spans)

    def tokenize(self, text: str) -> tuple[list[list[str]], list[list[Bounds]]]:
        """Return each sentence's tokens, and their spans from that sentence's start."""
        tokens, spans = [], []
        for sentence in self.sentence_tokenize(text):
            spans.append(self._spans(sentence))
            tokens.append([sentence[start:end] for start, end in spans[-1]])
        return tokens, spans

    def _spans(self, sentence: str) -> list[Bounds]:
        spans = _segtok().token_spans(sentence, (0, len(sentence)))
        return list(cut_spans(spans, self._max_characters_per_token))
