"""The settings of a training run, and its schedule."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bubs.errors import require_at_least, require_one_of, require_positive
from bubs.text.tokenizers import (
    DEFAULT_SPLIT,
    DEFAULT_TOKENIZER,
    RULES_KEY,
    RULES_VERSION,
    SPLITS,
    upgraded_settings,
)

# A narrow model reads several times as many characters in the same time. So a new model
# starts at a quarter of its width and doubles twice: at these shares of the run's time, which
# come to about these shares of its characters.
_GROWTH_TIMES = (0.0, 0.11, 0.77, 1.0)
_GROWTH_CHARACTERS = (0.0, 0.28, 0.93, 1.0)
_MIN_UNITS = 128

_WARM_UP_STEPS = 30
_FULL_RATE_CHARACTERS = 3_000_000
_DECAY_SHARE = 0.6

NEW_MODEL_ONLY = ("hidden_size", "embedding_size", "layers", "common_alphabet")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings for `train_language_model`.

    The sizes and the alphabet apply to a new model. One that is adapted keeps its own.

    Args:
        hidden_size: Each direction's units, which is the width of its vectors.
        embedding_size: The width of a character's own vector.
        layers: The number of LSTM layers.
        common_alphabet: Use the alphabet of Flair's `news-fast`, and not the text's own.
        grow: Start at a quarter of the width, and double it twice during the run.
        tokenizer: How lines are split into tokens. `None` trains on them as they are.
        split: Which line breaks end a sentence, as in `bubs.tokenize`.
        learning_rate: The peak rate. By default 0.04, or 0.015 for a model that is adapted.
        weight_decay: How fast all weights but biases shrink.
        teacher_weight: How much the loss on `targets` counts.
        batch_rows: The rows in a batch.
        batch_steps: The characters in each row.
        seed: Decides the first weights and the order of the text.

    Example:
        ```python
        >>> bubs.Recipe(hidden_size=512).hidden_size
        512

        ```
    """

    hidden_size: int = 1024
    embedding_size: int = 100
    layers: int = 1
    common_alphabet: bool = False
    grow: bool = True
    tokenizer: str | None = DEFAULT_TOKENIZER
    split: str = DEFAULT_SPLIT
    learning_rate: float | None = None
    weight_decay: float = 0.02
    teacher_weight: float = 5.0
    batch_rows: int = 64
    batch_steps: int = 96
    seed: int = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {RULES_KEY: RULES_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded_settings(state))

    def __post_init__(self) -> None:
        sizes = ("hidden_size", "embedding_size", "layers", "batch_rows", "batch_steps")
        require_at_least(1, **{name: getattr(self, name) for name in sizes})
        require_at_least(0, seed=self.seed)
        require_positive(learning_rate=self.learning_rate)
        require_one_of(SPLITS, split=self.split)


@dataclass(frozen=True)
class Schedule:
    """Turns how far a run has come into its learning rate and its model's width."""

    recipe: Recipe
    is_new: bool
    max_seconds: float | None
    max_characters: int | None

    def progress(self, seconds: float, characters: int) -> float:
        """Return the share of the run that is done, by whichever limit is nearer."""
        by_time = seconds / self.max_seconds if self.max_seconds else 0.0
        by_characters = characters / self.max_characters if self.max_characters else 0.0
        if self.units(0) < self.units(1):
            by_characters = float(np.interp(by_characters, _GROWTH_CHARACTERS, _GROWTH_TIMES))
        return min(1.0, max(by_time, by_characters))

    def rate(self, progress: float, characters: int, steps_at_this_width: int) -> float:
        """Return the learning rate: a short warm-up, a slow fall, and a linear decay to zero."""
        peak = self.recipe.learning_rate or (0.04 if self.is_new else 0.015)
        warm_up = min(1.0, (steps_at_this_width + 1) / _WARM_UP_STEPS)
        # The longer a run, the lower its best rate.
        fall = math.sqrt(_FULL_RATE_CHARACTERS / max(characters, _FULL_RATE_CHARACTERS))
        return peak * warm_up * fall * min(1.0, (1 - progress) / _DECAY_SHARE)

    def units(self, progress: float) -> int:
        """Return the width that a new model has by then."""
        units = self.recipe.hidden_size
        for time in reversed(_GROWTH_TIMES[1:-1]):
            can_halve = self.is_new and self.recipe.grow and units % 2 == 0
            if can_halve and progress < time and units // 2 >= _MIN_UNITS:
                units //= 2
        return units
