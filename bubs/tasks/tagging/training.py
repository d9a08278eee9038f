"""Trains a tagger's head in Keras, on vectors that were computed once."""

import sys
from dataclasses import dataclass
from itertools import count
from typing import Any

import keras
import numpy as np

from bubs.arrays import Array, Floats
from bubs.engine.embedder import split_rows
from bubs.engine.head import HeadRunner
from bubs.errors import TrainingError
from bubs.layers.crf import CRF
from bubs.layers.datasets import VectorDataset
from bubs.models.records import Linear, Recurrent
from bubs.models.tagger import Head
from bubs.tasks.tagging.recipe import TaggerRecipe
from bubs.text.spans import span_f1


@dataclass(frozen=True, eq=False)
class Examples:
    """The flat vectors of some sentences, and each sentence's tags."""

    vectors: Floats
    tags: list[list[str]]

    @property
    def lengths(self) -> list[int]:
        return [len(tags) for tags in self.tags]


def train_head(
    train: Examples, dev: Examples, tags: list[str], recipe: TaggerRecipe, verbose: bool
) -> Head:
    """Return the head of the epoch with the best development score. `train` is overwritten."""
    # Most components of a state are tiny, and all share a large common direction.
    mean, spread = train.vectors.mean(0), train.vectors.std(0)
    spread = np.maximum(spread, 0.1 * spread.mean() + 1e-12)
    np.subtract(train.vectors, mean, out=train.vectors)
    np.divide(train.vectors, spread, out=train.vectors)
    codes = {tag: code for code, tag in enumerate(tags)}
    labels = [[codes[tag] for tag in row] for row in train.tags]
    dataset = VectorDataset(
        split_rows(train.vectors, train.lengths), labels, recipe.batch_size, True, seed=recipe.seed
    )
    model = build_model([keras.Input((None, len(mean)))], tags, recipe, len(dataset))
    heads: dict[float, Head] = {}

    def keep_if_best(epoch: int, logs: dict[str, float]) -> None:
        if not np.isfinite(logs["loss"]):
            raise TrainingError(
                f"The loss is not finite in epoch {epoch + 1}. Lower the learning rate."
            )
        head = _head_of(model, tags, mean, spread)
        guesses = np.take(tags, HeadRunner(head).predict(dev.vectors, dev.lengths)[0])
        score = span_f1(dev.tags, [row.tolist() for row in split_rows(guesses, dev.lengths)])
        if score >= max(heads, default=0):
            heads.clear()
            heads[score] = head
        if verbose:
            print(
                f"epoch {epoch + 1}/{recipe.epochs}: loss {logs['loss']:.4f}, "
                f"development F1 {100 * score:.2f}",
                file=sys.stderr,
            )

    callback = keras.callbacks.LambdaCallback(on_epoch_end=keep_if_best)
    model.fit(dataset, epochs=recipe.epochs, shuffle=False, verbose=0, callbacks=[callback])
    return heads.popitem()[1]


def build_model(inputs: list[Any], tags: list[str], recipe: TaggerRecipe, batches: int) -> Any:
    """Put the head on an `Input`, and any layers after it, and compile it for epochs this long."""
    layers, seeds = keras.layers, count(1000 * recipe.seed)

    def seeded() -> dict[str, Any]:
        return {"kernel_initializer": keras.initializers.GlorotUniform(next(seeds))}

    def lstm(name: str) -> Any:
        return layers.LSTM(
            recipe.hidden_size,
            return_sequences=True,
            go_backwards=name == "backward",
            recurrent_initializer=keras.initializers.Orthogonal(seed=next(seeds)),
            name=name,
            **seeded(),
        )

    recurrent = layers.Bidirectional(
        lstm("forward"), backward_layer=lstm("backward"), name="recurrent"
    )
    for layer in (recurrent, recurrent.forward_layer, recurrent.backward_layer):
        layer.supports_masking = True
    crf = CRF(len(tags), tags=tags, name="crf")
    stack = [
        layers.Masking(),
        # As in Flair: whole words are dropped, and then components for a whole sentence.
        layers.Dropout(recipe.word_dropout, (None, None, 1), next(seeds)),
        layers.Dropout(recipe.dropout, (None, 1, None), next(seeds)),
        # One product for the whole batch, which leaves far less to the LSTM's steps.
        layers.Dense(recipe.projection_size, name="reprojection", **seeded()),
        recurrent,
        layers.Dropout(recipe.dropout, (None, 1, None), next(seeds)),
        layers.Dense(len(tags), name="scores", **seeded()),
        crf,
    ]
    model = keras.Sequential([*inputs, *stack])
    rate = keras.optimizers.schedules.CosineDecay(recipe.learning_rate, batches * recipe.epochs)
    model.compile(keras.optimizers.Adam(rate, global_clipnorm=5.0), crf.loss)
    return model


def _head_of(model: Any, tags: list[str], mean: Array, spread: Array) -> Head:
    """Copy the weights out, with the standardization folded into the first layer."""

    def side(layer: Any) -> Recurrent:
        kernel, recurrent_kernel, bias = layer.get_weights()
        return Recurrent(Linear(kernel, bias), recurrent_kernel)

    kernel, bias = model.get_layer("reprojection").get_weights()
    reprojection = Linear(kernel / spread[:, None], bias - (mean / spread) @ kernel)
    recurrent = model.get_layer("recurrent")
    pair = side(recurrent.forward_layer), side(recurrent.backward_layer)
    scores = Linear(*model.get_layer("scores").get_weights())
    return Head(tuple(tags), reprojection, (pair,), scores, model.get_layer("crf").transitions())
