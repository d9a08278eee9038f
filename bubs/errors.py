"""The errors and the warning that are particular to bubs."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

_NOT_IN_SLIM = {
    "keras": (
        "Run: pip install keras tensorflow. With JAX or torch, install only keras, and set "
        "KERAS_BACKEND=jax or KERAS_BACKEND=torch."
    ),
    "tensorflow": (
        "Run: pip install tensorflow (or tensorflow-cpu). With KERAS_BACKEND=jax or "
        "KERAS_BACKEND=torch, only string inputs and SavedModel need it."
    ),
    "nltk": "Run: pip install nltk",
}


class BubsError(Exception):
    """Base of the errors below."""


class ModelFileError(BubsError, ValueError):
    """A model file is damaged, foreign, too large or of a kind that bubs cannot run."""


class ModelNotFoundError(BubsError, FileNotFoundError):
    """A named model is not on this machine and could not be fetched."""


class InputFileError(BubsError, ValueError):
    """A text, table or CoNLL file cannot be read as it stands."""


class TrainingError(BubsError, RuntimeError):
    """A training run cannot start or go on."""


class MissingExtraError(BubsError, ImportError):
    """A feature needs a library that comes with an extra, or that the slim install leaves out."""


class KerasVersionError(BubsError, ImportError):
    """The layers met Keras 2."""


class BubsWarning(UserWarning):
    """Something was cut, guessed or run more slowly than it could be."""


def warn(message: str) -> None:
    """Issue a `BubsWarning`."""
    warnings.warn(message, BubsWarning, stacklevel=3)


def require_at_least(minimum: int, **values: object) -> None:
    """Refuse any of the named arguments that is not a whole number of `minimum` or more."""
    for name, value in values.items():
        if isinstance(value, Real) and value < minimum:
            raise ValueError(f"{name} must be at least {minimum}, but is {value}.")
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise TypeError(f"{name} must be a whole number, but is {value!r}.")


def require_positive(**values: float | None) -> None:
    """Refuse any of the named arguments that is given and is not above 0."""
    for name, value in values.items():
        if value is not None and not value > 0:
            raise ValueError(f"{name} must be above 0, but is {value}.")


def require_one_of(choices: Collection[object], **values: object) -> None:
    """Refuse any of the named arguments that is not among `choices`."""
    for name, value in values.items():
        if value not in list(choices):
            listed = ", ".join(map(repr, choices))
            raise ValueError(f"{name} must be one of {listed}, but is {value!r}.")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the extra's install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with the '{extra}' extra. "
            f'In your clone of bubs, run: pip install ".[{extra}]", '
            f'or for the slim install: pip install "./slim[{extra}]"'
        ) from error


@contextmanager
def needs_full_install() -> Iterator[None]:
    """Turn a failed import of what the slim install leaves out into the command that adds it."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in _NOT_IN_SLIM:
            raise
        raise MissingExtraError(
            f"This needs {library}, which is not installed. {_NOT_IN_SLIM[library]}"
        ) from error
