"""How much of a call could not use more cores: `python -m benchmarks.speed.serial FILE`.

It runs on one thread, and gives two shares of the time. The first is outside the parts that are
spread over threads. The second is outside the native kernels: an upper bound, which also counts
NumPy's work in those parts. FILE is CoNLL, whose sentences are joined into raw texts.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest import mock

import click

import bubs
from benchmarks.batching import as_text
from benchmarks.speed.process import timed
from bubs.engine import _native, engine
from bubs.engine.head import HeadRunner

SPREAD = [(engine, "run_jobs"), (HeadRunner, "_predict")]
KERNELS = [(_native, name) for name in ("advance", "multiply", "multiply_packed", "viterbi")]


def shares_outside(results: Iterator[Any]) -> str:
    def clocked(function: Callable[..., Any], times: list[float]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            result, seconds = timed(function, *arguments)
            times.append(seconds)
            return result

        return call

    spread: list[float] = []
    native: list[float] = []
    with ExitStack() as stack:
        for places, times in ((SPREAD, spread), (KERNELS, native)):
            for owner, name in places:
                call = clocked(getattr(owner, name), times)
                stack.enter_context(mock.patch.object(owner, name, call))
        seconds = timed(deque, results, 0)[1]
    on_one, outside = (1 - sum(times) / seconds for times in (spread, native))
    return f"{on_one:.1%} on one thread only, {outside:.1%} outside the kernels"


@click.command(help=__doc__)
@click.argument("file")
def main(file: str) -> None:
    texts = list(map(as_text, bubs.read_conll(file)[0]))
    # The first call meets the tokenizer as a new process does, before it knows any word.
    tagger = bubs.Tagger.load("bubs-ner", threads=1)
    tagger.tag("A warm-up.")
    click.echo(f"tag_texts, bubs-ner: {shares_outside(tagger.tag_texts(texts))}")
    for name in ("bubs-en-small", "bubs-en"):
        documents = bubs.Embedder(name, compute_type="int8", threads=1).embed_documents(texts)
        click.echo(f"embed_documents, {name} in int8: {shares_outside(documents)}")


if __name__ == "__main__":
    main()
