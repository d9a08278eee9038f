"""A BiLSTM-CRF in your own Keras code: from a CoNLL file to tagging raw text after a reload.

python examples/tagger_in_keras.py TRAIN.conll [MODEL] [EPOCHS]
"""

import sys

import keras

import bubs
from bubs.layers import CRF
from bubs.text.spans import well_formed

path = sys.argv[1]
name = sys.argv[2] if len(sys.argv) > 2 else "bubs-en"
epochs = int(sys.argv[3]) if len(sys.argv) > 3 else 5

sentences, tags = bubs.read_conll(path)
tags = well_formed(tags)  # The CRF's constraints need strict BIO or BIOES.
names = sorted({tag for row in tags for tag in row})
labels = [[names.index(tag) for tag in row] for row in tags]

embedding = bubs.ContextualizedEmbedding.from_preset(name, name="embedding")
inputs = embedding.encoder.keras_inputs()
recurrent = keras.layers.Bidirectional(keras.layers.LSTM(128, return_sequences=True))
crf = CRF(len(names), tags=names, name="crf")
states = recurrent(keras.layers.Dropout(0.2)(embedding(inputs)))
scores = crf(keras.layers.Masking()(states))  # Keras's LSTM does not pass the mask on.

model = keras.Model(inputs, scores)
model.compile(keras.optimizers.Adam(0.01), crf.loss)
model.fit(embedding.encoder.dataset(sentences, labels, shuffle=True), epochs=epochs, verbose=2)
keras.Model(inputs, crf.decode(scores)).save("tagger.keras")

served = keras.models.load_model("tagger.keras")
text = "Anna went to Paris."
codes = served.predict(served.get_layer("embedding").encoder.encode_texts([text]), verbose=0)[0]
for token, code in zip(bubs.tokenize(text).tokens, codes, strict=True):
    print(token, served.get_layer("crf").tags[code])
