"""A BiLSTM-CRF in your own Keras code: from CoNLL files to a SavedModel that tags raw text.

python examples/tagger_in_keras.py TRAIN.conll [MODEL] [EPOCHS]
"""

import sys

import keras

import bubs

path, name, epochs = sys.argv[1:] + ["bubs-en-small", "50"][len(sys.argv) - 2 :]
sentences, tags = bubs.read_conll(path)
names, cut = bubs.tag_names(tags), len(tags) * 9 // 10

embedding = bubs.ContextualizedEmbedding.from_preset(name)
train = embedding.encoder.dataset(sentences[:cut], tags[:cut], classes=names, shuffle=True)
held_out = embedding.encoder.dataset(sentences[cut:], tags[cut:], classes=names)

inputs = embedding.encoder.keras_inputs()
recurrent = bubs.layers.BiLSTM(128)
crf = bubs.layers.CRF(len(names), tags=names)
model = keras.Model(inputs, crf(recurrent(keras.layers.Dropout(0.2)(embedding(inputs)))))
model.compile(keras.optimizers.Adam(0.01), crf.loss, metrics=[bubs.metrics.SpanF1(names)])
stop = keras.callbacks.EarlyStopping(
    "val_span_f1", mode="max", patience=8, restore_best_weights=True
)
model.fit(train, validation_data=held_out, epochs=int(epochs), callbacks=[stop], verbose=2)

text = keras.Input((), dtype="string", name="texts")
tokens, offsets = embedding.preprocessor.tokenize(text)
codes = crf.decode(model(embedding.preprocessor(text)))
# Padding gets the tag "", as it has the token "".
found = keras.layers.StringLookup(vocabulary=["", *names], num_oov_indices=0, invert=True)(
    codes + 1
)
keras.Model(text, {"tokens": tokens, "offsets": offsets, "tags": found}).export("tagger")
