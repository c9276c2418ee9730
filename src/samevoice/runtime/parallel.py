"""Spread work over the cores, in processes that do not outlive their parent."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# Starting the workers costs about as much as decoding this many clips.
FEWEST_TASKS_FOR_WORKERS = 250


def in_parallel(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Like `map`. Results wait in memory until taken, so pass a bounded share at a time."""
    if len(tasks) < FEWEST_TASKS_FOR_WORKERS:
        return map(function, tasks)
    from joblib import Parallel, delayed

    workers = Parallel(
        n_jobs=-1, return_as="generator", initializer=exit_with, initargs=(os.getpid(),)
    )
    return workers(delayed(function)(task) for task in tasks)


def rank_and_count() -> tuple[int, int]:
    """This process's place among those that torchrun started, found without importing torch."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def exit_with(parent: int) -> None:
    """End this process when `parent` is gone, as it is after a `kill -9`."""

    def watch() -> None:
        try:
            while True:
                os.kill(parent, 0)
                time.sleep(0.5)
        except ProcessLookupError:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
