"""The bundled tagger against spaCy's small model, on raw text."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.process import THREADS, timed

BATCHES, ALONE, COLD = "Tagging raw text", "Tagging one sentence", "A cold start"
SPACY_CODE = "import spacy; nlp = spacy.load({!r}, exclude={!r}); print(nlp({!r}).ents)"
# Its entity recognizer has a network of its own, and needs none of these.
UNUSED = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]
# It imports these if they are installed, which most of its users would not pay for.
NOT_FOR_SPACY = ["torch", "tensorflow"]
TEXT = "Anna went to Paris."


class Tag(NamedTuple):
    """A system's call for many texts, and its call for one if that is timed too."""

    many: Callable[[list[str]], Any]
    one: Callable[[str], Any] | None


def spacy(work: dict[str, Any], batch_size: int, is_alone_too: bool) -> Tag:
    sys.modules.update(dict.fromkeys(NOT_FOR_SPACY))  # type: ignore[arg-type]
    import spacy

    nlp = spacy.load(work["spacy"], exclude=UNUSED)
    return Tag(
        lambda texts: [doc.ents for doc in nlp.pipe(texts, batch_size=batch_size)],
        (lambda text: nlp(text).ents) if is_alone_too else None,
    )


def ours(_: dict[str, Any], threads: int, kernel: str = "") -> Tag:
    os.environ["BUBS_KERNEL"] = kernel
    import bubs

    tagger = bubs.Tagger.load("bubs-ner", threads=threads)
    return Tag(lambda texts: list(tagger.tag_texts(texts)), tagger.tag)


def together(_: dict[str, Any]) -> Tag:
    import bubs

    names = enumerate(["bubs-ner", "bubs-pos", "bubs-ner"])
    taggers = {str(number): bubs.Tagger.load(name, threads=THREADS) for number, name in names}
    return Tag(lambda texts: list(bubs.tag_together(taggers, texts)), None)


SYSTEMS: dict[str, Callable[[dict[str, Any]], Tag] | None] = {
    "spaCy, `pipe`, 64": partial(spacy, batch_size=64, is_alone_too=True),
    "spaCy, `pipe`, 256": partial(spacy, batch_size=256, is_alone_too=False),
    "`bubs-ner`, one thread": partial(ours, threads=1),
    "`bubs-ner`, one thread, AVX2": partial(ours, threads=1, kernel="avx2"),
    "`bubs-ner`, two threads": partial(ours, threads=THREADS),
    "`bubs-ner`, two threads, AVX2": partial(ours, threads=THREADS, kernel="avx2"),
    "`bubs-ner` and two more, `tag_together`": together,
    "spaCy, a new process": None,
    "`bubs tag bubs-ner`": None,
}


def measure(name: str, folder: Path, work: dict[str, Any]) -> dict[str, float]:
    if not (load := SYSTEMS[name]):
        return _cold_start(name, work)
    tag = load(work)
    tag.many(work["raw_warm_up"])
    figures = {BATCHES: timed(tag.many, work["raw"])[1]}
    if tag.one:
        figures[ALONE] = sum(timed(tag.one, text)[1] for text in work["raw_alone"])
    return figures


def _cold_start(name: str, work: dict[str, Any]) -> dict[str, float]:
    command = ["-m", "bubs", "tag", "bubs-ner", "--text", TEXT]
    if name.startswith("spaCy"):
        without = f"import sys; sys.modules.update(dict.fromkeys({NOT_FOR_SPACY})); "
        command = ["-c", without + SPACY_CODE.format(work["spacy"], UNUSED, TEXT)]

    def run() -> int:
        process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert not status, f"{name} failed."
        return usage.ru_maxrss * 1024

    peak, seconds = timed(run)
    return {COLD: seconds, "memory": peak}
