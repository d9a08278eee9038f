"""Frozen records of a sequence tagger's weights, and their `.npz` form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from bubs.arrays import Array, Floats
from bubs.errors import ModelFileError
from bubs.files import PathLike
from bubs.models.archive import read_archive, write_archive
from bubs.models.npz import pack_model, unpack_model
from bubs.models.records import (
    CharacterModel,
    LanguageModel,
    Linear,
    Recurrent,
    checked_array,
    checked_linear,
    checked_recurrent,
    linear_arrays,
    recurrent_arrays,
)
from bubs.models.word_vectors import WordVectors

Embedding: TypeAlias = CharacterModel | WordVectors


@dataclass(frozen=True, eq=False)
class Transitions:
    """A CRF's scores for the first tag, for each pair as `[from, to]`, and for the last tag."""

    start: Floats
    pairs: Floats
    end: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Head:
    """From token vectors to tags: a linear layer, bidirectional layers, scores and a CRF.

    All but the scores are optional.
    """

    tags: tuple[str, ...]
    reprojection: Linear | None
    layers: tuple[tuple[Recurrent, Recurrent], ...]
    scores: Linear
    crf: Transitions | None

    def arrays(self) -> dict[str, Floats]:
        """Return all weights under the names that `from_arrays` takes."""
        arrays = linear_arrays("reprojection", self.reprojection) | linear_arrays(
            "scores", self.scores
        )
        for index, (forward, backward) in enumerate(self.layers):
            arrays |= recurrent_arrays(f"forward{index}", forward)
            arrays |= recurrent_arrays(f"backward{index}", backward)
        return arrays | {
            f"crf.{name}": array for name, array in (vars(self.crf) if self.crf else {}).items()
        }

    @classmethod
    def from_arrays(cls, tags: Sequence[str], width: int, arrays: Mapping[str, Array]) -> "Head":
        """Build the head for vectors of this width, checking every shape."""
        reprojection = crf = None
        if "reprojection.kernel" in arrays:
            reprojection = checked_linear(arrays, "reprojection", width, None)
            width = len(reprojection.bias)
        layers: list[tuple[Recurrent, Recurrent]] = []
        while f"forward{len(layers)}.kernel" in arrays:
            forward, backward = (
                checked_recurrent(arrays, f"{side}{len(layers)}", width)
                for side in ("forward", "backward")
            )
            layers.append((forward, backward))
            width = forward.units + backward.units
        count = len(tags)
        if "crf.pairs" in arrays:
            start, end = (checked_array(arrays, f"crf.{name}", count) for name in ("start", "end"))
            crf = Transitions(start, checked_array(arrays, "crf.pairs", count, count), end)
        return cls(
            tuple(tags),
            reprojection,
            tuple(layers),
            checked_linear(arrays, "scores", width, count),
            crf,
        )


@dataclass(frozen=True, eq=False, repr=False)
class TaggerModel:
    """A head, and the embeddings whose vectors it takes, in this order."""

    model_name: str
    embeddings: tuple[Embedding, ...]
    head: Head
    tokenizer: str = "segtok"


def language_model_of(name: str, embeddings: Sequence[Embedding]) -> LanguageModel:
    """Return the character models among some embeddings."""
    return LanguageModel(
        name, tuple(each for each in embeddings if isinstance(each, CharacterModel))
    )


def write_tagger(tagger: TaggerModel, path: PathLike) -> None:
    """Write one file with all that tagging needs."""
    header, arrays = pack_model(language_model_of(tagger.model_name, tagger.embeddings))
    # In the stack, null stands for the next character model.
    stack = [each.rows if isinstance(each, WordVectors) else None for each in tagger.embeddings]
    for index, each in enumerate(tagger.embeddings):
        if isinstance(each, WordVectors):
            arrays[f"words{index}"] = each.table
    header |= {"stack": stack, "tags": tagger.head.tags, "tokenizer": tagger.tokenizer}
    write_archive(path, "tagger", header, arrays | tagger.head.arrays())


def read_tagger(path: Path) -> TaggerModel:
    """Undo `write_tagger`."""
    header, arrays = read_archive(path)
    if header.get("kind") != "tagger":
        raise ModelFileError(f"it holds a {header.get('kind', 'language model')}")
    parts = iter(unpack_model(header, arrays).parts if header["parts"] else ())
    embeddings = tuple(
        next(parts) if rows is None else checked_words(rows, arrays, f"words{index}")
        for index, rows in enumerate(header["stack"])
    )
    head = Head.from_arrays(
        list(map(str, header["tags"])), sum(each.dim for each in embeddings), arrays
    )
    return TaggerModel(str(header["name"]), embeddings, head, str(header["tokenizer"]))


def checked_words(rows: dict[str, int], arrays: Mapping[str, Array], name: str) -> WordVectors:
    """Pair words with a table, checking that each has a row in it."""
    table = checked_array(arrays, name, None, None)
    if not all(isinstance(row, int) and 0 <= row < len(table) for row in rows.values()):
        raise ModelFileError("a word has no row among the word vectors")
    return WordVectors(rows, table)
