"""Labels that are names, as their indices among the classes."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from bubs.tags.schemes import PLAIN, TagScheme
from bubs.tags.sequences import well_formed

_MOST_CLASSES_SHOWN = 20


def are_names(row: Any) -> bool:
    """Whether a label, or every label of a list, is a string."""
    return all(isinstance(label, str) for label in np.asarray(row, object).flat)


def class_names(classes: Iterable[Any]) -> list[Any]:
    """Return the classes as a list of plain values, which all differ."""
    if isinstance(classes, str | set | frozenset):
        raise TypeError(f"classes must be a list, in the order of the outputs, not {classes!r}.")
    names: list[Any] = np.asarray(list(classes), object).tolist()
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"classes must differ, but {repeated[0]!r} is there twice.")
    return names


def numbered(rows: list[Any], names: list[Any], path: str) -> list[Any]:
    """Replace each row's label, or list of labels, by indices. `path` names the output."""
    codes: dict[Any, int] = {name: code for code, name in enumerate(names)}
    rows = [np.asarray(row, object).tolist() for row in rows]
    if are_names(names):
        codes |= {code: code for code in range(len(names))}
        rows = _in_scheme_of(rows, names)

    def code_of(label: Any, row: int) -> int:
        if isinstance(label, list | dict) or label not in codes:
            shown = [repr(name) for name in names[:_MOST_CLASSES_SHOWN]]
            if len(names) > len(shown):
                shown.append("...")
            raise ValueError(
                f"Row {row} has the label {label!r}, which is not among the classes{path}: "
                f"{', '.join(shown)}. Add it to `classes`, or correct the row."
            )
        return codes[label]

    return [
        [code_of(tag, index) for tag in row] if isinstance(row, list) else code_of(row, index)
        for index, row in enumerate(rows)
    ]


def _in_scheme_of(rows: list[Any], names: list[str]) -> list[Any]:
    """IOB1 opens a span with I-, which a CRF forbids wherever the classes have a B- for it."""
    are_tags = all(isinstance(row, list) and are_names(row) for row in rows)
    if not are_tags or TagScheme.of(names).name == PLAIN:
        return rows
    known = set(names)
    return [
        [new if new in known else old for old, new in zip(old_tags, new_tags, strict=True)]
        for old_tags, new_tags in zip(rows, well_formed(rows, like=names), strict=True)
    ]
