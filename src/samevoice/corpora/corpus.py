"""What every corpus reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Corpus:
    """A manifest, and the trial lists that came with it, by name.

    A clip whose `split` is set to anything but `train` is never trained on.
    """

    clips: pl.DataFrame
    trial_lists: dict[str, Path] = field(default_factory=dict)
