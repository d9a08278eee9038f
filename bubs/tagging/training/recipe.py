"""The settings for training a tagger, and the defaults that follow from the amount of data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields

from bubs.engine.optimizers import Adam, Muon
from bubs.errors import require_at_least, require_positive

_STEPS_PER_EPOCH = 40  # If the batch size that it takes lies within these bounds:
_SMALLEST_BATCH, _LARGEST_BATCH = 8, 32
_FEWEST_STEPS = 360
_FEWEST_EPOCHS, _MOST_EPOCHS = 10, 40
_FEW_SENTENCES = 600
_MANY_TOKENS = 100_000
# Copies with swapped spans fill little data up to so many tokens.
_TOKENS_WITH_COPIES = 70_000
_MOST_COPIES = 8
# A head that knows something is moved more gently than a random one.
_CONTINUED_RATE_FACTOR = 0.25
# In a few hundred steps the CRF's transitions would hardly move, while the scores would overfit.
_RATE_FACTORS_FOR_LITTLE = {"crf": 8.0, "scores": 0.3}


@dataclass(frozen=True, kw_only=True)
class TaggerRecipe:
    """A linear layer and a BiLSTM-CRF, trained at a rate that falls along a cosine.

    Attributes:
        members: How many heads of these sizes learn apart, and are then joined.
        swapped_copies: How many more versions of each sentence there are, with other spans.
        rate_factors: Factors on the rate for some of the head's layers, as in `Adam`.
        lm_rate_factor: In fine-tuning, the language model's rate is the head's times this.
    """

    hidden_size: int
    projection_size: int
    epochs: int
    batch_size: int
    optimizer: type[Adam]
    learning_rate: float
    dropout: float
    word_dropout: float
    members: int
    swapped_copies: int
    rate_factors: Mapping[str, float]
    lm_rate_factor: float = 0.125


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The arguments of `Tagger.train` that have these names. `None` is left to the data."""

    hidden_size: int | None = None
    projection_size: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    word_dropout: float | None = None
    augment: bool = True

    def __post_init__(self) -> None:
        for name, value in self._numbers().items():
            if name.endswith("dropout") and not 0 <= value < 1:
                raise ValueError(f"{name} must be from 0 to below 1, but is {value}.")
            if name.endswith("size") or name == "epochs":
                require_at_least(1, **{name: value})
        require_positive(learning_rate=self.learning_rate)

    def refuse_sizes(self) -> None:
        """Refuse sizes, for a head that has its own."""
        for name in ("hidden_size", "projection_size"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"The tagger of `start_from=` keeps its sizes. Leave `{name}=` out."
                )

    def recipe(
        self, sentences: int, tokens: int, *, has_spans: bool, is_continued: bool, fine_tune: bool
    ) -> TaggerRecipe:
        """Fill in what was left open, for so much training data."""
        fitting_size = min(max(sentences // _STEPS_PER_EPOCH, _SMALLEST_BATCH), _LARGEST_BATCH)
        batch_size = self.batch_size or fitting_size
        is_little = sentences <= _FEW_SENTENCES
        epochs_for_steps = math.ceil(_FEWEST_STEPS / math.ceil(sentences / batch_size))
        epochs = self.epochs or min(max(epochs_for_steps, _FEWEST_EPOCHS), _MOST_EPOCHS)
        is_much = tokens >= _MANY_TOKENS
        size = 256 if is_much else 128
        rate = 2e-3 if is_much else 4e-3
        # Each member has batches of its own, which would double the work of fine-tuning.
        has_own_shape = self.hidden_size or self.projection_size or is_continued
        members = 1 if has_own_shape or fine_tune or is_much else 2
        copies = min(_TOKENS_WITH_COPIES // tokens - 1, _MOST_COPIES, epochs - 1)
        has_own_rate = self.learning_rate or is_continued
        defaults = {
            "hidden_size": size,
            "projection_size": size,
            "members": members,
            "epochs": epochs,
            "batch_size": batch_size,
            # Muon learns more from few steps. Over many, Adam ends as well and costs less.
            "optimizer": Adam if is_much else Muon,
            "learning_rate": rate * _CONTINUED_RATE_FACTOR if is_continued else rate,
            "rate_factors": _RATE_FACTORS_FOR_LITTLE if is_little and not has_own_rate else {},
            "dropout": 0.1 if is_little else 0.25,
            "word_dropout": 0.05,
            "swapped_copies": max(copies, 0) if self.augment and has_spans and is_little else 0,
        }
        return TaggerRecipe(**defaults | self._numbers())  # type: ignore[arg-type]

    def _numbers(self) -> dict[str, float]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["augment"]
        return {name: value for name, value in values.items() if value is not None}
