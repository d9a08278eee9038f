"""The first part of a run: the teacher reads text until its time is up."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from bubs.distillation.store import TeacherStore
from bubs.distillation.teachers.base import Teacher
from bubs.distillation.text import Sentence

# Calls start small, so that a slow teacher keeps to the time and a faulty one is found at once.
_FEWEST_SENTENCES = 32
_MOST_SENTENCES = 512
_SECONDS_PER_CALL = 20
_TOKENS_FOR_COMPONENTS = 4000
_MOST_TOKENS = 8000  # In one call, which bounds the memory for a teacher's layers.


def teach(
    teacher: Teacher,
    sentences: Iterator[Sentence],
    store: TeacherStore,
    seconds: float,
    most_tokens: float,
    on_progress: Callable[[], None],
) -> None:
    """Store outputs for the sentences, until a limit is reached. One call is always made.

    Args:
        sentences: Those that are not yet in the store.
        seconds: The time that is left for teaching.
        most_tokens: How many the store should hold at most.
    """
    manifest, deadline = store.manifest, time.monotonic() + seconds
    manifest.teacher_size = teacher.size
    count, tokens = _FEWEST_SENTENCES, _MOST_TOKENS
    if teacher.components and not manifest.shards:
        count, tokens = _TOKENS_FOR_COMPONENTS, _TOKENS_FOR_COMPONENTS
    while batch := _take(sentences, count, tokens):
        started = time.monotonic()
        output = teacher.read(batch)
        spent = time.monotonic() - started
        store.add(batch, output, teacher.components, spent)
        on_progress()
        next_seconds = min(_SECONDS_PER_CALL, deadline - time.monotonic())
        count = min(int(len(batch) * next_seconds / max(spent, 1e-6)), 2 * len(batch))
        count, tokens = min(count, _MOST_SENTENCES), _MOST_TOKENS
        if next_seconds < _SECONDS_PER_CALL and count < _FEWEST_SENTENCES // 4:
            return
        if manifest.tokens >= most_tokens:
            return
        count = max(count, 1)
    manifest.is_complete = True
    store.save_manifest()


def _take(sentences: Iterator[Sentence], count: int, tokens: int) -> list[Sentence]:
    """Take so many sentences, or fewer once they have so many tokens."""
    batch = []
    for sentence in islice(sentences, count):
        batch.append(sentence)
        tokens -= len(sentence.tokens)
        if tokens <= 0:
            break
    return batch
