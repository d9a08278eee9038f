"""Every private name that bubs needs of Keras, TensorFlow and JAX, and every version check.

No private name has a public equivalent. tests/layers/test_compat.py fails when one is wrong.
"""

import os
import sys
import traceback
import weakref
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

import keras

from bubs.arrays import Tensor
from bubs.errors import KerasVersionError, warn

_EMBEDDER = "`bubs.Embedder` gives the same vectors without Keras."
_WAY_OUT = "Unset TF_USE_LEGACY_KERAS, or write `import keras` in place of `tf.keras`."

if not hasattr(keras, "ops"):
    raise KerasVersionError(
        "bubs's layers need Keras 3, but this is Keras 2. Install TensorFlow 2.16 or later. "
        f"{_EMBEDDER}"
    )

# The modules from which a model is traced for a file that must run without Python.
EXPORTERS = (
    "keras.src.export",
    "tensorflow.python.saved_model",
    "tensorflow.lite",
    "tf2onnx",
    "jax._src.export",
    "jax.experimental.jax2tf",
)
# Those among them that write a file for a runtime with fewer operations than TensorFlow.
FORMATS = {
    "ONNX": ("keras.src.export.onnx", "tf2onnx"),
    "LiteRT": ("keras.src.export.litert", "tensorflow.lite"),
}
# The modules that make a model from a file's config, and then give it the file's weights.
LOADERS = ("keras.src.saving.saving_lib", "keras.src.legacy.saving.legacy_h5_format")


def refuse_keras_2(inputs: Any) -> None:
    """Refuse the symbolic tensors of `tf_keras`, which can be installed beside Keras 3."""
    if any(type(each).__module__.startswith("tf_keras") for each in keras.tree.flatten(inputs)):
        raise KerasVersionError(
            f"bubs's layers need Keras 3, but this input is from Keras 2. {_WAY_OUT} {_EMBEDDER}"
        )


def warn_if_keras_2_is_chosen() -> None:
    """Warn where Keras 2 would fail later, in a layer that is not ours. Keras 3 still works."""
    if os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
        warn(f"These inputs are of Keras 3, but `tf.keras` is now Keras 2. {_WAY_OUT}")


def compiles_loops() -> bool:
    """torch.compile unrolls every recurrent step, for each shape, which takes minutes."""
    return bool(keras.backend.backend() != "torch")


def allow_cudnn(layers: Sequence[Any], allowed: bool) -> None:
    """cuDNN is for running here and now: what is exported on a GPU must run without one."""
    for layer in layers:
        if isinstance(layer, keras.layers.RNN):
            # JAX lowers to cuDNN only in float32.
            fits = keras.backend.backend() != "jax" or layer.compute_dtype == "float32"
            layer.use_cudnn = "auto" if allowed and fits else False


def is_exporting() -> bool:
    """Whether an exporter is tracing the model. Only torch has flags; elsewhere, callers tell."""
    if keras.backend.backend() == "torch":
        torch = sys.modules["torch"]  # Keras has imported it, which bubs never does.
        if torch.compiler.is_compiling() or torch.jit.is_tracing():
            return True
    return _is_called_from(EXPORTERS)


def export_format() -> str | None:
    """Return `"ONNX"` or `"LiteRT"` while a model is traced for such a file."""
    return next((name for name, modules in FORMATS.items() if _is_called_from(modules)), None)


def refuse_export_from_other_backends() -> None:
    """Only TensorFlow's converters keep our loops whole for ONNX and LiteRT."""
    if keras.backend.backend() != "tensorflow" and (file_format := export_format()):
        raise ValueError(
            f"bubs's layers export to {file_format} only from TensorFlow, but the backend is "
            f"{keras.backend.backend()}. Save a .keras file, and load it with "
            "KERAS_BACKEND=tensorflow. For a tagger, `bubs convert` writes ONNX from that file."
        )


def is_loading() -> bool:
    """Whether a saved model is being loaded, so that its weights will follow its config."""
    return _is_called_from(LOADERS)


def batch_being_scored() -> dict[str, Any]:
    """Return the batch's `x`, `y` and `sample_weight`, which Keras keeps from a metric.

    They are read from Keras's own public methods while those run, and never from a user's code. If
    Keras moves a method or renames a variable, this raises.
    """
    wanted = {
        keras.Model.compute_metrics.__code__: ("y", "sample_weight"),
        keras.Model.train_step.__code__: ("x",),
        keras.Model.test_step.__code__: ("x",),
    }
    return {
        name: frame.f_locals[name] for frame in _callers() for name in wanted.get(frame.f_code, ())
    }


def origin(tensor: Tensor) -> tuple[Any, list[Tensor]]:
    """Return the layer or operation that gave a symbolic tensor, and the tensors that it took."""
    history = getattr(tensor, "_keras_history", None)
    if history is None:  # Keras is working out the shapes inside a layer.
        return None, []
    node = history.operation._inbound_nodes[history.node_index]
    return history.operation, list(node.input_tensors)


def mark_higher_as_better(metric: Any) -> None:
    """Tell `EarlyStopping(mode="auto")` which way a metric improves."""
    metric._direction = "up"


def is_inside_xla() -> bool:
    """Whether TensorFlow is compiling with XLA, which cannot call back into Python."""
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None


def mark_unsaveable(reason: str) -> None:
    """Make `tf.saved_model.save` refuse the function that is being traced, if there is one."""
    import tensorflow as tf

    if tf.inside_function():
        tf.compat.v1.get_default_graph().mark_as_unsaveable(reason)


def free_gradient_with_graph(output: Tensor) -> None:
    """Move a traced custom gradient to its graph, or TensorFlow's registry keeps both."""
    if keras.backend.backend() == "tensorflow" and hasattr(output, "graph"):
        from tensorflow.python.framework.ops import _gradient_registry

        name = output.op.get_attr("_gradient_op_type").decode()
        entry = _gradient_registry._registry[name]
        setattr(output.graph, name, entry["type"])
        entry["type"] = weakref.proxy(entry["type"])


def _is_called_from(modules: tuple[str, ...]) -> bool:
    return any(str(frame.f_globals.get("__name__")).startswith(modules) for frame in _callers())


def _callers() -> Iterator[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(sys._getframe()))
