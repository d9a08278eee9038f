"""The tokenizer for a new tagger: the coarsest of ours whose tokens can spell the gold spans.

A tagger tags whole tokens, so it can find `500` in `500mg` only if its tokenizer cuts there.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain

from bubs.tagging.data.alignment import off_borders
from bubs.tagging.data.corpus import AnnotatedText, Corpus
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.text.tokenizers import DEFAULT_TOKENIZER, FINE_TOKENIZER, FIRST_GRAPH_TOKENIZER, Bounds
from bubs.text.tokens import tokenize

# Fewer spans than this inside tokens are slips of the mouse, and no reason to cut every word.
_LEAST_SHARE = 0.005
# In these scripts no space sets a name apart from the word or the particle beside it.
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_JOINED_WORDS = re.compile(r"[^\W_][-/][^\W_]")
_SPLIT_WORDS = re.compile(r"(?<=[^\W_]) [-/] ?(?=[^\W_])|(?<=[^\W_])[-/] (?=[^\W_])")


def choose_tokenizer(
    corpus: Corpus, start_tokenizer: str | None, split: str
) -> tuple[str, list[str]]:
    """Return the tokenizer for this training data, and a line that says why if it is a finer one.

    Args:
        corpus: The training data.
        start_tokenizer: That of the tagger which is trained further, if any.
        split: Where sentences end.
    """
    coarse = start_tokenizer or DEFAULT_TOKENIZER
    if coarse not in (DEFAULT_TOKENIZER, FIRST_GRAPH_TOKENIZER):
        return coarse, []
    is_new = start_tokenizer is None
    if is_new and not corpus.texts and all(len(token) == 1 for token in chain(*corpus.sentences)):
        return "characters", []

    scheme = TagScheme.of(chain(*corpus.tags))
    span_count = sum(len(annotated.spans) for annotated in corpus.texts)
    span_count += sum(len(list(scheme.spans(tags))) for tags in corpus.tags)
    need_fine = list(_spans_at_hyphens(corpus, scheme))
    need_characters = []
    for annotated in corpus.texts:
        inside_coarse, inside_fine = _spans_inside_tokens(annotated, coarse, split)
        text = annotated.text
        need_fine += [text[slice(*span)] for span in inside_coarse if span not in inside_fine]
        need_characters += [text[slice(*span)] for span in inside_fine if _is_unspaced(text, span)]

    # Characters make sentences several times as long, so a few quoted names do not call for them.
    if is_new and 5 * len(need_characters) > span_count:
        return "characters", [_note("characters", sorted(need_characters), span_count)]
    if need_fine and len(need_fine) >= _LEAST_SHARE * span_count:
        return FINE_TOKENIZER, [_note(FINE_TOKENIZER, need_fine, span_count)]
    return coarse, []


def _spans_inside_tokens(
    annotated: AnnotatedText, coarse: str, split: str
) -> tuple[list[Bounds], set[Bounds]]:
    """Return the spans that the coarse tokenizer cannot spell, and those that neither can."""
    spans = [(span.start, span.end) for span in annotated.spans if annotated.is_on_text(span)]
    if spans:
        spans = off_borders(tokenize(annotated.text, coarse, split=split), spans)
    if not spans:
        return [], set()
    return spans, set(off_borders(tokenize(annotated.text, FINE_TOKENIZER, split=split), spans))


def _spans_at_hyphens(corpus: Corpus, scheme: TagScheme) -> Iterator[str]:
    """Yield the spans of tokenized data that end inside a word such as `London - based`.

    Tokens do not show where the spaces were. In data that mostly keeps such words whole, a hyphen
    that stands alone is a dash.
    """
    lines = [" ".join(tokens) for tokens in corpus.sentences]
    split_words = sum(len(_SPLIT_WORDS.findall(line)) for line in lines)
    joined_words = sum(len(_JOINED_WORDS.findall(line)) for line in lines)
    if scheme.name == PLAIN or split_words <= joined_words:
        return
    for tokens, tags in zip(corpus.sentences, corpus.tags, strict=True):
        for first, stop, _ in scheme.spans(tags):
            before = "".join(tokens[max(first - 2, 0) : first])[-2:] + tokens[first][:1]
            after = tokens[stop - 1][-1:] + "".join(tokens[stop : stop + 2])[:2]
            if _JOINED_WORDS.fullmatch(before) or _JOINED_WORDS.fullmatch(after):
                yield " ".join(tokens[first:stop])


def _is_unspaced(text: str, span: Bounds) -> bool:
    neighbours = text[max(span[0] - 1, 0) : span[0]] + text[span[1] : span[1] + 1]
    return any(unicodedata.name(letter, "").startswith(_UNSPACED_SCRIPTS) for letter in neighbours)


def _note(tokenizer: str, spans: Sequence[str], span_count: int) -> str:
    return (
        f"The tokenizer is {tokenizer!r}, as {len(spans):,} of the {span_count:,} spans, such as "
        f"{spans[0][:40]!r}, start or end inside a word."
    )
