"""The memory that one long text costs a pooled model: `python -m benchmarks.speed.pooled_memory N`.

It predicts 31 short texts and one of 4,000 words, N at a time.
"""

import sys

import keras
import numpy as np

import bubs
from benchmarks.speed.process import memory
from bubs.text.sample import sample_sentences

words = [token for tokens in sample_sentences(400) for token in tokens]
texts = np.array(["A short text."] * 31 + [" ".join(words[:4000])], object)
text = keras.Input((), dtype="string")
embedding = bubs.ContextualizedEmbedding.from_preset("bubs-en")
model = keras.Model(text, bubs.layers.TokenPooling()(embedding(text)))
model.predict(texts[:2], verbose=0)
before = memory("VmRSS")
model.predict(texts, batch_size=int(sys.argv[1]), verbose=0)
print(f"{(memory() - before) / 1e6:.0f} MB more")
