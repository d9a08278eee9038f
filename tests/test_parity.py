"""Every path gives the vectors that Flair gave, for every kind of file that Flair saves."""

import numpy as np
import pytest
from keras import ops

import bubs
from bubs.engine.kernels import available_variants
from bubs.engine.reference import plain_vectors
from bubs.models.records import LanguageModel
from tests.support import SHARED, as_on_a_gpu, assert_close, flair_cases, needs_shared, random_part


def through_layer(model, sentences, training=False, **options):
    part = model.parts[0]
    other = LanguageModel("other", (random_part(not part.reading.is_forward, units=5),))
    layer = bubs.ContextualizedEmbedding.from_preset([model, other], merge_mode=None, **options)
    inputs = layer.encoder.encode_tokens(sentences)
    vectors = ops.convert_to_numpy(layer(inputs, training=training)[not part.reading.is_forward])
    return vectors[inputs["forward_mask_input"] > 0]


@pytest.mark.filterwarnings("ignore:.*outside the model's alphabet")
@pytest.mark.parametrize(("file", "facts", "outputs"), flair_cases("lm"))
def test_all_paths_give_flairs_vectors(file, facts, outputs, monkeypatch):
    options = facts.get("options", {})
    lower = options.get("is_lower", False)
    model = bubs.load_language_model(
        file, lower=lower, with_whitespace=options.get("with_whitespace", True)
    )
    # Flair's positions drift after a lower-cased İ, and bubs does not copy that.
    rows = [
        row
        for row, tokens in enumerate(facts["sentences"])
        if not (lower and "İ" in "".join(tokens))
    ]
    sentences = [facts["sentences"][row] for row in rows]
    expected = np.concatenate([outputs[f"s{row}"] for row in rows])

    assert_close(plain_vectors(model.parts[0], sentences), expected)
    assert_close(through_layer(model, sentences, compute_type="float32"), expected)
    with as_on_a_gpu():
        assert_close(through_layer(model, sentences), expected)
    assert_close(through_layer(model, sentences, training=True, trainable=True), expected)
    for variant in available_variants():
        monkeypatch.setenv("BUBS_KERNEL", variant)
        assert_close(np.concatenate(bubs.Embedder(model).embed_tokens(sentences)), expected)
    if scores := facts.get("perplexity"):
        found = bubs.Embedder(bubs.load_language_model(file)).perplexity(list(scores))[:, 0]
        np.testing.assert_allclose(found, list(scores.values()), rtol=1e-4)


@pytest.mark.live
@pytest.mark.parametrize(
    "name",
    ["bubs-en", pytest.param(SHARED / "reference-model", marks=needs_shared, id="reference")],
)
def test_full_size_models_equal_live_flair(name, tmp_path):
    from benchmarks.flair_peer import flair_vectors, load_embeddings
    from bubs.text.sample import sample_sentences

    sentences = sample_sentences(48)
    files = bubs.load_language_model(name).save_flair(tmp_path)
    expected = np.concatenate(flair_vectors([load_embeddings(file) for file in files], sentences))
    assert_close(np.concatenate(bubs.Embedder(name).embed_tokens(sentences)), expected, 1e-4)
    embedder = bubs.Embedder(name, threads=2)  # One sentence at a time, threads share each step.
    alone = [embedder.embed_tokens([tokens])[0] for tokens in sentences]
    assert_close(np.concatenate(alone), expected, 1e-4)
    for trainable, is_portable in [(False, False), (True, False), (True, True)]:
        layer = bubs.ContextualizedEmbedding.from_preset(name, trainable=trainable)
        inputs = layer.encoder.encode_tokens(sentences)
        for _ in range(1 if trainable else 2):  # The second time, the store answers.
            with as_on_a_gpu(is_portable):
                found = ops.convert_to_numpy(layer(inputs, training=True))
            assert_close(found[inputs["forward_mask_input"] > 0], expected, 1e-4)
