"""The settings with which `Tagger.train` and Flair's trainer do the same work."""

from typing import Any

SAME_TRAINING: dict[str, Any] = {
    "hidden_size": 256,
    "batch_size": 32,
    "dropout": 0.25,
    "word_dropout": 0.05,
    "augment": False,
}
