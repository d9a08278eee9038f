"""One word in two senses, through the Keras layer on the bundled model."""

import keras
import numpy as np

import bubs

WORD = "bank"
TEXTS = {
    "money 1": "She asked the bank for a loan to buy the house.",
    "money 2": "The central bank raised interest rates on Monday.",
    "river 1": "The village lies on the left bank of the river.",
    "river 2": "They camped on the eastern bank of the stream.",
}

embedding = bubs.ContextualizedEmbedding.from_preset("bubs-en")
inputs = embedding.encoder.keras_inputs()
model = keras.Model(inputs, embedding(inputs))

sentences = [bubs.tokenize(text).tokens for text in TEXTS.values()]
batch = embedding.encoder.encode_tokens(sentences)
vectors = model.predict(batch, verbose=0)

print("Tokens")
for name, tokens in zip(TEXTS, sentences, strict=True):
    print(f"  {name}  {' | '.join(tokens)}")
print("\nShapes")
for name, array in {**batch, "vectors": vectors}.items():
    print(f"  {name:<22}{array.shape}")

uses = np.stack([vectors[row, tokens.index(WORD)] for row, tokens in enumerate(sentences)])
# What the four share is mostly the word's spelling, which would hide their differences.
uses -= uses.mean(axis=0)
uses /= np.linalg.norm(uses, axis=1, keepdims=True)
print(f'\nCosines between the four uses of "{WORD}", less their mean')
print(" " * 9 + "".join(f"{name:>9}" for name in TEXTS))
for name, cosines in zip(TEXTS, uses @ uses.T, strict=True):
    print(f"  {name}" + "".join(f"{cosine:9.2f}" for cosine in cosines))
