"""A tagger with transformer blocks on the vectors, which keeps the padding out of them.

python examples/transformer_block.py train examples/data/train.conll [--model MODEL] [--epochs N]
python examples/transformer_block.py serve "Whisk the eggs in a bowl."
"""

from typing import Any

import click
import keras
from keras import layers

import bubs
from bubs.layers import CRF, RestoreMask

MODEL_FILE = "transformer_block.keras"
WIDTH, HEADS, BLOCKS = 64, 4, 2


def transformer_block(x: Any, vectors: Any) -> Any:
    """Self-attention and a feed-forward layer. The vectors already tell of the tokens' order."""
    attended = layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(x, x)
    x = layers.LayerNormalization()(layers.Add()([x, attended]))
    hidden = layers.Dense(2 * WIDTH, "relu")(x)
    x = layers.LayerNormalization()(layers.Add()([x, layers.Dense(WIDTH)(hidden)]))
    # Attention takes the mask off its input. The next block and the CRF both need it.
    return RestoreMask()([x, vectors])


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("conll_file")
@click.option("--model", "language_model", default="bubs-en-small")
@click.option("--epochs", default=15)
def train(conll_file: str, language_model: str, epochs: int) -> None:
    sentences, tags = bubs.read_conll(conll_file)
    names = bubs.tag_names(tags)

    embedding = bubs.ContextualizedEmbedding.from_preset(language_model, name="embedding")
    inputs = embedding.encoder.keras_inputs()
    vectors = embedding(inputs)
    x = layers.Dense(WIDTH)(layers.Dropout(0.2)(vectors))
    for _ in range(BLOCKS):
        x = transformer_block(x, vectors)
    crf = CRF(len(names), tags=names, name="crf")
    model = keras.Model(inputs, crf(x))
    model.compile(keras.optimizers.Adam(0.003), crf.loss, metrics=[bubs.metrics.SpanF1(names)])
    dataset = embedding.encoder.dataset(sentences, tags, classes=names, shuffle=True)
    model.fit(dataset, epochs=epochs, verbose=2)
    model.save(MODEL_FILE)


@main.command()
@click.argument("texts", nargs=-1, required=True)
def serve(texts: tuple[str, ...]) -> None:
    model = keras.models.load_model(MODEL_FILE, compile=False)
    encoder, crf = model.get_layer("embedding").encoder, model.get_layer("crf")
    rows = crf.decode(model.predict(encoder.dataset(texts), verbose=0))
    for text, codes in zip(texts, rows, strict=True):
        offsets = bubs.tokenize(text, encoder.tokenizer).offsets
        spans = bubs.to_spans(text, offsets, [crf.tags[code] for code in codes if code >= 0])
        print([(span.label, span.text) for span in spans])


if __name__ == "__main__":
    main()
