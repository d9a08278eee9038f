"""How much of a call could not use more cores: `python -m benchmarks.speed.serial FILE`.

On one thread, all time outside the native kernels is counted. That is an upper bound, as some of
NumPy's work runs side by side too. FILE is CoNLL, whose sentences are joined into raw texts.
"""

import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import click

import bubs
from benchmarks.batching import as_text
from benchmarks.speed.process import timed
from bubs.engine import _native


def share_outside_kernels(work: Callable[[], Any]) -> float:
    inside: list[float] = []

    def clocked(function: Any) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            started = time.perf_counter()
            function(*arguments)
            inside.append(time.perf_counter() - started)

        return call

    kernels = {name: clocked(getattr(_native, name)) for name in ("advance", "multiply")}
    with mock.patch.multiple(_native, **kernels):  # type: ignore[call-overload]
        seconds = timed(work)[1]
    return 1 - sum(inside) / seconds


@click.command(help=__doc__)
@click.argument("file")
def main(file: str) -> None:
    texts = list(map(as_text, bubs.read_conll(file)[0]))
    tagger = bubs.Tagger.load("bubs-ner", threads=1)
    share = share_outside_kernels(lambda: list(tagger.tag_texts(texts)))
    click.echo(f"tag_texts, bubs-ner: {share:.0%}")
    for name in ("bubs-en-small", "bubs-en"):
        embed = bubs.Embedder(name, compute_type="int8", threads=1).embed_documents
        share = share_outside_kernels(lambda embed=embed: sum(1 for _ in embed(texts)))  # type: ignore[misc]
        click.echo(f"embed_documents, {name} in int8: {share:.0%}")


if __name__ == "__main__":
    main()
