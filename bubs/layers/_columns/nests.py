"""Labels for several outputs: dicts, lists and tuples of them, to any depth, as Keras takes."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

IsNest: TypeAlias = Callable[[Any], bool]


@dataclass(frozen=True)
class Output:
    """What a user gave for one output. `path` is such as `"['slots']"`, or empty."""

    labels: Any
    sample_weights: Any
    classes: Any
    per_token: Any
    path: str = ""


def split_outputs(whole: Output, is_nest: IsNest) -> Any:
    """Return the labels' nest with an `Output` at each leaf.

    The other arguments are nests like the labels', in which a dict may lack keys and `None` stands
    for nothing, or single values that hold for every output.

    Args:
        whole: The arguments as they were given.
        is_nest: Tells a list or a tuple of outputs from one of rows.
    """
    labels = whole.labels
    is_sequence = isinstance(labels, list | tuple)
    if not isinstance(labels, Mapping) and not (
        is_sequence and (_lists_classes(whole.classes) or is_nest(labels))
    ):
        _refuse_dicts(whole)
        return whole
    keys = list(range(len(labels)) if is_sequence else labels)
    weights_are_nested = is_sequence and _lists_weights(whole.sample_weights, len(keys))
    weights = _parts(whole, "sample_weights", keys, weights_are_nested)
    classes = _parts(whole, "classes", keys, _lists_classes(whole.classes))
    per_token = _parts(whole, "per_token", keys, isinstance(whole.per_token, list | tuple))
    outputs = {}
    for key in keys:
        path = f"{whole.path}[{key!r}]"
        part = Output(labels[key], weights[key], classes[key], per_token[key], path)
        outputs[key] = split_outputs(part, is_nest)
    # tf.data takes a tuple as a nest, but a list as one tensor.
    return tuple(outputs.values()) if is_sequence else outputs


def holds_outputs(values: Any, row_count: int) -> bool:
    """Whether this is a list or a tuple with an entry for each output, and not for each row.

    With as many entries as rows it could be either. It is then rows, if they can be rows.
    """
    if not isinstance(values, list | tuple) or not values:
        return False
    if len(values) != row_count:
        return all(
            _has_rows(entry, row_count) or holds_outputs(entry, row_count) for entry in values
        )
    if not all(_has_rows(entry, row_count) for entry in values):
        return False
    if any(isinstance(entry, Mapping) for entry in values):
        return True
    shapes = [_shape(entry) for entry in values]
    return None in shapes or len(set(shapes)) > 1


def _has_rows(entry: Any, row_count: int) -> bool:
    return isinstance(entry, Mapping) or (not _is_scalar(entry) and len(entry) == row_count)


def _is_scalar(value: Any) -> bool:
    has_no_axes = getattr(value, "shape", None) == ()
    return has_no_axes or isinstance(value, str | bytes) or not isinstance(value, Sized)


def _shape(values: Any) -> tuple[int, ...] | None:
    """Return the shape of an array or of nested lists, or `None` if they are ragged."""
    try:
        return tuple(np.shape(values))
    except ValueError:
        return None


def _lists_classes(classes: Any) -> bool:
    """Whether `classes` has a list of names for each output, and is not itself one."""
    if not isinstance(classes, list | tuple):
        return False
    return not all(map(_is_scalar, classes))


def _lists_weights(weights: Any, output_count: int) -> bool:
    """Whether `weights` has an entry for each output, and not a number for each row."""
    if not isinstance(weights, list | tuple) or len(weights) != output_count:
        return False
    return all(entry is None or not _is_scalar(entry) for entry in weights)


def _parts(whole: Output, name: str, keys: list[Any], is_nested_sequence: bool) -> dict[Any, Any]:
    """Return the part of an argument that belongs to each key of the labels."""
    values = getattr(whole, name)
    if is_nested_sequence:
        if len(values) != len(keys):
            raise ValueError(
                f"labels{whole.path} has {len(keys)} outputs, but {name} has {len(values)}."
            )
        values = dict(enumerate(values))
    if not isinstance(values, Mapping):
        return dict.fromkeys(keys, values)
    if unknown := [key for key in values if key not in keys]:
        raise ValueError(
            f"{name}{whole.path} has the entry {unknown[0]!r}, but the labels have only {keys}. "
            "Nest both alike."
        )
    return {key: values.get(key) for key in keys}


def _refuse_dicts(output: Output) -> None:
    # A dict from each class's name to its number has always been read as a list of the names.
    classes = output.classes
    is_nest = isinstance(classes, Mapping) and _lists_classes(list(classes.values()))
    nested = {
        "sample_weights": isinstance(output.sample_weights, Mapping),
        "per_token": isinstance(output.per_token, Mapping),
        "classes": is_nest,
    }
    for name, is_dict in nested.items():
        if is_dict:
            raise ValueError(
                f"{name}{output.path} is a dict, but labels{output.path} is for one output. "
                "Nest both alike."
            )
