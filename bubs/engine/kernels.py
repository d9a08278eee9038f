"""Chooses what runs a recurrent layer: a native kernel, or the NumPy reference."""

import os
from collections.abc import Collection, Sequence
from functools import cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.engine.reference import ReferenceKernel, Steps
from bubs.engine.threads import map_on_threads
from bubs.errors import require_one_of, warn
from bubs.models.parts import Linear, Recurrent
from bubs.models.tagger import Transitions

try:
    from bubs.engine import _native
except ImportError:
    _NATIVE_VARIANTS = []
else:
    _NATIVE_VARIANTS = _native.variants()

COMPUTE_TYPES = ("float32", "int16", "int8")  # In the order of `bubs_type` in kernel.h.
REFERENCE = "numpy"

# Threads that share a step meet at its end. Each needs enough weights to be worth that, and more
# than eight seldom share a cache. A smaller matrix stays in one core's own.
_BYTES_PER_THREAD = 2**20
_LARGEST_TEAM = 8
_PRODUCTS_PER_THREAD = 2**24

_NO_KERNELS = "bubs was installed without its kernels, which need a C compiler (GCC or Clang)"


def available_variants() -> list[str]:
    """Name the kernels that this machine can run, fastest first."""
    return [*_NATIVE_VARIANTS, REFERENCE]


def chosen_variant() -> str:
    """Return `$BUBS_KERNEL`, or else the fastest variant."""
    name = os.environ.get("BUBS_KERNEL") or available_variants()[0]
    require_one_of(available_variants(), BUBS_KERNEL=name)
    return name


def check_compute_type(compute_type: str, cells: Collection[str]) -> None:
    """Refuse a compute type that cannot be had for layers of these cells."""
    require_one_of(COMPUTE_TYPES, compute_type=compute_type)
    if compute_type != "float32" and cells and not is_native(cells):
        cause = "$BUBS_KERNEL is numpy" if _NATIVE_VARIANTS else _NO_KERNELS
        cause = "this model has a GRU" if "gru" in cells else cause
        raise ValueError(f"{compute_type} needs a native LSTM kernel, but {cause}. Use float32.")
    if not _NATIVE_VARIANTS:
        _warn_once()


def is_native(cells: Collection[str]) -> bool:
    """Whether the native kernels run layers of these cells."""
    return chosen_variant() != REFERENCE and set(cells) == {"lstm"}


def make_kernel(layer: Recurrent, compute_type: str) -> "Kernel":
    """Prepare a layer for a compute type that `check_compute_type` has allowed."""
    return NativeKernel(layer, compute_type) if is_native([layer.cell]) else ReferenceKernel(layer)


def multiply(
    left: Floats,
    right: Floats,
    threads: int,
    bias: Floats | float = 0,
    compute_type: str = "float32",
) -> Floats:
    """Return `left @ right + bias` from the native kernels if there are any."""
    if chosen_variant() == REFERENCE:
        return np.asarray(left @ right + bias)
    sums = np.empty((len(left), right.shape[1]), np.float32)
    variant = _NATIVE_VARIANTS.index(chosen_variant())

    def fill(first: int, stop: int) -> None:
        sums[first:stop] = bias
        _native.multiply(variant, left, right, sums, first, stop, COMPUTE_TYPES.index(compute_type))

    shares = min(threads, 1 + sums.size * len(right) // _PRODUCTS_PER_THREAD)
    bounds = [len(sums) * share // shares for share in range(shares + 1)]
    map_on_threads(fill, list(pairwise(bounds)), shares)
    return sums


def native_viterbi(
    scores: Floats, lengths: Sequence[int], crf: Transitions
) -> tuple[Integers, Floats]:
    """Return what `crf.viterbi` does."""
    arrays = [
        np.ascontiguousarray(array, np.float32) for array in (crf.start, crf.pairs, crf.end, scores)
    ]
    start, pairs, end, scores = arrays
    path, best = np.empty(len(scores), np.int64), np.empty_like(scores)
    _native.viterbi(np.array(lengths, np.int64), start, pairs, end, scores, best, path)
    return path, best


@cache
def _warn_once() -> None:
    warn(f"{_NO_KERNELS}, so it runs on NumPy: the same numbers, more slowly.")


def make_linear(linear: Linear, compute_type: str) -> "Linear | NativeLinear":
    """Prepare a linear layer that will be called many times."""
    return linear if chosen_variant() == REFERENCE else NativeLinear(linear, compute_type)


class NativeLinear:
    """Gives the numbers of `multiply`, without rounding and packing the kernel in every call."""

    def __init__(self, linear: Linear, compute_type: str) -> None:
        variant = _NATIVE_VARIANTS.index(chosen_variant())
        self._kernel = _native.pack_right(variant, COMPUTE_TYPES.index(compute_type), linear.kernel)
        self._bias = linear.bias

    def __call__(self, inputs: Floats) -> Floats:
        sums = np.empty((len(inputs), len(self._bias)), np.float32)
        sums[:] = self._bias
        _native.multiply_packed(inputs, self._kernel, sums, 0, len(sums))
        return sums


class NativeKernel:
    """Runs one LSTM layer or, transposed, takes its gradients back in time as kernel.h says."""

    def __init__(self, layer: Recurrent, compute_type: str, is_transposed: bool = False) -> None:
        self._matrix = _native.pack(
            _NATIVE_VARIANTS.index(chosen_variant()),
            COMPUTE_TYPES.index(compute_type),
            layer.units,
            np.ascontiguousarray(layer.recurrent_kernel, np.float32),
            is_transposed,
        )
        packed_bytes = layer.recurrent_kernel.size * np.dtype(compute_type).itemsize
        self.largest_team = max(1, min(packed_bytes // _BYTES_PER_THREAD, _LARGEST_TEAM))

    def advance(
        self,
        steps: Steps,
        addends: Floats,
        hidden: Floats,
        cell: Floats,
        threads: int = 1,
        *slopes: Floats,
    ) -> None:
        starts = np.ascontiguousarray(steps.starts, np.int64)
        parents = np.ascontiguousarray(steps.parents, np.int64)
        addend_rows = np.ascontiguousarray(steps.addend_rows, np.int64)
        team = min(threads, self.largest_team)
        _native.advance(
            self._matrix, starts, parents, addend_rows, addends, hidden, cell, team, *slopes
        )


Kernel: TypeAlias = ReferenceKernel | NativeKernel
