"""A Hugging Face encoder or token classifier as the teacher."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from bubs.arrays import Floats, Integers
from bubs.distillation.teachers.base import Teacher, TeacherOutput
from bubs.distillation.text import Sentence
from bubs.engine.threads import map_on_threads
from bubs.errors import ModelFileError, ModelNotFoundError, needs_extra
from bubs.models.downloads import offline_setting

with needs_extra("distill"):
    import torch
    import transformers

    from bubs.distillation.teachers.int8 import Int8Products, torch_threads

# For a layer at this share of the depth: how many components, and their share of the loss. An
# encoder's last layers serve its own training task, but a classifier's last one holds its answer.
_ENCODER_LAYERS = {1 / 3: (96, 0.3), 2 / 3: (192, 0.7)}
_CLASSIFIER_LAYERS = {1 / 3: (96, 0.25), 2 / 3: (192, 0.6), 1: (32, 0.15)}
# A fine-tuned model is surer than it should be, and its doubts are what the student gains from.
_TEMPERATURE = 1.5
_LONGEST_WINDOW = 512
_PIECES_PER_BATCH = {"cpu": 640, "gpu": 16_384}


@dataclass(frozen=True, eq=False)
class _Window:
    """As many word pieces of one sentence as the model reads at once."""

    piece_ids: list[int]
    token_rows: Integers  # Each piece's token, counted over all sentences, or -1 for a marker.


class HuggingFaceTeacher(Teacher):
    """Gives a token the mean of its pieces' vectors, and its first piece's tag probabilities.

    Args:
        is_exact: Whether to stay in float32. Otherwise a CPU runs all but the first call in int8.
        by_depth: The layers to read, in place of the usual ones.
    """

    def __init__(
        self,
        name: str,
        threads: int,
        *,
        is_exact: bool = False,
        by_depth: dict[float, tuple[int, float]] | None = None,
    ) -> None:
        with _loading(name) as options:
            config = transformers.AutoConfig.from_pretrained(name, **options)
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                name, add_prefix_space=True, **options
            )
            _check_usable(name, config, self._tokenizer)
            tags = any(kind.endswith("TokenClassification") for kind in config.architectures or ())
            by_depth = by_depth or (_CLASSIFIER_LAYERS if tags else _ENCODER_LAYERS)
            self._layers = [max(1, round(share * config.num_hidden_layers)) for share in by_depth]
            loader = (
                transformers.AutoModelForTokenClassification if tags else transformers.AutoModel
            )
            config.num_hidden_layers = self._layers[-1]  # Later ones would be computed in vain.
            model: Any = loader.from_pretrained(name, config=config, **options)
        self._device = torch.accelerator.current_accelerator(check_available=True)
        self._model = model.float().eval().to(self._device or "cpu")
        self._tags = tuple(tag for _, tag in sorted(config.id2label.items())) if tags else ()
        # RoBERTa's first two positions are reserved.
        positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW + 2) - 2
        self._window = min(self._tokenizer.model_max_length, positions, _LONGEST_WINDOW)
        self._threads = 1 if self._device else threads
        self._int8 = Int8Products([] if is_exact else [self._model])
        self.components = list(by_depth.values())
        self.size = sum(weight.nbytes for weight in self._model.parameters())

    def read(self, sentences: Sequence[Sentence]) -> TeacherOutput:
        batches = [(batch,) for batch in self._batches(self._windows(sentences))]
        # A batch for each thread scales better than threads within a batch.
        with torch_threads(1):
            results = map_on_threads(self._run, batches, self._threads)
        self._int8.start()
        rows, margins, values = (np.concatenate(part) for part in zip(*results, strict=True))
        # A token without pieces, such as a control character, keeps zeros.
        outputs = np.zeros((sum(len(s.tokens) for s in sentences), values.shape[1]), np.float32)
        # Where windows overlap, a token is taken from the one that has it furthest from an edge.
        best_first = np.argsort(-margins, kind="stable")
        tokens, firsts = np.unique(rows[best_first], return_index=True)
        outputs[tokens] = values[best_first[firsts]]
        states, logits = np.hsplit(outputs, [outputs.shape[1] - len(self._tags)])
        probabilities = torch.from_numpy(logits / _TEMPERATURE).softmax(1).numpy()
        return TeacherOutput(self._tags, probabilities, np.hsplit(states, len(self._layers)))

    def _windows(self, sentences: Sequence[Sentence]) -> list[_Window]:
        # The tokenizer refuses a lone surrogate.
        words = [[t.encode(errors="replace").decode() for t in s.tokens] for s in sentences]
        pieces = self._tokenizer(
            words,
            is_split_into_words=True,
            truncation=True,
            max_length=self._window,
            stride=self._window // 4,
            return_overflowing_tokens=True,
        )
        firsts = np.cumsum([0, *map(len, words)])
        windows = []
        for index, sentence in enumerate(pieces["overflow_to_sample_mapping"]):
            first = firsts[sentence]
            rows = [-1 if word is None else first + word for word in pieces.word_ids(index)]
            windows.append(_Window(pieces["input_ids"][index], np.array(rows, int)))
        return windows

    def _batches(self, windows: list[_Window]) -> Iterator[list[_Window]]:
        """Group windows of like length, the longest first."""
        windows = sorted(windows, key=lambda window: -len(window.piece_ids))
        pieces, start = _PIECES_PER_BATCH["gpu" if self._device else "cpu"], 0
        while start < len(windows):
            count = pieces // max(len(windows[start].piece_ids), 1)
            yield windows[start : start + count]
            start += count

    def _run(self, batch: list[_Window]) -> tuple[Integers, Integers, Floats]:
        """Return the tokens' rows, their distances from an edge, and their states and logits."""
        lengths = np.array([len(window.piece_ids) for window in batch])
        is_piece = np.arange(max(lengths[0], 1)) < lengths[:, None]
        ids = np.full(is_piece.shape, self._tokenizer.pad_token_id or 0)
        ids[is_piece] = [piece for window in batch for piece in window.piece_ids]
        with torch.inference_mode():
            outputs = self._model(
                input_ids=torch.tensor(ids, device=self._device),
                attention_mask=torch.tensor(is_piece, dtype=torch.long, device=self._device),
                output_hidden_states=True,
            )
            states = torch.cat([outputs.hidden_states[layer] for layer in self._layers], -1)
            logits = outputs.logits if self._tags else states[..., :0]
        pooled = map(_pool, batch, states.cpu().numpy(), logits.cpu().numpy())
        rows, margins, values = map(np.concatenate, zip(*pooled, strict=True))
        return rows, margins, values


def _pool(window: _Window, states: Floats, logits: Floats) -> tuple[Integers, Integers, Floats]:
    pieces = np.flatnonzero(window.token_rows >= 0)
    rows, starts, counts = np.unique(
        window.token_rows[pieces], return_index=True, return_counts=True
    )
    means = np.add.reduceat(states[pieces], starts) / counts[:, None].astype(np.float32)
    margins = np.minimum(starts, len(pieces) - starts - counts)
    # A classifier has learned to tag only a word's first piece.
    return rows, margins, np.hstack([means, logits[pieces[starts]]])


def _check_usable(name: str, config: Any, tokenizer: Any) -> None:
    if config.is_encoder_decoder or not hasattr(config, "num_hidden_layers"):
        raise ModelFileError(
            f"{name} is a {config.model_type} model. A teacher must be an encoder or a token "
            "classifier, such as google-bert/bert-base-cased or dslim/bert-base-NER."
        )
    if not tokenizer.is_fast:
        raise ModelFileError(f"{name} has no fast tokenizer, which tells each piece's word.")


@contextmanager
def _loading(name: str) -> Iterator[dict[str, bool]]:
    """Yield the options for `from_pretrained`, and hide its notes on layers that are not used."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield {"trust_remote_code": False, "local_files_only": bool(offline_setting())}
    except ModelFileError:
        raise
    except OSError as error:
        setting = offline_setting()
        cause = f"it is not on this machine, and {setting} is set." if setting else error
        raise ModelNotFoundError(
            f"The teacher {name} could not be opened. Name a Hugging Face model or its folder, or "
            f"spacy:PIPELINE. The cause: {cause}"
        ) from error
    except ValueError as error:
        raise ModelFileError(
            f"{name} is no model that transformers itself knows, and bubs runs no code from a "
            "model's repository. In Python, load it yourself and pass a function as the teacher. "
            f"The cause: {str(error).splitlines()[0]}"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
