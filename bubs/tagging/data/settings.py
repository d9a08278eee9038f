"""What a user can say about how tagged data is to be read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bubs.errors import InputFileError, require_one_of
from bubs.tagging.data.counting import COUNTINGS

NUMBER = re.compile(r"-?\d{1,9}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `Tagger.train` and `Tagger.evaluate` that have these names."""

    encoding: str | None = None
    token_column: int | str | None = None
    tag_column: int | str | None = None
    tag_names: Sequence[str] | None = None
    offsets: str | None = None
    skip_unannotated: bool = False

    def __post_init__(self) -> None:
        require_one_of((*COUNTINGS, None), offsets=self.offsets)
        names: object = self.tag_names
        if isinstance(names, str) or (isinstance(names, Mapping) and 0 not in names):
            raise TypeError("tag_names must list the names in order, as in ['O', 'B-PER'].")

    def named(self, tags: Iterable[Any], place: str) -> list[str]:
        """Return tags as strings, with `tag_names` in place of numbers."""
        strings = [str(tag) for tag in tags]
        names = self.tag_names
        if names is None:
            return strings
        for tag in filter(NUMBER.fullmatch, strings):
            if not 0 <= int(tag) < len(names):
                raise InputFileError(
                    f"{place} has the tag {tag}, but only 0 to {len(names) - 1} have names. "
                    "Name every tag in `tag_names=`. A negative one usually marks padding or "
                    "data without labels: leave that out."
                )
        return [names[int(tag)] if NUMBER.fullmatch(tag) else tag for tag in strings]
