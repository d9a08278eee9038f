"""A whole tagger as a SavedModel, from strings to tags, for serving without Python."""

import json
from pathlib import Path
from typing import Any

import tensorflow as tf

from bubs.arrays import Tensor
from bubs.errors import BubsError
from bubs.export.comparison import compare_tags, trial_sentences
from bubs.layers._convert.heads import keras_tagger
from bubs.models.tagger import TaggerModel, refuse_pooled
from bubs.tagging.tagger import Tagger
from bubs.text.tokens import tokenize


def write_tagger_saved_model(tagger: TaggerModel, folder: Path) -> None:
    """Write two signatures to `tags` and `scores`: from raw `texts`, and from `tokens`."""
    refuse_pooled(tagger.embeddings, "A SavedModel")
    model = keras_tagger(tagger)
    preprocessor = model.get_layer("embedding").preprocessor

    def tag_tokens(tokens: Tensor) -> dict[str, Tensor]:
        inputs = preprocessor(tokens)
        outputs = model(inputs, training=False)
        if tagger.head.crf:
            codes, scores = model.get_layer("crf").decode(outputs, return_scores=True)
        else:
            codes, scores = tf.argmax(outputs, -1), tf.reduce_max(tf.nn.softmax(outputs), -1)
        is_token = inputs["forward_mask_input"] > 0
        return {
            "tags": tf.where(is_token, tf.gather(tf.constant(tagger.head.tags), codes), ""),
            "scores": tf.where(is_token, scores, 0.0),
        }

    module = tf.Module()
    module.weights = [each.value for each in model.variables]
    module.tag_tokens = _function(tag_tokens, "tokens", 2)

    def serve(texts: Tensor) -> dict[str, Tensor]:
        tokens, offsets = preprocessor.tokenize(texts)
        return {"tokens": tokens, "offsets": offsets, **module.tag_tokens(tokens)}

    module.serve = _function(serve, "texts", 1)
    signatures = {"serving_default": module.serve, "tag_tokens": module.tag_tokens}
    tf.saved_model.save(module, str(folder), signatures)
    (folder / "assets.extra").mkdir()
    facts = {"model": tagger.model_name, "tags": tagger.head.tags}
    (folder / "assets.extra/bubs.json").write_text(json.dumps(facts))


def _function(function: Any, name: str, rank: int) -> Any:
    return tf.function(function, [tf.TensorSpec([None] * rank, tf.string, name)], autograph=False)


def check_served_tagger(tagger: TaggerModel, loaded: Any) -> str:
    """Compare the tokens with those of Python's tokenizer, and the tags with `Tagger`'s."""
    texts = [" ".join(tokens) for tokens in trial_sentences(tagger.embeddings, "float32")]
    served = loaded.signatures["serving_default"](texts=tf.constant(texts))
    is_token = served["tokens"].numpy() != b""
    found = {name: each.numpy()[is_token].tolist() for name, each in served.items()}
    tokenized = [tokenize(text, "graph") for text in texts]
    for name, wanted in {
        "tokens": [token.encode() for each in tokenized for token in each.tokens],
        "offsets": [pair for each in tokenized for pair in each.offsets.tolist()],
    }.items():
        if found[name] != wanted:
            raise BubsError(f"The export gives other {name} than bubs, so nothing was written.")
    prediction = [tag.decode() for tag in found["tags"]], found["scores"]
    expected = Tagger(tagger).predict(each.tokens for each in tokenized)
    return compare_tags(expected, [prediction], "float32")
