"""Runs dslim/bert-base-NER on tokenized sentences. This needs torch and transformers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from bubs.arrays import Floats
from bubs.engine.kernels import multiply

TEACHER = "dslim/bert-base-NER"
LAYERS = (4, 8, 12)
PIECES_PER_BATCH = 1500


class Teacher:
    """Gives each token its vectors in `LAYERS`, and then a score for each of `tags`."""

    def __init__(self) -> None:
        self._tokenizer: Any = AutoTokenizer.from_pretrained(TEACHER)
        self._model: Any = AutoModelForTokenClassification.from_pretrained(TEACHER).eval()
        self.tags = [tag for _, tag in sorted(self._model.config.id2label.items())]

    def quantize(self, sample: list[list[str]]) -> None:
        """Run the encoder's products in int8 from now on, with scales that suit the sample."""
        linears = [
            _Int8Linear(module)
            for module in self._model.bert.encoder.modules()
            if isinstance(module, torch.nn.Linear)
        ]
        self(sample)
        for linear in linears:
            linear.quantize()

    def __call__(self, sentences: list[list[str]]) -> list[Floats]:
        """Return an array per sentence, with a row per token."""
        found = {}
        for rows in self._batches(sentences):
            pieces = self._split([sentences[row] for row in rows], padding=True)
            with torch.inference_mode():
                inputs = {name: torch.tensor(value) for name, value in pieces.items()}
                outputs = self._model(**inputs, output_hidden_states=True)
                states = torch.cat([outputs.hidden_states[layer] for layer in LAYERS], -1).numpy()
            for index, row in enumerate(rows):
                owners = np.array([-1 if word is None else word for word in pieces.word_ids(index)])
                owns = (np.arange(len(sentences[row]))[:, None] == owners).astype(np.float32)
                means = owns @ states[index] / np.maximum(owns.sum(1, keepdims=True), 1)
                # The teacher learned to tag a word's first piece only.
                scores = outputs.logits[index].numpy()[owns.argmax(1)]
                found[row] = np.hstack([means, scores])
        return [found[row] for row in range(len(sentences))]

    def _batches(self, sentences: list[list[str]]) -> Iterator[list[int]]:
        lengths = [len(codes) for codes in self._split(sentences, padding=False)["input_ids"]]
        waiting = sorted(range(len(sentences)), key=lambda row: -lengths[row])
        while waiting:
            count = PIECES_PER_BATCH // lengths[waiting[0]]
            yield waiting[:count]
            waiting = waiting[count:]

    def _split(self, sentences: list[list[str]], padding: bool) -> Any:
        return self._tokenizer(
            sentences, is_split_into_words=True, truncation=True, padding=padding
        )


class _Int8Linear:
    """Takes over a linear layer, which first runs as it is, to show its inputs' sizes."""

    def __init__(self, linear: Any) -> None:
        self._linear = linear
        self._peaks = torch.zeros(linear.in_features)
        self._hook = linear.register_forward_pre_hook(self._watch)

    def _watch(self, _: Any, inputs: Any) -> None:
        self._peaks = torch.maximum(self._peaks, inputs[0].abs().amax((0, 1)))

    def quantize(self) -> None:
        self._hook.remove()
        # A few of BERT's components are huge. The weights take over half of their size, as in
        # SmoothQuant (Xiao et al. 2023), or the others would be rounded away.
        weights = self._linear.weight.detach().T
        shrinking = (weights.abs().amax(1) / self._peaks.clamp(min=1e-3)).sqrt()
        kernel = (weights / shrinking[:, None]).contiguous().numpy()
        bias = self._linear.bias.detach().numpy()

        def forward(inputs: Any) -> Any:
            rows = (inputs * shrinking).flatten(0, 1).numpy()
            outputs = multiply(rows, kernel, 1, bias, "int8")
            return torch.from_numpy(outputs).unflatten(0, inputs.shape[:2])

        self._linear.forward = forward
