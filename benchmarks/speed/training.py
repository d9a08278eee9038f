"""Systems that train. Each loads its libraries and its model, and returns the work to time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from benchmarks.batching import in_batches
from benchmarks.same_training import SAME_TRAINING
from benchmarks.speed.process import SIDES, start, timed

Run: TypeAlias = Callable[[], Any]

EPOCHS = 10
FROZEN, FINE_TUNING, TAGGER = "10 frozen epochs", "An epoch of fine-tuning", "Training a tagger"


def flair_linear(folder: Path, work: dict[str, Any], fine_tune: bool) -> Run:
    """With no trainer around it, and on sorted batches, which is Flair at its best."""
    start("torch", "flair.models")
    import torch
    from flair.embeddings import FlairEmbeddings, StackedEmbeddings
    from flair.models import SequenceTagger

    from benchmarks.flair_peer import labelled, tag_dictionary

    torch.set_flush_denormal(True)
    tokens, tags = work["tuned" if fine_tune else "train"]
    sentences = dict(zip(map(tuple, tokens), labelled(tokens, tags), strict=True))
    pair = [FlairEmbeddings(str(folder / f"{side}.pt"), fine_tune=fine_tune) for side in SIDES]
    plain = dict.fromkeys(["use_rnn", "use_crf", "reproject_embeddings"], False)
    tagger = SequenceTagger(
        StackedEmbeddings(pair),
        tag_dictionary(tags),
        "tag",
        word_dropout=0,
        locked_dropout=0,
        **plain,
    ).train()
    optimizer = torch.optim.Adam([each for each in tagger.parameters() if each.requires_grad])

    def step(rows: list[list[str]]) -> list[Any]:
        batch = [sentences[tuple(row)] for row in rows]
        optimizer.zero_grad()
        tagger.forward_loss(batch)[0].backward()
        optimizer.step()
        for sentence in batch if fine_tune else ():
            sentence.clear_embeddings()
        return batch

    return lambda: [in_batches(step, 32, True, tokens) for _ in range(1 if fine_tune else EPOCHS)]


def keras_linear(folder: Path, work: dict[str, Any], way: str) -> Run:
    start("tensorflow", "keras")
    import keras

    import bubs

    tokens, tags = work["tuned" if way == "fine-tune" else "train"]
    options: dict[str, Any] = {"classes": bubs.tag_names(tags), "shuffle": True}
    if way == "embed once":
        embedder = bubs.Embedder(folder)
        inputs = keras.Input((None, embedder.dim))
        vectors = keras.layers.Masking()(inputs)
    else:
        layer = bubs.ContextualizedEmbedding.from_preset(folder, trainable=way == "fine-tune")
        inputs = layer.encoder.keras_inputs()
        vectors = layer(inputs)
    model = keras.Model(inputs, keras.layers.Dense(len(options["classes"]), "softmax")(vectors))
    model.compile("adam", "sparse_categorical_crossentropy")

    def run() -> None:
        if way == "embed once":
            data: Any = bubs.VectorDataset(embedder.embed_tokens(tokens), tags, **options)
        else:
            data = layer.encoder.dataset(tokens, tags, **options)
        model.fit(data, epochs=1 if way == "fine-tune" else EPOCHS, verbose=0)

    return run


def flair_tagger(folder: Path, work: dict[str, Any]) -> Run:
    start("torch", "flair.trainers")
    from benchmarks.flair_peer import ADAM, train_tagger

    return lambda: train_tagger(folder, work["train"], work["dev"], EPOCHS, **ADAM).replace(
        folder / "tagger.pt"
    )


def our_tagger(folder: Path, work: dict[str, Any], has_flairs_head: bool) -> Run:
    start("tensorflow", "keras")
    import bubs

    model = bubs.load_language_model(folder)
    sizes: dict[str, Any] = (
        SAME_TRAINING | {"projection_size": model.dim} if has_flairs_head else {}
    )
    return partial(bubs.Tagger.train, work["train"], work["dev"], model, epochs=EPOCHS, **sizes)


SYSTEMS: dict[str, tuple[Callable[[Path, dict[str, Any]], Run], str]] = {
    "Flair, keeping its vectors": (partial(flair_linear, fine_tune=False), FROZEN),
    "layer in `fit`": (partial(keras_linear, way="frozen"), FROZEN),
    "`Embedder`, then `VectorDataset`": (partial(keras_linear, way="embed once"), FROZEN),
    "Flair, `fine_tune=True`": (partial(flair_linear, fine_tune=True), FINE_TUNING),
    "layer, `trainable=True`": (partial(keras_linear, way="fine-tune"), FINE_TUNING),
    "Flair, `ModelTrainer`": (flair_tagger, TAGGER),
    "`Tagger.train`, Flair's head": (partial(our_tagger, has_flairs_head=True), TAGGER),
    "`Tagger.train`, its defaults": (partial(our_tagger, has_flairs_head=False), TAGGER),
}


def measure(name: str, folder: Path, work: dict[str, Any]) -> dict[str, float]:
    load, kind = SYSTEMS[name]
    return {kind: timed(load(folder, work))[1]}
