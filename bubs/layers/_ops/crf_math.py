"""The CRF's arithmetic, on either form of its output."""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from bubs.arrays import Tensor
from bubs.layers._ops.assertions import refused
from bubs.layers._ops.sequences import (
    column,
    index_of_largest,
    largest,
    scan,
    take_from_rows,
    tokens_first,
)

# With more tags, a step's sum is a matrix product, which keeps nothing of the size tags².
# Its one inexactness: a path that is over 80 nats behind at some token counts as only 80 behind.
_MOST_TAGS_SUMMED_AS_LOGARITHMS = 24
_SMALLEST_SUM = 1e-35


class Chain(NamedTuple):
    """Scores for each token's tags, and for the first tag, each pair `[from, to]` and the last."""

    scores: Tensor
    is_token: Tensor
    start: Tensor
    pairs: Tensor
    end: Tensor

    @classmethod
    def unpack(cls, packed: Tensor) -> "Chain":
        count = packed.shape[-1] - 1
        top, tokens = packed[:1, : count + 2, :-1], packed[:, count + 2 :]
        top = ops.reshape(ops.sum(top, axis=0), (count + 2, count))
        return cls(tokens[..., :-1], tokens[..., -1] > 0, top[count], top[:count], top[-1])

    def pack(self) -> Tensor:
        """Return `(batch, tags + 2 + tokens, tags + 1)`: the transitions, then the tokens."""
        top = ops.concatenate([self.pairs, self.start[None], self.end[None]])
        top = ops.pad(top, [[0, 0], [0, 1]]) + ops.zeros_like(self.scores[:, :1, :1])
        is_token = column(self.is_token)
        tokens = [ops.where(is_token, self.scores, 0), ops.cast(is_token, "float32")]
        return ops.concatenate([top, ops.concatenate(tokens, axis=-1)], axis=1)

    def pairwise(self) -> Tensor:
        """Return `(batch, tokens, from, to)`: each tag's log probability given the one before."""
        is_first = ops.equal(ops.cumsum(ops.cast(self.is_token, "int32"), axis=1), 1)
        arriving = ops.where(column(column(is_first)), self.start, self.pairs)
        found = ops.log_softmax(arriving + ops.expand_dims(self._ahead(), 2))
        return ops.where(column(column(self.is_token)), found, 0)

    def losses(self, tags: Tensor) -> Tensor:
        """Return the negatives of `pairwise` along a path, without making that tensor."""
        count = self.pairs.shape[0]

        def given(before: Tensor) -> Tensor:
            arriving = ops.take(ops.concatenate([self.pairs, self.start[None]]), before, axis=0)
            return ops.log_softmax(arriving + self._ahead())

        return _losses(tags, self.is_token, count, count, given)

    def best_path(self) -> tuple[Tensor, Tensor]:
        """Return the tags, and for each token and tag the best score of a path that ends there."""

        def forward(scores: Tensor, arriving: Tensor) -> tuple[Tensor, Tensor]:
            best = _centred(scores + arriving)
            return best, largest(column(best) + self.pairs, axis=1)

        def backward(best: Tensor, leaving: Tensor) -> tuple[Tensor, Tensor]:
            chosen = index_of_largest(best + leaving)
            return best + leaving, ops.take(ops.transpose(self.pairs), chosen, axis=0)

        best = scan(forward, self.scores, self.is_token, self._rows(self.start), backward=False)
        totals = scan(backward, best, self.is_token, self._rows(self.end), backward=True)
        return index_of_largest(totals), best

    def _ahead(self) -> Tensor:
        """Return the log of the sum over all paths from each tag on, less a constant per token."""
        peaks = ops.stop_gradient(largest(self.pairs, axis=1))
        weights = ops.exp(ops.transpose(self.pairs) - peaks)

        def step(scores: Tensor, leaving: Tensor) -> tuple[Tensor, Tensor]:
            ahead = _centred(scores + leaving)
            if self.pairs.shape[0] <= _MOST_TAGS_SUMMED_AS_LOGARITHMS:
                return ahead, ops.logsumexp(self.pairs + ops.expand_dims(ahead, 1), axis=-1)
            return ahead, ops.log(ops.matmul(ops.exp(ahead), weights) + _SMALLEST_SUM) + peaks

        return scan(step, self.scores, self.is_token, self._rows(self.end), backward=True)

    def _rows(self, vector: Tensor) -> Tensor:
        return ops.zeros_like(self.scores[:, 0]) + vector


class Pairwise(NamedTuple):
    """What `Chain.pairwise` returned."""

    steps: Tensor

    @property
    def is_token(self) -> Tensor:
        return ops.any(ops.not_equal(self.steps[:, :, 0], 0), axis=-1)

    def losses(self, tags: Tensor) -> Tensor:
        count = self.steps.shape[-1]

        def given(before: Tensor) -> Tensor:
            return ops.sum(self.steps * column(ops.one_hot(before, count)), axis=2)

        return _losses(tags, self.is_token, count, 0, given)

    def best_path(self) -> tuple[Tensor, None]:
        count, zeros = self.steps.shape[-1], ops.zeros_like(self.steps[:, 0, 0])
        flat = ops.reshape(self.steps, (*ops.shape(self.steps)[:2], count**2))

        def backward(step: Tensor, ahead: Tensor) -> tuple[Tensor, Tensor]:
            totals = ops.reshape(step, (-1, count, count)) + ops.expand_dims(ahead, 1)
            return ahead, _centred(largest(totals, axis=-1))

        def forward(both: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
            step = ops.reshape(both[:, count:], (-1, count, count))
            chosen = ops.one_hot(index_of_largest(before), count)
            totals = ops.sum(step * column(chosen), axis=1) + both[:, :count]
            return totals, totals

        both = ops.concatenate(
            [scan(backward, flat, self.is_token, zeros, backward=True), flat], -1
        )
        return index_of_largest(scan(forward, both, self.is_token, zeros, backward=False)), None


def _losses(
    tags: Tensor, is_token: Tensor, count: int, first: int, given: Callable[[Tensor], Tensor]
) -> Tensor:
    """`given` turns the tags before, with `first` for a first token, into log probabilities."""
    message = "A CRF needs one tag for each token, with the padding. encoder.dataset makes those."
    tags = ops.cast(ops.convert_to_tensor(tags), "float32")
    tags = refused(ops.size(tags) != ops.size(is_token), message, tags)
    numbers = ops.where(is_token, ops.reshape(tags, ops.shape(is_token)), 0)
    tags = ops.clip(ops.cast(numbers, "int32"), 0, count - 1)
    is_bad = ops.not_equal(numbers, ops.cast(tags, "float32"))
    order, places = tokens_first(is_token)
    shifted = ops.pad(take_from_rows(tags, order), [[0, 0], [1, 0]], constant_values=first)
    found = ops.sum(given(take_from_rows(shifted, places)) * ops.one_hot(tags, count), axis=-1)
    message = (
        f"This CRF's tags are 0 to {count - 1}, but a token has another. Raise num_tags, or mask "
        "the token if it is padding."
    )
    return refused(is_bad, message, ops.where(is_token, -found, 0))


def _centred(scores: Tensor) -> Tensor:
    return scores - ops.stop_gradient(largest(scores, axis=-1, keepdims=True))
