"""Three senses of "right": maps and held-out accuracy, before and after fine-tuning the layer.

python examples/right.py [MODEL] [EPOCHS]
"""

import csv
import sys
from pathlib import Path

import keras
import numpy as np
from sklearn.neighbors import NearestCentroid

import bubs
from bubs import explore

name = sys.argv[1] if len(sys.argv) > 1 else "bubs-en"
epochs = int(sys.argv[2]) if len(sys.argv) > 2 else 8

with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
    senses, texts = map(np.array, zip(*list(csv.reader(file))[1:], strict=True))
is_held_out = np.arange(len(texts)) % 3 == 2


def show(stage: str, embedder: bubs.Embedder) -> None:
    views = {
        "word": np.stack([use.vector for use in explore.find_uses("right", texts, embedder)]),
        "mean": embedder.embed_texts(texts, "mean"),
        "ends": embedder.embed_texts(texts, "ends"),
    }
    for view, raw in views.items():
        vectors = explore.sense_vectors(raw, among=raw[~is_held_out])
        centroids = NearestCentroid().fit(vectors[~is_held_out], senses[~is_held_out])
        accuracy = centroids.score(vectors[is_held_out], senses[is_held_out])
        title = f"{stage}, {view}: {accuracy:.0%} of {is_held_out.sum()} held out"
        print(title)
        figure = explore.plot(vectors, senses.tolist(), texts.tolist(), title=title)
        for trace in figure.data:  # Held-out sentences are crosses.
            trace.marker.symbol = np.where(is_held_out[senses == trace.name], "x", "circle")
        explore.write_page(figure, f"right-{stage}-{view}.html")


keras.utils.set_random_seed(0)
embedding = bubs.ContextualizedEmbedding.from_preset(name, trainable=True)
show("frozen", bubs.Embedder(embedding.to_language_model()))

# Every token learns its sentence's sense, and the word itself counts most.
sentences = [bubs.tokenize(text).tokens for text in texts[~is_held_out]]
classes = np.unique(senses[~is_held_out], return_inverse=True)[1]
labels = [[label] * len(tokens) for tokens, label in zip(sentences, classes, strict=True)]
weights = [[5.0 if token == "right" else 1.0 for token in tokens] for tokens in sentences]
inputs = embedding.encoder.keras_inputs()
model = keras.Model(inputs, keras.layers.Dense(3, activation="softmax")(embedding(inputs)))
model.compile(keras.optimizers.Adam(1e-3), "sparse_categorical_crossentropy")
batches = embedding.encoder.dataset(sentences, labels, 15, shuffle=True, sample_weights=weights)
model.fit(batches, epochs=epochs, verbose=0)
show("tuned", bubs.Embedder(embedding.to_language_model()))
