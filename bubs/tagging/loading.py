"""From every way of naming a tagger to its weights."""

import difflib
from collections.abc import Sequence
from typing import Any

from bubs.engine.kernels import is_native
from bubs.errors import ModelFileError, ModelNotFoundError, require_one_of, warn
from bubs.files import PathLike
from bubs.models.archive import is_archive
from bubs.models.flair.tagger import read_flair_tagger
from bubs.models.limits import check_parts, reading_model
from bubs.models.loading import locate_file
from bubs.models.locations import task_model_named
from bubs.models.presets import preset_named
from bubs.models.tagger import TaggerModel, character_models, read_tagger
from bubs.models.task_models import task_models
from bubs.tags.schemes import SCHEMES
from bubs.text.tokenizers import TOKENIZERS


def load_tagger(source: PathLike, tags: Sequence[str] | None = None) -> TaggerModel:
    """Return a tagger's weights. `tags` are for a `.keras` file that does not name them."""
    if (named := task_model_named(source)) and named.kind != "tagger":
        raise ModelFileError(f"{source} is a classifier. Open it with bubs.classifier_from_flair.")
    path = locate_file(source)
    if not path.is_file() and preset_named(str(source)):
        raise ModelNotFoundError(
            f"{source} is a language model, not a tagger: it gives vectors, but no tags. Name a "
            "tagger such as bubs-ner, or train one on it with Tagger.train or `bubs train-tagger`."
        )
    if not path.exists():
        names = [name for each in task_models() if each.kind == "tagger" for name in each.names]
        hint = "".join(
            f" Did you mean {name!r}?"
            for name in difflib.get_close_matches(str(source), names, 1, 0.8)
        )
        raise ModelNotFoundError(
            f"There is no file {source}, nor a tagger of that name.{hint} `bubs models` lists them."
        )
    if path.suffix == ".keras" and not is_archive(path):
        return tagger_in_keras(path, tags)
    if tags:
        warn(f"{source} names its own tags, so `tags=` is ignored. It is for a .keras file.")
    with reading_model(source, "a tagger"):
        model = read_tagger(path) if is_archive(path) else read_flair_tagger(path, str(source))
        check_parts(character_models(model.embeddings))
        require_one_of(TOKENIZERS, tokenizer=model.tokenizer)
        require_one_of((*SCHEMES, None), scheme=model.scheme)
    return model


def tagger_in_keras(model: Any, tags: Sequence[str] | None) -> TaggerModel:
    """Return the weights of a Keras model, or of its file, once they give the model's results."""
    from bubs.tagging.from_keras import checked_tagger

    return checked_tagger(model, tags)


def default_compute_type(source: object) -> str:
    """int8 for a bundled tagger, whose error in it is known, where there are kernels."""
    named = task_model_named(source)
    return "int8" if named and not named.address and is_native(["lstm"]) else "float32"
