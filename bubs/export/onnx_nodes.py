"""Building an ONNX graph: its nodes, and bubs's layers as nodes, in float32 or int8."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from bubs.arrays import Array, Floats
from bubs.errors import ModelFileError, needs_extra
from bubs.models.parts import GATES, Linear, Recurrent

with needs_extra("onnx"):
    import onnx
    from onnx import helper, numpy_helper

_OPSETS = {"": 17, "com.microsoft": 1}
_IR_VERSION = 8
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # Fields of a model, of a graph and of a tensor.
_MAX_BYTES = 2**31 - 2**20  # Protocol Buffers end at 2 GiB.
_ONNX_GATES = {
    "lstm": ("input", "output", "forget", "candidate"),
    "gru": ("update", "reset", "new"),
}
# Without VNNI, x86 adds two products in 16 bits. With weights up to this, they cannot saturate.
_LARGEST_WEIGHT = 64


def numbers(*values: int) -> Array:
    """Return axes or indices as ONNX takes them."""
    return np.array(values, np.int64)


class Graph:
    """Nodes, constants, inputs and outputs. A loop's body is one too, inside another."""

    def __init__(self, outer: "Graph | None" = None) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._tables: dict[str, Floats] = {}
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._numbers: count[int] = outer._numbers if outer else count()
        self._bytes = 0

    def name(self, kind: str) -> str:
        """Return a name that nothing else has."""
        return f"{kind.lower()}_{next(self._numbers)}"

    def add(
        self, operator: str, *inputs: str | Array, output: str | list[str] = "", **attributes: Any
    ) -> str:
        """Append a node whose inputs are earlier outputs or arrays, and name its last output."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = output if isinstance(output, list) else [output or self.name(operator)]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[-1]

    def add_input(self, name: str, *shape: str | int, dtype: type = np.int64) -> str:
        self._inputs.append(_value(name, dtype, shape))
        return name

    def add_output(self, name: str, dtype: type, *shape: str | int) -> None:
        self._outputs.append(_value(name, dtype, shape))

    def add_table(self, table: Floats) -> str:
        """Name a constant of the outermost graph that may be too large to copy."""
        self._count(table.nbytes)
        self._tables[name := self.name("table")] = table
        return name

    def add_linear(self, linear: Linear, inputs: str) -> str:
        return self.add("Add", self.add("MatMul", inputs, linear.kernel), linear.bias)

    def add_recurrent(
        self,
        layer: Recurrent,
        inputs: str,
        lengths: str = "",
        direction: str = "forward",
        compute_type: str = "float32",
    ) -> str:
        """Add a layer from `(steps, batch, width)` to `(steps, batch, units)`."""

        def reordered(array: Array) -> Array:
            gates = GATES[layer.cell]
            blocks = dict(zip(gates, np.split(array, len(gates), axis=-1), strict=True))
            return np.concatenate([blocks[gate] for gate in _ONNX_GATES[layer.cell]], axis=-1)

        bias = layer.input.bias
        second_bias = np.zeros_like(bias) if layer.recurrent_bias is None else layer.recurrent_bias
        biases = np.concatenate([reordered(bias), reordered(second_bias)])[None]
        kernels = reordered(layer.input.kernel), reordered(layer.recurrent_kernel)
        options: dict[str, Any] = {"hidden_size": layer.units, "direction": direction}
        if compute_type == "float32":
            options |= {"linear_before_reset": 1} if layer.cell == "gru" else {}
            weights = (kernel.T[None] for kernel in kernels)
            states = self.add(layer.cell.upper(), inputs, *weights, biases, lengths, **options)
        elif layer.cell == "lstm":
            first, second = map(_quantized, kernels)
            given = (
                inputs,
                first[0],
                second[0],
                biases,
                lengths,
                "",
                "",
                "",
                *first[1:],
                *second[1:],
            )
            states = self.add("DynamicQuantizeLSTM", *given, domain="com.microsoft", **options)
        else:
            raise ValueError(f"{compute_type} is only for LSTMs, and this model has a GRU.")
        return self.add("Squeeze", states, numbers(1))

    def proto(self, name: str) -> Any:
        """Return the graph in ONNX's own form."""
        return helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)

    def save(self, path: Path, metadata: Mapping[str, str]) -> None:
        """Write the graph as one file."""
        self._count(sum(map(len, metadata.values())))
        domains = sorted({node.domain for node in self._nodes})
        model = helper.make_model(
            self.proto("bubs"),
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            ir_version=_IR_VERSION,
            producer_name="bubs",
        )
        helper.set_model_props(model, dict(metadata))
        with path.open("wb") as file:
            file.write(model.SerializeToString())
            # Protocol Buffers merge what follows, so a large table goes out with no copy.
            for name, array in self._tables.items():
                tensor = onnx.TensorProto(
                    name=name, dims=array.shape, data_type=onnx.TensorProto.FLOAT
                )
                head = tensor.SerializeToString() + _field(_RAW_DATA, array.nbytes)
                head = _field(_INITIALIZER, len(head) + array.nbytes) + head
                file.write(_field(_GRAPH, len(head) + array.nbytes) + head)
                file.write(np.ascontiguousarray(array, "<f4").data)

    def _constant(self, array: Array) -> str:
        self._count(array.nbytes)
        name = self.name("constant")
        self._constants.append(numpy_helper.from_array(np.asarray(array, order="C"), name))
        return name

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MAX_BYTES:
            raise ModelFileError("One ONNX file holds up to 2 GiB, and this model needs more.")


def _field(number: int, size: int) -> bytes:
    """Return the start of a field of so many bytes. A size is written seven bits at a time."""
    groups = [size >> shift & 127 for shift in range(0, size.bit_length(), 7)]
    return bytes([number << 3 | 2, *(each | 128 for each in groups[:-1]), groups[-1]])


def _value(name: str, dtype: type, shape: tuple[str | int, ...]) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def _quantized(kernel: Array) -> tuple[Array, Array, Array]:
    """Return the integers, with a scale and a zero point for each column."""
    scales = np.maximum(np.abs(kernel).max(0), np.float32(1e-20)) / np.float32(_LARGEST_WEIGHT)
    integers = np.rint(kernel / scales).astype(np.int8)
    return integers[None], scales[None], np.zeros((1, len(scales)), np.int8)
