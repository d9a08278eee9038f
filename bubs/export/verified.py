"""Exports that are run, and compared with the engine, before they take their names."""

import gc
from pathlib import Path
from typing import Any

from bubs.errors import needs_extra, needs_full_install, require_one_of
from bubs.export.comparison import compare_tags, compare_vectors, trial_sentences
from bubs.files import new_folder, replacing
from bubs.models.records import LanguageModel
from bubs.models.tagger import TaggerModel
from bubs.outputs import check_output
from bubs.tagging.tagger import Tagger

ONNX_TYPES = ("float32", "int8")


def export_onnx(
    model: LanguageModel | TaggerModel, path: Path, compute_type: str = "float32"
) -> str:
    """Write an ONNX file, and return how far it is from the engine, in words."""
    require_one_of(ONNX_TYPES, compute_type=compute_type)
    from bubs.export.onnx_graph import run_onnx, write_onnx
    from bubs.export.tagger_onnx import onnx_tagger, write_tagger_onnx

    with replacing(check_output(path, kinds=["ONNX model"])) as temporary:
        if isinstance(model, TaggerModel):
            write_tagger_onnx(model, temporary, compute_type)
            sentences = trial_sentences(model.embeddings, compute_type)
            expected = Tagger(model).predict(sentences)
            del model  # ONNX Runtime holds a table of words twice while it loads.
            return compare_tags(expected, onnx_tagger(_session(temporary))(sentences), compute_type)
        write_onnx(model, temporary, compute_type)
        sentences = trial_sentences(model.parts, compute_type)
        vectors = run_onnx(_session(temporary), [part.reading for part in model.parts], sentences)
        return compare_vectors(model, sentences, vectors, compute_type)


def export_saved_model(model: LanguageModel | TaggerModel, folder: Path) -> str:
    """Write a SavedModel, and return how far it is from the engine, in words."""
    with new_folder(folder) as temporary:
        with needs_full_install():
            import keras
            import tensorflow as tf

        from bubs.export.saved_model import run_saved_model, write_saved_model
        from bubs.export.tagger_saved_model import check_served_tagger, write_tagger_saved_model

        if (backend := keras.backend.backend()) != "tensorflow":
            raise ValueError(f"A SavedModel needs KERAS_BACKEND=tensorflow, not {backend}.")
        # A GPU's TensorFloat-32 products would be off by more than the tolerance.
        with tf.device("CPU"):
            if isinstance(model, TaggerModel):
                write_tagger_saved_model(model, temporary)
                gc.collect()  # Or the Keras model's tables would stay while the export is loaded.
                return check_served_tagger(model, tf.saved_model.load(str(temporary)))
            write_saved_model(model, temporary)
            sentences = trial_sentences(model.parts, "float32")
            vectors = run_saved_model(tf.saved_model.load(str(temporary)), sentences)
            return compare_vectors(model, sentences, vectors, "float32")


def _session(path: Path) -> Any:
    with needs_extra("onnx"):
        import onnxruntime

    return onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
