"""A spaCy pipeline as the teacher. It reads the raw sentences, with its own tokenizer."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.chunks import chunked
from bubs.distillation.teachers.base import Teacher, TeacherOutput
from bubs.distillation.text import Sentence
from bubs.engine.threads import map_on_threads
from bubs.errors import ModelFileError, ModelNotFoundError, needs_extra
from bubs.tags.schemes import span_tags

with needs_extra("spacy"):
    import spacy
    from thinc.api import get_current_ops

_COMPONENTS = 256
_PIECES_PER_BATCH = 320  # So few that a layer's inputs stay in the cache.
# These give nothing that a statistical entity recognizer needs. A ruler's patterns may.
_GRAMMAR = ("tagger", "morphologizer", "parser", "senter", "attribute_ruler", "lemmatizer")


class SpacyTeacher(Teacher):
    """Gives entities or, if the pipeline finds none, parts of speech. Also its last layer."""

    def __init__(self, name: str, threads: int, *, is_exact: bool = False) -> None:
        has_gpu = spacy.prefer_gpu()
        try:
            self._nlp = nlp = spacy.load(name)
        except OSError as error:
            raise ModelNotFoundError(
                f"spaCy has no pipeline {name}. Install it, or name its folder."
            ) from error
        metas = {pipe: nlp.get_pipe_meta(pipe) for pipe in nlp.pipe_names}
        self._field = _field_set_by(name, list(metas.values()))
        factories = {meta.factory for meta in metas.values()}
        if self._field == "ents" and not any("ruler" in kind for kind in factories - {*_GRAMMAR}):
            nlp.select_pipes(disable=[pipe for pipe in metas if metas[pipe].factory in _GRAMMAR])
        if _token_vectors(nlp("A")) is not None:
            self.components = [(_COMPONENTS, 1.0)]
        self.size = sum(file.stat().st_size for file in Path(nlp.path).rglob("*"))
        self._int8, self._threads = None, 1
        if (modules := list(_torch_modules(nlp))) and not (is_exact or has_gpu):
            from bubs.distillation.teachers.int8 import Int8Products

            self._int8, self._threads = Int8Products(modules), threads
            for module in modules:
                # Thinc turns dropout on after each batch, while another thread's is under way.
                module.eval().train = lambda mode=True: None

    def read(self, sentences: Sequence[Sentence]) -> TeacherOutput:
        docs = self._docs([_on_one_line(sentence.text) for sentence in sentences])
        tags: list[str] = []
        vectors = []
        for sentence, doc in zip(sentences, docs, strict=True):
            # Each of our tokens takes the values of spaCy's token that has its first character.
            starts = [token.idx for token in doc]
            theirs = np.searchsorted(starts, sentence.offsets[:, 0], "right") - 1
            tags += self._tags(doc, theirs)
            if (token_vectors := _token_vectors(doc)) is not None:
                vectors.append(token_vectors[theirs])
        return TeacherOutput.of_tags(tags, [np.concatenate(vectors)] if vectors else [])

    def _docs(self, texts: list[str]) -> list[Any]:
        """Run the pipeline on batches of like length, so that little padding is computed."""
        docs = list(map(self._nlp.make_doc, texts))
        lengths = _lengths_in_pieces(self._nlp, docs)
        order = np.argsort(lengths, kind="stable").tolist()

        def run(rows: list[int]) -> list[Any]:
            return list(self._nlp.pipe([docs[row] for row in rows], batch_size=len(rows)))

        batches = [(rows,) for rows in chunked(order, lengths.__getitem__, _PIECES_PER_BATCH)]
        with self._one_torch_thread():
            results = list(chain(*map_on_threads(run, batches, self._threads)))
        if self._int8:
            self._int8.start()
        return [results[position] for position in np.argsort(order)]

    def _tags(self, doc: Any, theirs: Integers) -> list[str]:
        if self._field != "ents":
            return [getattr(doc[index], f"{self._field}_") or "X" for index in theirs.tolist()]
        tags = ["O"] * len(theirs)
        for entity in doc.ents:
            first, stop = np.searchsorted(theirs, [entity.start, entity.end])
            if first < stop:
                tags[first:stop] = span_tags(stop - first, entity.label_)
        return tags

    def _one_torch_thread(self) -> Any:
        if not self._int8:
            return nullcontext()
        from bubs.distillation.teachers.int8 import torch_threads

        return torch_threads(1)


def _field_set_by(name: str, metas: Sequence[Any]) -> str:
    assigned = {field for meta in metas for field in meta.assigns}
    for field, attribute in {"ents": "doc.ents", "pos": "token.pos", "tag": "token.tag"}.items():
        if attribute in assigned:
            return field
    raise ModelFileError(f"The pipeline {name} sets neither entities nor parts of speech.")


def _on_one_line(text: str) -> str:
    """Keep the offsets, but give spaCy no token for a line break, and no lone surrogate."""
    return "".join(" " if c.isspace() else c for c in text).encode(errors="replace").decode()


def _token_vectors(doc: Any) -> Floats | None:
    """Return the means of a transformer's pieces, or else the tok2vec's output, if there is one."""
    to_numpy = get_current_ops().to_numpy
    output = doc._.trf_data if doc.has_extension("trf_data") else None
    if (pieces := getattr(output, "last_hidden_layer_state", None)) is None:
        return to_numpy(doc.tensor) if doc.tensor.size else None
    counts = to_numpy(pieces.lengths)
    sums = np.zeros((len(counts), pieces.data.shape[1]), np.float32)
    has_pieces = counts > 0
    sums[has_pieces] = np.add.reduceat(
        to_numpy(pieces.data), (counts.cumsum() - counts)[has_pieces]
    )
    means: Floats = sums / np.maximum(counts, 1, dtype=np.float32)[:, None]
    return means


def _lengths_in_pieces(nlp: Any, docs: list[Any]) -> list[int]:
    """Count a transformer's word pieces, or else the tokens."""
    for layer in _layers(nlp):
        if layer.has_ref("piece_encoder"):
            return [len(pieces.data) for pieces in layer.get_ref("piece_encoder").predict(docs)]
    return list(map(len, docs))


def _torch_modules(nlp: Any) -> Iterator[Any]:
    for shim in (shim for layer in _layers(nlp) for shim in layer.shims):
        # Thinc has no public name for the model that a shim wraps.
        if hasattr(shim._model, "modules"):
            yield shim._model


def _layers(nlp: Any) -> Iterator[Any]:
    for _, pipe in nlp.pipeline:
        if hasattr(getattr(pipe, "model", None), "walk"):
            yield from pipe.model.walk()
