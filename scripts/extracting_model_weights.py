"""Extract a pair of models from the flair package into a bubs .npz file.

With no options it takes news-forward-fast and news-backward-fast, and writes them to weights/ and
to bubs's cache, where the layer and `load_weights_from_npz()` find them. Nothing is written unless
the Keras layer on the result agrees with Flair. This needs the `flair` extra. With BUBS_OFFLINE
set it downloads nothing, and takes only files and what Flair has already cached.
"""

import os
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np

import bubs
from bubs.engine.verification import TOLERANCE
from bubs.errors import ModelNotFoundError, needs_extra
from bubs.models.archive import check_archive_output
from bubs.models.downloads import offline_setting
from bubs.models.flair.language_model import build_character_model
from bubs.models.flair.state_dict import StateDict
from bubs.models.locations import cache_folder
from bubs.models.parts import CharacterModel
from bubs.models.presets import DEFAULT_MODEL
from bubs.models.records import LanguageModel
from bubs.outputs import LANGUAGE_MODEL
from bubs.text.codes import Alphabet, Reading
from bubs.text.sample import sample_sentences

DEFAULT_PAIR = ("news-forward-fast", "news-backward-fast")
WEIGHTS_FOLDER = Path(__file__).resolve().parent.parent / "weights"


def load_with_flair(name: str) -> Any:
    """Return a live `FlairEmbeddings`. Flair has no offline mode, so its download is replaced."""
    with needs_extra("flair"):
        import flair
        from flair.embeddings import FlairEmbeddings, token

    def cached_only(url: str, cache_dir: Path) -> Path:
        path = Path(flair.cache_root, cache_dir, url.rpartition("/")[2])
        if not path.exists():
            raise ModelNotFoundError(
                f"{name} is not at {path}, and {offline_setting()} forbids downloading it. Put the "
                "file there, or name local files with --forward and --backward."
            )
        return path

    offline = mock.patch.object(token, "cached_path", cached_only)
    with offline if offline_setting() else nullcontext():
        return FlairEmbeddings(name, has_decoder=True)


def extract(embeddings: Any) -> CharacterModel:
    """Read one direction out of a live `FlairEmbeddings`."""
    live = embeddings.lm
    items = tuple(item.decode("utf-8", "surrogateescape") for item in live.dictionary.idx2item)
    reading = Reading(
        Alphabet(items), live.is_forward_lm, live.document_delimiter, embeddings.is_lower
    )
    state = StateDict(live.state_dict(), lambda tensor: tensor.float().cpu().numpy())
    return build_character_model(reading, state)


def layer_vectors(path: Path, sentences: list[list[str]]) -> Any:
    """Return all tokens' vectors from the Keras layer."""
    layer = bubs.ContextualizedEmbedding.from_preset(path)
    inputs = layer.encoder.encode_tokens(sentences)
    return np.asarray(layer(inputs))[inputs["forward_mask_input"] > 0]


def flair_vectors(pair: list[Any], sentences: list[list[str]]) -> Any:
    """Return all tokens' vectors from Flair."""
    from flair.data import Sentence

    batch = list(map(Sentence, sentences))
    sides = []
    for side in pair:
        side.embed(batch)
        sides.append([token.get_embedding([side.name]).cpu() for each in batch for token in each])
    return np.hstack(sides)


@click.command(help=__doc__)
@click.option("--forward", default=DEFAULT_PAIR[0], help="A name that Flair knows, or a path.")
@click.option("--backward", default=DEFAULT_PAIR[1], help="Likewise.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path))
def main(forward: str, backward: str, output: Path | None) -> None:
    names = os.path.expanduser(forward), os.path.expanduser(backward)
    is_default = names == DEFAULT_PAIR
    if not is_default and not output:
        raise click.UsageError("Give --output: another model must not be stored as news-fast.")
    file_name = f"{DEFAULT_MODEL}.npz"
    outputs = [output] if output else [WEIGHTS_FOLDER / file_name, cache_folder() / file_name]
    try:
        for path in outputs:
            check_archive_output(path, LANGUAGE_MODEL, names)
    except (OSError, ValueError) as error:
        raise click.UsageError(str(error)) from error
    try:
        pair = [load_with_flair(name) for name in (forward, backward)]
    except (bubs.BubsError, OSError, ValueError) as error:
        raise click.ClickException(f"Flair could not load the models: {error}") from error
    model = LanguageModel(
        DEFAULT_MODEL if is_default else outputs[0].stem, tuple(map(extract, pair))
    )
    if model.part_names() != ["forward", "backward"]:
        directions = " and ".join(part.reading.direction for part in model.parts)
        raise click.ClickException(
            f"Expected a forward and a backward model, but got {directions}."
        )

    sentences = [*sample_sentences(16), ["Zoë", "paid", "€5", "for", "寿司", "."]]
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, file_name))
        found = layer_vectors(Path(folder, file_name), sentences)
    difference = np.abs(found - flair_vectors(pair, sentences)).max()
    click.echo(f"Largest difference between the layer and Flair: {difference:.1e}")
    if not difference <= TOLERANCE:
        raise click.ClickException(f"That is over {TOLERANCE}, so nothing was written.")
    for path in outputs:
        model.save(path)
        click.echo(f"Wrote {path}")


if __name__ == "__main__":
    main()
