"""Runs a torch model's wide linear layers in bubs's int8 kernels, at about twice the speed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import torch

from bubs.engine.kernels import is_native, make_linear
from bubs.models.parts import Linear

_LEAST_WIDTH = 256  # Rounding a narrower matrix costs more than it saves.


class Int8Products:
    """Watches the inputs of the modules' linear layers in float32, and then takes them over."""

    def __init__(self, modules: Iterable[Any]) -> None:
        self._watchers = [
            _Watcher(layer)
            for module in modules
            for layer in module.modules()
            if _is_worth_rounding(layer)
        ]

    def start(self) -> None:
        """Run in int8 from now on, with scales that suit the inputs so far."""
        while self._watchers:
            self._watchers.pop().quantize()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set torch's number of threads for a block. Idle ones would spin on the kernels' cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _is_worth_rounding(layer: Any) -> bool:
    if type(layer) is not torch.nn.Linear or not is_native(["lstm"]):
        return False
    return bool(layer.weight.is_cpu) and min(layer.weight.shape) >= _LEAST_WIDTH


class _Watcher:
    def __init__(self, layer: Any) -> None:
        self._layer, self._lock = layer, Lock()
        self._peaks = torch.zeros(layer.in_features)
        self._hook = layer.register_forward_pre_hook(self._watch)

    def _watch(self, _layer: Any, inputs: Any) -> None:
        peaks = inputs[0].abs().flatten(0, -2).amax(0)
        with self._lock:
            self._peaks = torch.maximum(self._peaks, peaks)

    def quantize(self) -> None:
        self._hook.remove()
        layer = self._layer
        # A few of a transformer's components are huge. The weights take over half of their size,
        # as in SmoothQuant (Xiao et al. 2023), or the others would be rounded away.
        weights = layer.weight.detach().T
        scales = (weights.abs().amax(1).clamp(min=1e-6) / self._peaks.clamp(min=1e-3)).sqrt()
        kernel = (weights / scales[:, None]).contiguous().numpy()
        bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()
        product = make_linear(Linear(kernel, bias.numpy()), "int8")

        def forward(inputs: Any) -> Any:
            outputs = product((inputs * scales).flatten(0, -2).numpy())
            return torch.from_numpy(outputs).unflatten(0, inputs.shape[:-1])

        layer.forward = forward
