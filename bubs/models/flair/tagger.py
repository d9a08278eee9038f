"""Flair's `SequenceTagger` files, of every generation."""

from pathlib import Path
from typing import Any

from bubs.arrays import Array
from bubs.errors import ModelFileError
from bubs.models.flair.embeddings import read_embeddings
from bubs.models.flair.inert_pickle import Inert
from bubs.models.flair.language_model import read_dictionary
from bubs.models.flair.stacks import tagger_stack
from bubs.models.flair.state_dict import StateDict
from bubs.models.flair.torch_files import TorchFile
from bubs.models.tagger import Head, TaggerModel


def read_flair_tagger(path: Path, name: str) -> TaggerModel:
    """Read a tagger, or name the embedding, setting or tensor that bubs cannot follow."""
    file = TorchFile(path)
    state, settings = StateDict.of(file), file.content
    if "document_embeddings" in settings:
        raise ModelFileError("it is a TextClassifier, which bubs.classifier_from_flair opens")
    if "tag_dictionary" not in settings:
        raise ModelFileError("it is a file of Flair's, but not a SequenceTagger")
    tags = read_dictionary(settings["tag_dictionary"])
    arrays = _recurrent(settings, state) | state.linear("linear", "scores")
    if settings.get("reproject_embeddings", True):
        arrays |= state.linear("embedding2nn", "reprojection")
    if settings["use_crf"]:
        pairs = state["transitions" if "transitions" in state else "crf.transitions"].T
        start, end = pairs[tags.index("<START>")], pairs[:, tags.index("<STOP>")]
        arrays |= {"crf.start": start, "crf.pairs": pairs, "crf.end": end}
    embeddings = read_embeddings(tagger_stack(settings, state), file)
    state.ignore("loss_function.weight")
    state.refuse_unused()
    width = sum(embedding.dim for embedding in embeddings)
    return TaggerModel(name, embeddings, Head.from_arrays(tags, width, arrays), "segtok")


def _recurrent(settings: dict[str, Any], state: StateDict) -> dict[str, Array]:
    # Up to 0.10 Flair starts from these. 0.11 drops the setting, and later releases store it
    # again, beside embeddings that are no longer pickled objects, but never use it.
    is_old = isinstance(settings["embeddings"], Inert)
    if is_old and settings["use_rnn"] and settings.get("train_initial_hidden_state"):
        raise ModelFileError("it uses train_initial_hidden_state, which bubs does not support")
    state.ignore("lstm_init_h", "lstm_init_c")
    if not settings["use_rnn"]:
        state.ignore("rnn.")  # Flair 0.2 makes one all the same.
        return {}
    arrays = state.recurrent("forward")
    if not state.is_bidirectional:
        raise ModelFileError("it uses bidirectional=False, which bubs does not support")
    return arrays | state.recurrent("backward", "_reverse")
