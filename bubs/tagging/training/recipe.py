"""The settings for training a tagger, and the defaults that follow from the amount of data."""

import math
from dataclasses import dataclass, fields

from bubs.errors import require_at_least, require_positive

# Data of at most so many sentences gets this batch size. More gets 32.
_BATCH_SIZES = {40: 4, 600: 8, 2000: 16}
_FEWEST_STEPS = 360
_FEWEST_EPOCHS, _MOST_EPOCHS = 10, 40
_FEW_SENTENCES = 600
_MANY_TOKENS = 100_000
# Copies with swapped spans fill the data up to so many tokens. More data does not need them.
_TOKENS_WITH_COPIES = 70_000
_MOST_COPIES = 8


@dataclass(frozen=True, kw_only=True)
class TaggerRecipe:
    """A linear layer and a BiLSTM-CRF, trained at a rate that falls along a cosine.

    Attributes:
        members: How many heads of these sizes learn apart, and are then joined.
        swapped_copies: How many more versions of each sentence there are, with other spans.
        lm_rate_factor: In fine-tuning, the language model's rate is the head's times this.
    """

    hidden_size: int
    projection_size: int
    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float
    word_dropout: float
    members: int
    swapped_copies: int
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
        fitting_sizes = (size for most, size in _BATCH_SIZES.items() if sentences <= most)
        batch_size = self.batch_size or next(fitting_sizes, 32)
        epochs_for_steps = math.ceil(_FEWEST_STEPS / math.ceil(sentences / batch_size))
        epochs = self.epochs or min(max(epochs_for_steps, _FEWEST_EPOCHS), _MOST_EPOCHS)
        size = 128 if tokens < _MANY_TOKENS else 192
        # Each member has batches of its own, which would double the work of fine-tuning.
        has_own_shape = self.hidden_size or self.projection_size or is_continued
        members = 1 if has_own_shape or fine_tune or tokens >= _MANY_TOKENS else 2
        copies = min(_TOKENS_WITH_COPIES // tokens - 1, _MOST_COPIES, epochs - 1)
        defaults = {
            "hidden_size": size,
            "projection_size": size,
            "members": members,
            "epochs": epochs,
            "batch_size": batch_size,
            # A head that knows something is moved more gently than a random one.
            "learning_rate": 2e-3 if is_continued else 4e-3,
            "dropout": 0.1 if sentences <= _FEW_SENTENCES else 0.25,
            "word_dropout": 0.05,
            "swapped_copies": max(copies, 0) if self.augment and has_spans else 0,
        }
        return TaggerRecipe(**defaults | self._numbers())  # type: ignore[arg-type]

    def _numbers(self) -> dict[str, float]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["augment"]
        return {name: value for name, value in values.items() if value is not None}
