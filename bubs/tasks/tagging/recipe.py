"""The settings for training a tagger."""

from dataclasses import dataclass

from bubs.errors import require_at_least


@dataclass(frozen=True, kw_only=True)
class TaggerRecipe:
    """A BiLSTM-CRF, trained with Adam at a rate that falls to zero along a cosine."""

    hidden_size: int = 256
    epochs: int = 10
    batch_size: int = 32
    learning_rate: float = 2e-3
    dropout: float = 0.5
    word_dropout: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        require_at_least(
            1, hidden_size=self.hidden_size, epochs=self.epochs, batch_size=self.batch_size
        )
        require_at_least(0, seed=self.seed)
