"""The settings for training a tagger."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bubs.errors import require_at_least, require_positive

# A head that knows something is moved more gently than a random one.
CONTINUED_LEARNING_RATE = 5e-4


@dataclass(frozen=True, kw_only=True)
class TaggerRecipe:
    """A linear layer and a BiLSTM-CRF, trained with Adam at a rate that falls along a cosine."""

    hidden_size: int = 256
    projection_size: int = 256
    epochs: int = 10
    patience: int | None = None
    batch_size: int = 32
    learning_rate: float = 2e-3
    dropout: float = 0.25
    word_dropout: float = 0.05
    seed: int = 0
    fine_tune: bool = False
    fine_tune_share: float = 0.05  # Of the head's rate, for the language model.

    def __post_init__(self) -> None:
        sizes = ("hidden_size", "projection_size", "epochs", "batch_size")
        require_at_least(1, **{name: getattr(self, name) for name in sizes})
        require_at_least(0, seed=self.seed)
        if self.patience is not None:
            require_at_least(1, patience=self.patience)
        for name in ("dropout", "word_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be from 0 to below 1, but is {getattr(self, name)}.")
        require_positive(learning_rate=self.learning_rate, fine_tune_share=self.fine_tune_share)


def recipe_for(settings: Mapping[str, Any], *, is_continued: bool) -> TaggerRecipe:
    """Return the recipe for a new head, or for one that is trained further. `None` is a default."""
    given = {name: value for name, value in settings.items() if value is not None}
    if not is_continued:
        return TaggerRecipe(**given)
    if name := min(given.keys() & {"hidden_size", "projection_size"}, default=None):
        raise ValueError(f"The tagger of `start_from=` keeps its sizes. Leave `{name}=` out.")
    return TaggerRecipe(**{"learning_rate": CONTINUED_LEARNING_RATE, **given})
