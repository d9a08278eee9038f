"""A whole tagger as a SavedModel, from strings to tags, for serving without Python."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf

from bubs.arrays import Tensor
from bubs.errors import BubsError
from bubs.export.comparison import compare_tags, trial_sentences
from bubs.export.graph_names import trim_names
from bubs.layers._convert.heads import keras_tagger
from bubs.layers._tf_text.characters import require_utf8
from bubs.layers._tf_text.tokens import find_tokens
from bubs.models.tagger import TaggerModel, refuse_pooled
from bubs.readers.documents import Record
from bubs.tagging.names import NameTrimmer
from bubs.tagging.tagger import Tagger, tag_records
from bubs.tags.schemes import TagScheme
from bubs.text.tokenizers import DEFAULT_SPLIT, DEFAULT_TOKENIZER, WORD_RULES

_TRIAL_MAIL = "Dear Tom\nParis\t1988\nThanks, Anna anna@example.org. (Bye.)"


def write_tagger_saved_model(tagger: TaggerModel, folder: Path) -> None:
    """Write two signatures to `tags` and `scores`: from raw `texts`, and from `tokens`."""
    refuse_pooled(tagger.embeddings, "A SavedModel")
    model = keras_tagger(tagger)
    preprocessor = model.get_layer("embedding").preprocessor
    tag_names = tf.constant(tagger.head.tags)
    scheme = TagScheme.of(tagger.head.tags, tagger.scheme)
    trimmer = NameTrimmer(tagger.head.tags, scheme, tagger.name_types)

    def predict(tokens: Tensor) -> dict[str, Tensor]:
        outputs = model(preprocessor(tokens), training=False)
        if tagger.head.crf:
            codes, scores = model.get_layer("crf").decode(outputs, return_scores=True)
        else:
            codes, scores = tf.argmax(outputs, -1), tf.reduce_max(tf.nn.softmax(outputs), -1)
        return {"codes": tf.maximum(tf.cast(codes, tf.int32), 0), "scores": scores}

    def tag_tokens(tokens: Tensor) -> dict[str, Tensor]:
        outputs = module.predict(tokens)
        is_token = _at_least_one_wide(tokens) != ""
        return {
            "tags": tf.where(is_token, tf.gather(tag_names, outputs["codes"]), ""),
            "scores": tf.where(is_token, outputs["scores"], 0.0),
        }

    def serve(texts: Tensor) -> dict[str, Tensor]:
        tokens = find_tokens(require_utf8(texts), served_tokenizer(tagger))
        rows = _in_rows(tokens.strings, tokens.sentences)
        outputs = {name: array[rows != ""] for name, array in module.predict(rows).items()}
        first_sentences = tf.math.segment_min(tokens.sentences, tokens.texts)
        sentences = tokens.sentences - tf.gather(first_sentences, tokens.texts)
        columns = {
            "tokens": tokens.strings,
            "offsets": tokens.offsets,
            "sentences": tf.cast(sentences, tf.int32),
            "tags": tf.gather(tag_names, trim_names(trimmer, outputs["codes"], tokens)),
            "scores": outputs["scores"],
        }
        count = tf.size(texts, tf.int64)
        return {name: _in_rows(column, tokens.texts, count) for name, column in columns.items()}

    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.predict = _function(predict, "tokens", 2)
    module.tag_tokens = _function(tag_tokens, "tokens", 2)
    module.serve = _function(serve, "texts", 1)
    signatures = {"serving_default": module.serve, "tag_tokens": module.tag_tokens}
    tf.saved_model.save(module, str(folder), signatures)
    (folder / "assets.extra").mkdir()
    facts = {"model": tagger.model_name, "tags": tagger.head.tags}
    (folder / "assets.extra/bubs.json").write_text(json.dumps(facts))


def served_tokenizer(tagger: TaggerModel) -> str:
    """Return the tagger's tokenizer, or the default if a graph cannot find sentences with it."""
    runs_in_graph = tagger.tokenizer in (*WORD_RULES, "characters")
    return tagger.tokenizer if runs_in_graph else DEFAULT_TOKENIZER


def _function(function: Any, name: str, rank: int) -> Any:
    return tf.function(function, [tf.TensorSpec([None] * rank, tf.string, name)], autograph=False)


def _in_rows(values: Tensor, rows: Tensor, count: Tensor = None) -> Tensor:
    """Put values in their rows, which are padded on the right."""
    ragged = tf.RaggedTensor.from_value_rowids(values, rows, count, validate=False)
    return _at_least_one_wide(ragged.to_tensor())


def _at_least_one_wide(rows: Tensor) -> Tensor:
    missing = tf.maximum(1 - tf.shape(rows)[1], 0)
    return tf.pad(rows, [[0, 0], [0, missing], *[[0, 0]] * (rows.shape.rank - 2)])


def check_served_tagger(tagger: TaggerModel, loaded: Any) -> str:
    """Compare the tokens, the sentences and the tags with those of `Tagger.tag`."""
    texts = [" ".join(tokens) for tokens in trial_sentences(tagger.embeddings, "float32")]
    texts.append(_TRIAL_MAIL)
    outputs = loaded.signatures["serving_default"](texts=tf.constant(texts))
    is_token = outputs["tokens"].numpy() != b""
    served = {name: array.numpy()[is_token].tolist() for name, array in outputs.items()}
    taggers = {"": Tagger(replace(tagger, tokenizer=served_tokenizer(tagger)))}
    tagged = [result[""] for result in tag_records(taggers, map(Record, texts), DEFAULT_SPLIT)]
    expected = {
        "tokens": [token.encode() for text in tagged for token in text.tokenized.tokens],
        "offsets": [pair for text in tagged for pair in text.tokenized.offsets.tolist()],
        "sentences": [
            number for text in tagged for number, row in enumerate(text.predictions) for _ in row[0]
        ],
    }
    for name, values in expected.items():
        if served[name] != values:
            raise BubsError(f"The export gives other {name} than bubs, so nothing was written.")
    predictions = [prediction for text in tagged for prediction in text.predictions]
    served_tags = [tag.decode() for tag in served["tags"]]
    return compare_tags(predictions, [(served_tags, served["scores"])], "float32")
