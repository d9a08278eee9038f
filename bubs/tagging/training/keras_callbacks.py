"""Lets Keras's callbacks watch and steer a tagger's training, which does not run in Keras."""

from collections.abc import Sequence
from typing import Any

import keras

from bubs.layers._convert.heads import apply_head
from bubs.models.tagger import Head
from bubs.tagging.training.recipe import TaggerRecipe

# These replace the schedule from the first step on, even while they leave the rate as it is.
_SCHEDULERS = keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau


class KerasCallbacks(keras.callbacks.CallbackList):
    """Their `model` is a copy of the head, with the optimizer's rate and `stop_training`."""

    def __init__(
        self, callbacks: Sequence[Any], head: Head, width: int, recipe: TaggerRecipe, steps: int
    ) -> None:
        self._width = width
        self._callbacks_set_rate = any(isinstance(item, _SCHEDULERS) for item in callbacks)
        model = self._as_model(head)
        model.compile(keras.optimizers.Adam(float(recipe.learning_rate)))
        model.stop_training = False
        super().__init__(list(callbacks), model=model, verbose=0, epochs=recipe.epochs, steps=steps)
        self._last_rate = self._optimizer_rate()

    @property
    def wants_to_stop(self) -> bool:
        return bool(self.model.stop_training)

    def rate(self, scheduled: float) -> float:
        """Return the rate to use: the scheduled one, until a callback has set another."""
        self._callbacks_set_rate |= self._optimizer_rate() != self._last_rate
        if self._callbacks_set_rate:
            return self._optimizer_rate()
        self.model.optimizer.learning_rate = scheduled
        self._last_rate = self._optimizer_rate()
        return scheduled

    def show(self, head: Head) -> None:
        """Give the callbacks' model these weights."""
        self.model.set_weights(self._as_model(head).get_weights())

    def _optimizer_rate(self) -> float:
        return float(keras.ops.convert_to_numpy(self.model.optimizer.learning_rate))

    def _as_model(self, head: Head) -> Any:
        inputs = keras.Input((None, self._width))
        return keras.Model(inputs, apply_head(head, keras.layers.Masking()(inputs)))
