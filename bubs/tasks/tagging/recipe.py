"""The settings for training a tagger."""

from dataclasses import dataclass

from bubs.errors import require_at_least, require_positive


@dataclass(frozen=True, kw_only=True)
class TaggerRecipe:
    """A linear layer and a BiLSTM-CRF, trained with Adam at a rate that falls along a cosine."""

    hidden_size: int = 256
    projection_size: int = 256
    epochs: int = 10
    batch_size: int = 32
    learning_rate: float = 2e-3
    dropout: float = 0.25
    word_dropout: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        sizes = ("hidden_size", "projection_size", "epochs", "batch_size")
        require_at_least(1, **{name: getattr(self, name) for name in sizes})
        require_at_least(0, seed=self.seed)
        for name in ("dropout", "word_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be from 0 to below 1, but is {getattr(self, name)}.")
        require_positive(learning_rate=self.learning_rate)
