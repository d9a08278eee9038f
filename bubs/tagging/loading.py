"""From every way of naming a tagger to its weights."""

from collections.abc import Sequence
from typing import Any

from bubs.engine.kernels import is_native
from bubs.errors import needs_full_install, require_one_of, warn
from bubs.files import PathLike
from bubs.models.archive import is_archive
from bubs.models.flair.tagger import read_flair_tagger
from bubs.models.limits import check_parts, reading_model
from bubs.models.names import resolve
from bubs.models.tagger import TaggerModel, character_models, read_tagger
from bubs.outputs import TAGGER
from bubs.tags.schemes import SCHEMES
from bubs.text.tokenizers import TOKENIZERS


def load_tagger(source: PathLike, tags: Sequence[str] | None = None) -> TaggerModel:
    """Return a tagger's weights. `tags` are for a `.keras` file that does not name them."""
    path = resolve(source, TAGGER).fetch()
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
    with needs_full_install():
        from bubs.tagging.from_keras import checked_tagger

    return checked_tagger(model, tags)


def default_compute_type(source: object) -> str:
    """int8 for a bundled tagger, whose error in it is known, where there are kernels."""
    is_bundled = isinstance(source, str) and resolve(source).is_bundled_tagger
    return "int8" if is_bundled and is_native(["lstm"]) else "float32"
