"""Frozen records of a sequence tagger's weights, and their `.npz` form."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bubs.arrays import Array, Floats
from bubs.errors import ModelFileError
from bubs.files import PathLike
from bubs.models.archive import read_archive, write_archive
from bubs.models.byte_pairs import BytePairVectors, checked_byte_pairs
from bubs.models.limits import MAX_STACKED, check_count
from bubs.models.npz import pack_parts, unpack_parts
from bubs.models.parts import (
    CharacterModel,
    Linear,
    Recurrent,
    checked_array,
    checked_linear,
    checked_recurrent,
    linear_arrays,
    recurrent_arrays,
)
from bubs.models.pooled import PooledMemory, checked_memory
from bubs.models.presets import BUNDLED_MODELS
from bubs.models.word_vectors import WordVectors, checked_words
from bubs.text.tokenizers import DEFAULT_TOKENIZER, tokenizer_of_first_releases

StaticVectors: TypeAlias = WordVectors | BytePairVectors
Embedding: TypeAlias = CharacterModel | StaticVectors | PooledMemory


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

    def for_scaled_inputs(self, scale: Floats, shift: Floats) -> "Head":
        """Return the head that gives for `inputs` what this gives for `inputs * scale + shift`."""
        return self._with_first(lambda first: Linear(first.kernel * scale[:, None], first(shift)))

    def for_other_columns(self, columns: Array) -> "Head":
        """Return the head for inputs that hold these of its columns. It ignores one numbered -1."""
        return self._with_first(
            lambda first: Linear(np.pad(first.kernel, ((0, 1), (0, 0)))[columns], first.bias)
        )

    def _with_first(self, change: Callable[[Linear], Linear]) -> "Head":
        if self.reprojection:
            return replace(self, reprojection=change(self.reprojection))
        if not self.layers:
            return replace(self, scores=change(self.scores))
        forward, backward = (replace(side, input=change(side.input)) for side in self.layers[0])
        return replace(self, layers=((forward, backward), *self.layers[1:]))


@dataclass(frozen=True, eq=False, repr=False)
class TaggerModel:
    """A head, and the embeddings whose vectors it takes, in this order."""

    model_name: str
    embeddings: tuple[Embedding, ...]
    head: Head
    tokenizer: str = DEFAULT_TOKENIZER
    scheme: str | None = None  # Where it is not to be guessed from the tags.
    history: tuple[dict[str, float], ...] = ()
    name_types: tuple[str, ...] = ()  # Their spans in raw text hold no address or outer mark.

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "name_types" not in state:
            state["tokenizer"] = tokenizer_of_first_releases(state.get("tokenizer", "segtok"))
        vars(self).update(state)


def character_models(embeddings: Sequence[Embedding]) -> tuple[CharacterModel, ...]:
    """Return the character models among some embeddings."""
    return tuple(each for each in embeddings if isinstance(each, CharacterModel))


def table_from_config(config: Mapping[str, Any]) -> StaticVectors:
    """Undo a table's `to_config`, with vectors of zeros that take no memory."""
    kind = WordVectors if "rows" in config else BytePairVectors
    return kind.from_config(config, np.broadcast_to(np.float32(0), config["shape"]))


def refuse_pooled(embeddings: Sequence[Embedding], purpose: str) -> None:
    """Refuse a stack with a memory, for a purpose such as "An ONNX file"."""
    if any(isinstance(each, PooledMemory) for each in embeddings):
        raise ModelFileError(
            f"{purpose} cannot hold PooledFlairEmbeddings, whose vectors depend on the other "
            "sentences of a call. bubs.Tagger and `bubs tag` run such a tagger."
        )


def write_tagger(tagger: TaggerModel, path: PathLike, *, is_bundled: bool = False) -> None:
    """Write one file with all that tagging needs.

    A bundled tagger is stored as float16, and only names its language model if that is bundled.
    """
    parts = character_models(tagger.embeddings)
    header, arrays = pack_parts(tagger.model_name, parts)
    stack: list[Any] = []
    for index, embedding in enumerate(tagger.embeddings):
        if isinstance(embedding, CharacterModel):
            stack.append(None)  # It stands for the next of the parts.
            continue
        if isinstance(embedding, PooledMemory):
            entry, table_arrays = embedding.pack(index, parts.index(embedding.source))
        else:
            entry, table_arrays = embedding.pack(index)
        stack.append(entry)
        arrays |= table_arrays
    header |= {"stack": stack, "tags": tagger.head.tags, "tokenizer": tagger.tokenizer}
    header |= {"scheme": tagger.scheme, "history": tagger.history, "name_types": tagger.name_types}
    arrays |= tagger.head.arrays()
    if is_bundled:
        arrays = {name: array.astype(np.float16) for name, array in arrays.items()}
        if tagger.model_name in BUNDLED_MODELS:
            header["bundled_model"] = tagger.model_name
            arrays = {name: arrays[name] for name in arrays if not name.startswith("part")}
    write_archive(path, "tagger", header, arrays)


def read_tagger(path: Path) -> TaggerModel:
    """Undo `write_tagger`. Earlier versions only lack some of its entries."""
    header, arrays = read_archive(path)
    if header.get("kind") != "tagger":
        raise ModelFileError(f"it holds a {header.get('kind', 'language model')}")
    check_count("stacked embeddings", len(header["stack"]), MAX_STACKED)
    embeddings = tuple(_unpack_stack(header, arrays))
    head = Head.from_arrays(
        list(map(str, header["tags"])), sum(each.dim for each in embeddings), arrays
    )
    history = tuple(map(dict, header.get("history", ())))
    name, tokenizer = str(header["name"]), str(header["tokenizer"])
    if header["version"] < 4:
        tokenizer = tokenizer_of_first_releases(tokenizer)
    name_types = tuple(map(str, header.get("name_types", ())))
    return TaggerModel(name, embeddings, head, tokenizer, header.get("scheme"), history, name_types)


def _unpack_stack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Iterator[Embedding]:
    parts = unpack_parts(header, arrays) if header["parts"] else ()
    if header["stack"].count(None) != len(parts):
        raise ModelFileError("its stack does not list each of its character models once")
    unplaced = list(parts)
    for index, entry in enumerate(header["stack"]):
        name = f"words{index}"
        match entry:
            case None:
                yield unplaced.pop(0)
            case dict():
                yield checked_words(entry, arrays, name)
            case ["byte pairs", bool(zeroes_digits)]:
                model = arrays[f"pieces{index}"].tobytes()
                yield checked_byte_pairs(model, zeroes_digits, arrays, name)
            case ["pooled", int(part), str(pooling), bool(only_capitalized), dict(counts)]:
                yield checked_memory(parts[part], pooling, only_capitalized, counts, arrays[name])
            case _:
                raise ModelFileError(f"embedding {index} of its stack is of no known kind")
