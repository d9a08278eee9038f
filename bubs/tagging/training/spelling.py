"""Writes new data's tags as an existing tagger spells them."""

from collections.abc import Sequence

from bubs.errors import TrainingError
from bubs.tags.schemes import PLAIN, TagScheme
from bubs.tags.sequences import TagLists, scheme_of, well_formed


def in_scheme_of(
    tags: TagLists, tagger_tags: Sequence[str], scheme: str | None, tagger_scheme: str | None
) -> list[list[str]]:
    """Return the same spans in the tagger's scheme. A scheme is `None` where it is guessed."""
    data_scheme = scheme_of(tags, scheme or tagger_scheme)
    target_scheme = TagScheme.of(tagger_tags, tagger_scheme)
    used = {tag for row in tags for tag in row}
    is_same_kind = (data_scheme.name == PLAIN) == (target_scheme.name == PLAIN)
    if is_same_kind or used <= set(tagger_tags):
        if target_scheme.name == PLAIN or tagger_scheme:
            return [list(row) for row in tags]
        return well_formed(tags, tagger_tags, scheme)
    if target_scheme.name == PLAIN:
        # Corrected output of `bubs tag` has a span for each token that got a tag.
        bare = {tag: data_scheme.split(tag)[1] or "O" for tag in used}
        if set(bare.values()) & set(tagger_tags) - {"O"}:
            return [[bare[tag] for tag in row] for row in tags]
    raise TrainingError(
        f"The tagger to start from has {target_scheme.name} tags, but the data has "
        f"{data_scheme.name} ones, such as {min(used - set(tagger_tags))!r}. For another task, "
        "train a new head with `model=`."
    )
