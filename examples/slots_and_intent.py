"""One model with two outputs: a slot for each token of a request, and the request's intent.

python examples/slots_and_intent.py train [--model MODEL] [--epochs N]
python examples/slots_and_intent.py serve "Book a flight to Lisbon on Friday"
python examples/slots_and_intent.py export    # ONNX and LiteRT, on TensorFlow
"""

from itertools import product
from typing import Any

import click
import keras

import bubs
from bubs.layers import CRF, BiLSTM, TokenPooling

MODEL_FILE = "slots_and_intent.keras"
TEMPLATES = {
    "book_flight": ["Book a flight to city on day", "I need a ticket to city for day"],
    "get_weather": ["Will it rain in city on day ?", "How warm is city on day ?"],
    "play_music": ["Play some genre", "Put on genre until day"],
}
FILLERS = {
    "city": ["Oslo", "New York", "Paris", "Cape Town", "Rome"],
    "day": ["Monday", "Sunday", "next Tuesday"],
    "genre": ["jazz", "hard rock", "folk", "soul"],
}
INTENTS = list(TEMPLATES)


def filled(template: str) -> list[tuple[list[str], list[str]]]:
    """Return the tokens and the slots of every way to fill a template."""
    words, requests = template.split(), []
    for phrases in product(*(FILLERS.get(word, [word]) for word in words)):
        slots = []
        for word, phrase in zip(words, phrases, strict=True):
            if word in FILLERS:
                slots += [f"B-{word}"] + [f"I-{word}"] * phrase.count(" ")
            else:
                slots.append("O")
        requests.append((" ".join(phrases).split(), slots))
    return requests


def load() -> Any:
    """Return the saved model, with the CRF's best tags in place of its raw output."""
    model = keras.models.load_model(MODEL_FILE, compile=False)
    slots = model.get_layer("slots").decode(model.output["slots"])
    return keras.Model(model.input, {"slots": slots, "intent": model.output["intent"]})


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--model", "language_model", default="bubs-en-small")
@click.option("--epochs", default=10)
def train(language_model: str, epochs: int) -> None:
    examples = [
        (tokens, slots, intent)
        for intent, templates in TEMPLATES.items()
        for template in templates
        for tokens, slots in filled(template)
    ]
    rows, slots, intents = zip(*examples, strict=True)
    slot_names = bubs.tag_names(slots)

    embedding = bubs.ContextualizedEmbedding.from_preset(language_model, name="embedding")
    inputs = embedding.encoder.keras_inputs()
    states = BiLSTM(32, dropout=0.2)(embedding(inputs))
    crf = CRF(len(slot_names), tags=slot_names, name="slots")
    intent = keras.layers.Dense(len(INTENTS), "softmax", name="intent")(TokenPooling()(states))
    # The outputs, the losses, the labels and the classes are dicts with the same keys.
    model = keras.Model(inputs, {"slots": crf(states), "intent": intent})
    model.compile(
        keras.optimizers.Adam(0.02),
        loss={"slots": crf.loss, "intent": "sparse_categorical_crossentropy"},
        metrics={"slots": bubs.metrics.SpanF1(slot_names), "intent": "accuracy"},
    )
    dataset = embedding.encoder.dataset(
        rows,
        {"slots": slots, "intent": intents},
        classes={"slots": slot_names, "intent": INTENTS},
        shuffle=True,
    )
    model.fit(dataset, epochs=epochs, verbose=2)
    model.save(MODEL_FILE)


@main.command()
@click.argument("texts", nargs=-1, required=True)
def serve(texts: tuple[str, ...]) -> None:
    model = load()
    encoder, slot_names = model.get_layer("embedding").encoder, model.get_layer("slots").tags
    outputs = model.predict(encoder.dataset(texts), verbose=0)
    for text, codes, intent in zip(texts, outputs["slots"], outputs["intent"], strict=True):
        offsets = bubs.tokenize(text, encoder.tokenizer).offsets
        spans = bubs.to_spans(text, offsets, [slot_names[code] for code in codes if code >= 0])
        print(INTENTS[intent.argmax()], [(span.label, span.text) for span in spans])


@main.command()
def export() -> None:
    model = load()
    signature = model.get_layer("embedding").encoder.input_signature()
    model.export("slots_and_intent.onnx", format="onnx", input_signature=signature)
    model.export("slots_and_intent.tflite", format="litert", input_signature=signature)


if __name__ == "__main__":
    main()
