"""Flags that stand alone, as SpeechBrain's `--debug` does."""

from collections.abc import Sequence
from itertools import zip_longest

from samevoice.config.run_options import BARE_FLAGS


def with_values(words: Sequence[str]) -> list[str]:
    """
    >>> with_values(["--debug", "--compile", "false", "--noprogressbar"])
    ['--debug=true', '--compile', 'false', '--noprogressbar=true']
    """
    return [
        f"{word}=true" if _is_bare(word) and following.startswith("--") else word
        for word, following in zip_longest(words, words[1:], fillvalue="--")
    ]


def _is_bare(word: str) -> bool:
    return word.startswith("--") and word[2:].replace("-", "_") in BARE_FLAGS
