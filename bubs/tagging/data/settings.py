"""What a user can say about how tagged data is to be read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from bubs.errors import InputFileError

Sentences: TypeAlias = tuple[list[list[str]], list[list[str]]]  # Their tokens, and their tags.
Placed: TypeAlias = tuple[str, Any]  # Where a record is, for messages, and the record.

NUMBER = re.compile(r"-?\d{1,9}")


@dataclass(frozen=True)
class Settings:
    """The arguments of `Tagger.train` that have these names."""

    tokenizer: str = "segtok"
    split: str = "lines"
    encoding: str | None = None
    token_column: int | str | None = None
    tag_column: int | str | None = None
    tag_names: Sequence[str] | None = None

    def named(self, tags: Iterable[Any], place: str) -> list[str]:
        """Return tags as strings, with `tag_names` in place of numbers."""
        found, names = list(map(str, tags)), self.tag_names
        if names is None:
            return found
        for tag in filter(NUMBER.fullmatch, found):
            if not 0 <= int(tag) < len(names):
                raise InputFileError(
                    f"{place} has the tag {tag}, but only 0 to {len(names) - 1} have names. "
                    "Name every tag in `tag_names=`. A negative one usually marks padding or "
                    "data without labels: leave that out."
                )
        return [names[int(tag)] if NUMBER.fullmatch(tag) else tag for tag in found]
