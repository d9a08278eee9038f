"""Calling NumPy code from a Keras model on any backend, with or without a gradient."""

from collections.abc import Callable, Sequence
from itertools import count
from math import prod
from typing import Any, Protocol, TypeAlias

import keras
import numpy as np
from keras import ops

from bubs.arrays import Array, Floats, Tensor
from bubs.layers import _compat

Spec: TypeAlias = tuple[Sequence[int | None], str]  # A shape and a dtype.

_TICKETS = count(1)
_ALIGNMENT = 64  # Bytes. TensorFlow's kernels need it of any memory that they are lent.


class Pass(Protocol):
    """A forward pass that has kept what its gradients need."""

    outputs: Floats

    def backward(self, upstream: Floats) -> Sequence[Floats]: ...


def can_call_back(tensor: Tensor) -> bool:
    """Whether the work is for the CPU, and for this process and no compiler."""
    return not _compat.is_exporting() and not _compat.is_inside_xla() and _is_on_cpu(tensor)


def call_back(
    function: Callable[..., Sequence[Array]], tensors: Sequence[Tensor], results: Sequence[Spec]
) -> list[Tensor]:
    """Give a function the tensors as arrays, which it must not change."""
    if keras.backend.backend() == "tensorflow":
        return _through_tensorflow(function, tensors, results)

    def on_arrays(*given: Tensor) -> list[Array]:
        return list(function(*map(np.asarray, given)))

    if keras.backend.backend() == "jax":
        import jax

        def call(*given: Tensor) -> Any:
            return jax.pure_callback(on_arrays, [jax.ShapeDtypeStruct(*r) for r in results], *given)

        return list(jax.custom_batching.sequential_vmap(call)(*tensors))
    is_torch = keras.backend.backend() == "torch"
    found = on_arrays(*(each.detach().cpu() if is_torch else each for each in tensors))
    return list(map(ops.convert_to_tensor, found))


def aligned_zeros(shape: Sequence[int]) -> Floats:
    """Return a float32 array that `call_back_without_copy` can take."""
    size = prod(shape)
    memory = np.zeros(size + _ALIGNMENT // 4, np.float32)
    start = -memory.ctypes.data % _ALIGNMENT // 4
    return memory[start : start + size].reshape(shape)


def call_back_without_copy(
    function: Callable[..., Floats], tensors: Sequence[Tensor], shape: Sequence[int | None]
) -> Tensor:
    """Like `call_back`, for one large result from `aligned_zeros`, which the function gives up.

    With a copy beside it, each step would free so much that the C library returned the memory to
    the system, and the next step would fault it in again page by page.
    """
    if keras.backend.backend() != "tensorflow":
        return call_back(lambda *arrays: [function(*arrays)], tensors, [(shape, "float32")])[0]
    import tensorflow as tf

    def lend(*arrays: Array) -> list[Tensor]:
        return [tf.experimental.dlpack.from_dlpack(function(*arrays).__dlpack__())]

    return tf.stop_gradient(_through_tensorflow(lend, tensors, [(shape, "float32")])[0])


class Differentiable:
    """Joins a `Pass` to the backend's automatic differentiation.

    Only the latest pass is kept, under a ticket that travels through the graph. A gradient that
    comes with another ticket makes its pass again, so the order of the calls changes no result.

    Args:
        make_pass: Takes the arrays of the `fixed` tensors, then those of the `varied` ones.
    """

    def __init__(self, make_pass: Callable[..., Pass]) -> None:
        self._make_pass = make_pass
        self._kept: dict[int, Pass] = {}

    def __call__(
        self,
        fixed: Sequence[Tensor],
        varied: Sequence[Tensor],
        shape: Sequence[int | None],
        without_pass: Callable[..., Floats] | None,
    ) -> Tensor:
        """`without_pass` gives the same outputs more cheaply, where no gradient is expected."""

        def forward(*arrays: Array) -> tuple[Floats, Array]:
            self._kept = {}
            if without_pass:
                return without_pass(*arrays), np.array(0, np.int32)
            ticket, made = next(_TICKETS), self._make_pass(*arrays)
            self._kept = {ticket: made}
            return made.outputs, np.array(ticket, np.int32)

        def backward(ticket: Array, upstream: Floats, *arrays: Array) -> Sequence[Floats]:
            return (self._kept.pop(int(ticket), None) or self._make_pass(*arrays)).backward(
                upstream
            )

        def gradients(outputs: Sequence[Tensor], upstream: Tensor, *tensors: Tensor) -> Any:
            def compute(*given: Tensor) -> list[Tensor]:
                specs = [(each.shape, "float32") for each in tensors]
                return call_back(backward, [outputs[1], given[0], *fixed, *given[1:]], specs)

            # Left alone, a gradient of this gradient would be zero, and say nothing.
            given = [upstream, *tensors]
            if keras.backend.backend() == "torch":  # There Keras takes one output at a time.
                return [_without_gradient(each, given) for each in compute(*given)]
            return _with_gradient(compute, _refuse_second_order, given, len(tensors))

        specs: list[Spec] = [(shape, "float32"), ((), "int32")]
        return _with_gradient(
            lambda *tensors: call_back(forward, [*fixed, *tensors], specs), gradients, varied, 1
        )[0]


def _with_gradient(
    function: Callable[..., list[Tensor]],
    gradient: Callable[..., Any],
    tensors: Sequence[Tensor],
    count: int,
) -> list[Tensor]:
    """Return `count` outputs, whose gradient is `gradient(all outputs, upstream, *tensors)`."""

    @ops.custom_gradient
    def run(*given: Tensor) -> tuple[Any, Callable[..., Any]]:
        outputs = function(*given)

        # torch passes the inputs too, and the upstream gradient by name.
        def backward(*others: Tensor, upstream: Tensor = None) -> tuple[Tensor, ...]:
            return tuple(gradient(outputs, others[0] if upstream is None else upstream, *given))

        return outputs[0] if count == 1 else tuple(outputs), backward

    found: list[Tensor] = keras.tree.flatten(run(*map(ops.convert_to_tensor, tensors)))
    _compat.free_gradient_with_graph(found[0])
    return found


def _without_gradient(result: Tensor, sources: Sequence[Tensor]) -> Tensor:
    return _with_gradient(lambda *_: [result], _refuse_second_order, sources, 1)[0]


def _refuse_second_order(*_: Any) -> None:
    raise NotImplementedError(
        "bubs's native kernels have no gradient of a gradient. Set BUBS_KERNEL=numpy, with which "
        "its layers train as stock Keras layers."
    )


def _through_tensorflow(
    function: Callable[..., Sequence[Array]], tensors: Sequence[Tensor], results: Sequence[Spec]
) -> list[Tensor]:
    import tensorflow as tf

    _compat.mark_unsaveable(
        "This function was traced with bubs's kernels, which a SavedModel cannot hold. "
        "Use model.export(), or save the tf.function and not a concrete function."
    )

    # Unlike numpy_function, py_function and memoryview do not copy the weights.
    @tf.autograph.experimental.do_not_convert
    def callback(*given: Tensor) -> Sequence[Array]:
        return function(*(np.asarray(memoryview(each)) for each in given))

    given = [tf.stop_gradient(tf.convert_to_tensor(each)) for each in tensors]
    if tf.executing_eagerly():  # py_function would turn Ctrl-C into an error of TensorFlow's.
        return list(map(tf.convert_to_tensor, callback(*given)))
    found = tf.py_function(callback, given, [dtype for _, dtype in results])
    return [tf.ensure_shape(each, shape) for each, (shape, _) in zip(found, results, strict=True)]


def _is_on_cpu(tensor: Tensor) -> bool:
    if keras.backend.backend() == "torch":
        return bool(tensor.device.type == "cpu")
    if keras.backend.backend() == "jax":
        import jax

        return bool(jax.default_backend() == "cpu")
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return all(device.device_type == "CPU" for device in tf.config.get_visible_devices())
    return False
