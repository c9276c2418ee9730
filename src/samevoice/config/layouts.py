"""The corpus layouts. Each names a function `read(folder, languages) -> Corpus`.

A reader may use `languages` to skip work; `read_corpus` drops other languages in any case.
This file imports no library, so that settings and help texts can list the layouts at no cost.
"""

from itertools import takewhile
from pathlib import Path

LAYOUTS = {
    "voxceleb": "samevoice.corpora.voxceleb:read",
    "commonvoice": "samevoice.corpora.commonvoice:read",
    "tidyvoice": "samevoice.corpora.tidyvoice:read",
    "kaldi": "samevoice.corpora.kaldi:read",
    "folders": "samevoice.corpora.folders:read",
    "csv": "samevoice.corpora.table:read",
}

# By default, a corpus with a larger share of unusable clips is refused.
MAX_REJECTED_SHARE = 0.05


def corpus_root(place: Path) -> Path:
    """The folder in which a pattern starts. Any other path is its own root.

    >>> corpus_root(Path("TIMIT/*/*/{speaker}")).name
    'TIMIT'
    """
    if place.exists():
        return place
    return Path(*takewhile(lambda part: "*" not in part and "{" not in part, place.parts))
