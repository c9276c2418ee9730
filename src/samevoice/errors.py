"""Errors that end a command with a message instead of a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. The message names the place and the cure.

    >>> from samevoice.scoring import evaluate
    >>> evaluate([0.9, 0.1], [True])
    Traceback (most recent call last):
    samevoice.errors.UserError: There are 2 scores for 1 labels.
    """


class Damaged(UserError):
    """Stored work is not as it was written. Whoever can make it again catches this."""


class Interrupted(BaseException):
    """A signal asked the program to stop, and what could be saved is saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing.

    >>> suggestion("batchsize", ["batch_size", "seed"])
    " Did you mean 'batch_size'?"
    """
    nearest = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def some_of(names: Iterable[object], shown: int = 3) -> str:
    """The first few names, and how many more there are.

    >>> some_of("abcde")
    'a, b, c and 2 more'
    """
    listed = list(names)
    first = ", ".join(str(name) for name in listed[:shown])
    return first if len(listed) <= shown else f"{first} and {len(listed) - shown:,} more"
