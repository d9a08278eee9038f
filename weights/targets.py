"""Write BERT's vectors for the space-separated tokens of TEXT, as `bubs train-lm --targets` takes.

They are principal components of its layer 8. This needs the `distill` extra.
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import click
import numpy as np

from bubs.arrays import Floats
from bubs.chunks import chunked, split_rows
from bubs.distillation.components import principal_components
from bubs.distillation.teachers.hugging_face import HuggingFaceTeacher
from bubs.distillation.text import Sentence
from bubs.engine.threads import available_cores
from bubs.files import replacing
from bubs.outputs import check_output
from bubs.readers.decoding import read_lines

TEACHER = "google-bert/bert-base-cased"
COMPONENTS = 256
SENTENCES_FOR_COMPONENTS = 2000


def bert_vectors(
    sentences: list[list[str]], name: str = TEACHER, depth: float = 2 / 3, is_exact: bool = False
) -> Iterator[Floats]:
    """Yield a `(tokens, width)` array for each sentence, from the layer at that depth."""
    teacher = HuggingFaceTeacher(
        name, available_cores(), is_exact=is_exact, by_depth={depth: (COMPONENTS, 1.0)}
    )
    for chunk in chunked(sentences, len):
        output = teacher.read(list(map(Sentence.of_tokens, chunk)))
        yield from split_rows(output.layers[-1], map(len, chunk))


@click.command(help=__doc__)
@click.argument("text", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
def main(text: Path, output: Path) -> None:
    check_output(output, text)
    sentences = [line.split() for _, line in read_lines(text) if line.strip()]
    vectors = bert_vectors(sentences)
    sample = list(islice(vectors, SENTENCES_FOR_COMPONENTS))
    (projection,) = principal_components([np.concatenate(sample)], [(COMPONENTS, 1.0)])
    with replacing(output) as temporary:
        shape = sum(map(len, sentences)), COMPONENTS
        targets = np.lib.format.open_memmap(temporary, "w+", np.float16, shape)
        places = split_rows(targets, map(len, sentences))
        for place, sentence_vectors in zip(places, chain(sample, vectors), strict=True):
            place[:] = projection(sentence_vectors)
        targets.flush()


if __name__ == "__main__":
    main()
