"""Systems that embed.

A system is a function that loads the model in a folder and returns `embed`, which takes token
lists and gives one NumPy array per sentence.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from benchmarks.batching import in_batches
from benchmarks.speed.process import SIDES, THREADS, memory, start, timed

Embed: TypeAlias = Callable[[list[list[str]]], list[Any]]


def flair(folder: Path, batch_size: int, sort: bool, quantize: bool = False) -> Embed:
    start("torch", "flair.embeddings")
    import torch
    from flair.embeddings import FlairEmbeddings

    from benchmarks.flair_peer import flair_vectors

    pair = [FlairEmbeddings(str(folder / f"{side}.pt")) for side in SIDES]
    for embedding in pair if quantize else []:
        quantized = torch.ao.quantization.quantize_dynamic(embedding.lm, {torch.nn.LSTM})
        quantized.rnn.flatten_parameters = lambda: None  # Flair calls it, and int8 LSTMs lack it.
        weight = quantized.encoder.weight
        quantized.init_hidden = lambda rows, lm=quantized, weight=weight: tuple(
            weight.new_zeros(lm.nlayers, rows, lm.hidden_size) for _ in range(2)
        )
        embedding.lm = quantized
    return partial(flair_vectors, pair, batch_size=batch_size, sort=sort)


def old_bubs(folder: Path) -> Embed:
    """bubs 0.1.0, which has been put first on the path."""
    start("tensorflow", "tf_keras")
    import tf_keras

    import bubs
    from bubs.helpers import InputEncoder

    assert not hasattr(bubs, "Embedder"), "This is not bubs 0.1.0."
    stored, width = np.load(folder / "model.npz"), 125
    weights: dict[str, Any] = {}
    for index, side in enumerate(SIDES):
        names = ("kernel", "recurrent_kernel", "bias")
        weights[f"{side}_lstm_weights"] = [stored[f"part{index}.layer0.{name}"] for name in names]
        weights[f"char_embed_weights_{side}"] = stored[f"part{index}.embedding"]
    encoder = InputEncoder(width, 2500)
    inputs = [
        tf_keras.Input(array.shape[1:] if index > 1 else (None,), name=name, dtype=array.dtype)
        for index, (name, array) in enumerate(encoder.prepare_inputs_from_pretokenized([]).items())
    ]
    inputs[4:] = [tf_keras.Input((width,), name=f"{side}_mask_input") for side in SIDES]
    model = tf_keras.Model(inputs, bubs.ContextualizedEmbedding(width, weights)(inputs))

    def run(sentences: list[list[str]]) -> list[Any]:
        pair = model.predict_on_batch(encoder.prepare_inputs_from_pretokenized(sentences))
        return [
            np.hstack([side[row, -len(each) :] for side in pair])
            for row, each in enumerate(sentences)
        ]

    return partial(in_batches, run, 32, False)


def layer(
    folder: Path, batch_size: int, sort: bool, backend: str = "tensorflow", **options: Any
) -> Embed:
    start(backend, "keras")
    import keras

    import bubs

    embedding = bubs.ContextualizedEmbedding.from_preset(folder, **options)
    inputs = embedding.encoder.keras_inputs()
    model = keras.Model(inputs, embedding(inputs))

    def run(sentences: list[list[str]]) -> list[Any]:
        vectors = model.predict_on_batch(embedding.encoder.encode_tokens(sentences))
        return [vectors[row, : len(tokens)].copy() for row, tokens in enumerate(sentences)]

    return partial(in_batches, run, batch_size, sort)


def engine(folder: Path, compute_type: str, kernel: str = "") -> Embed:
    os.environ["BUBS_KERNEL"] = kernel
    import bubs

    return bubs.Embedder(folder, compute_type=compute_type, threads=THREADS).embed_tokens


def onnx_runtime(folder: Path) -> Embed:
    import onnxruntime

    import bubs
    from bubs.export.onnx_graph import run_onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    readings = [part.reading for part in bubs.load_language_model(folder).parts]
    return partial(in_batches, partial(run_onnx, session, readings), 64, True)


def saved_model(folder: Path, batch_size: int, sort: bool) -> Embed:
    start("tensorflow", "tensorflow")
    import tensorflow as tf

    from bubs.export.saved_model import run_saved_model

    loaded = tf.saved_model.load(str(folder / "saved_model"))
    return partial(in_batches, partial(run_saved_model, loaded), batch_size, sort)


def exported(folder: Path, batch_size: int, sort: bool) -> Embed:
    start("tensorflow", "keras")
    import keras
    import tensorflow as tf

    import bubs

    embedding = bubs.ContextualizedEmbedding.from_preset(folder)
    tokens = keras.Input((None,), dtype="string")
    keras.Model(tokens, embedding(tokens)).export(str(folder / "exported"), verbose=False)
    loaded = tf.saved_model.load(str(folder / "exported"))

    def run(sentences: list[list[str]]) -> list[Any]:
        vectors = loaded.serve(tf.ragged.constant(sentences).to_tensor()).numpy()
        return [vectors[row, : len(each)].copy() for row, each in enumerate(sentences)]

    return partial(in_batches, run, batch_size, sort)


# The name, the loader, and whether one sentence at a time is timed too.
SYSTEMS: dict[str, tuple[Callable[[Path], Embed], bool]] = {
    "Flair, sorted, 32": (partial(flair, batch_size=32, sort=True), True),
    "Flair, sorted, 64": (partial(flair, batch_size=64, sort=True), False),
    "Flair, sorted, 128": (partial(flair, batch_size=128, sort=True), False),
    "Flair, file order, 32": (partial(flair, batch_size=32, sort=False), False),
    "Flair with torch's int8, sorted, 64": (
        partial(flair, batch_size=64, sort=True, quantize=True),
        True,
    ),
    "bubs 0.1.0, file order, 32": (old_bubs, False),
    "ONNX Runtime, sorted, 64": (onnx_runtime, True),
    **{
        f"{name}, {order}, {size}": (partial(load, batch_size=size, sort=order == "sorted"), False)
        for name, load in {"SavedModel": saved_model, "`model.export`": exported}.items()
        for order, size in (("sorted", 64), ("file order", 32))
    },
    "layer, file order, 32": (partial(layer, batch_size=32, sort=False), False),
    "layer, sorted, 256": (partial(layer, batch_size=256, sort=True), True),
    **{
        f"layer on {name}, sorted, 256": (
            partial(layer, batch_size=256, sort=True, backend=name.lower()),
            False,
        )
        for name in ("JAX", "torch")
    },
    "layer int8, sorted, 256": (
        partial(layer, batch_size=256, sort=True, compute_type="int8"),
        True,
    ),
    **{
        f"Embedder {kind}": (partial(engine, compute_type=kind), True)
        for kind in ("float32", "int16", "int8")
    },
    **{
        f"Embedder {kind}, AVX2": (partial(engine, compute_type=kind, kernel="avx2"), True)
        for kind in ("float32", "int16", "int8")
    },
}


def measure(name: str, folder: Path, work: dict[str, Any]) -> dict[str, float]:
    load, has_latency = SYSTEMS[name]
    embed = load(folder)
    # Batches of several shapes, so that TensorFlow traces no graph while the clock runs.
    for part in (slice(1), slice(1, 4), slice(4, None)):
        embed(work["warm_up"][part])
    vectors, seconds = timed(embed, work["sentences"])
    figures = {"Embedding in batches": seconds, "memory": memory()}
    if has_latency and work["alone"]:
        figures["Embedding one sentence"] = sum(timed(embed, [each])[1] for each in work["alone"])
    np.save(folder / "results.npy", np.concatenate(vectors))
    return figures
