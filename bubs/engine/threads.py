"""Runs jobs on threads that last for one call, which leaves none behind for a fork to lose."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def available_cores() -> int:
    """Count the cores that this process may use, within any container's quota."""
    import joblib  # It is slow to import, and not needed where `threads` is given.

    return int(joblib.cpu_count())


def map_on_threads(
    function: Callable[..., _Result], arguments: Sequence[Any], threads: int
) -> list[_Result]:
    """Return `function(*each)` for each tuple of arguments, in order."""
    if threads == 1 or len(arguments) == 1:
        return [function(*each) for each in arguments]
    results: dict[int, _Result] = {}

    def job(index: int, _: Event) -> None:
        results[index] = function(*arguments[index])

    run_jobs([partial(job, index) for index in range(len(arguments))], threads)
    return [results[index] for index in range(len(arguments))]


def run_jobs(jobs: Sequence[Callable[[Event], None]], threads: int) -> None:
    """Run all jobs, and raise the first error. The event tells a job that it may stop early.

    The caller is one of the threads. (An executor refuses work once the main thread has ended.)
    """
    waiting, cancelled = deque(jobs), Event()
    errors: list[BaseException] = []

    def work() -> None:
        while not cancelled.is_set():
            try:
                job = waiting.popleft()
            except IndexError:
                return
            try:
                job(cancelled)
            except BaseException as error:
                errors.append(error)
                cancelled.set()

    helpers = []
    try:
        # Python may refuse a thread while it shuts down, and so may the system.
        with suppress(RuntimeError):
            for _ in range(min(threads, len(jobs)) - 1):
                helper = Thread(target=work)
                helper.start()
                helpers.append(helper)
        work()
        for helper in helpers:
            helper.join()
    finally:
        cancelled.set()
    if errors:
        raise errors[0]
