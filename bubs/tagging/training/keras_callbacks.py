"""Lets Keras's callbacks watch and steer a tagger's training, which does not run in Keras."""

from collections.abc import Sequence
from typing import Any

import keras

from bubs.layers._convert.heads import apply_head
from bubs.models.tagger import Head
from bubs.tagging.training.recipe import TaggerRecipe

_SET_THE_RATE = keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau


class KerasCallbacks(keras.callbacks.CallbackList):
    """Their `model` is a copy of the head, with the optimizer's rate and `stop_training`."""

    def __init__(
        self, callbacks: Sequence[Any], head: Head, width: int, recipe: TaggerRecipe, steps: int
    ) -> None:
        self._width, self._sets_rate = width, any(isinstance(c, _SET_THE_RATE) for c in callbacks)
        model = self._as_model(head)
        model.compile(keras.optimizers.Adam(float(recipe.learning_rate)))
        model.stop_training = False
        super().__init__(list(callbacks), model=model, verbose=0, epochs=recipe.epochs, steps=steps)

    def rate(self, scheduled: float) -> float:
        """Return the rate to use, which is the scheduled one unless a callback sets it."""
        if not self._sets_rate:
            self.model.optimizer.learning_rate = scheduled
        return float(self.model.optimizer.learning_rate.numpy()) if self._sets_rate else scheduled

    def show(self, head: Head) -> None:
        """Give the callbacks' model these weights."""
        self.model.set_weights(self._as_model(head).get_weights())

    def _as_model(self, head: Head) -> Any:
        inputs = keras.Input((None, self._width))
        return keras.Model(inputs, apply_head(head, keras.layers.Masking()(inputs)))
