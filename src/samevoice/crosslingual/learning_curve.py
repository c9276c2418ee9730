"""Choose [N, 2N] where the learning curves still climb most clearly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samevoice.crosslingual.uncertainty import mean_interval, plain


def choose_interval(
    languages: Sequence[str], sizes: Sequence[int], aucs: NDArray
) -> dict[str, Any]:
    """`aucs` is (sampling, language, size), for nested lists that double in size.

    A doubling's clarity is its mean gain over the gain's spread across samplings. Only a doubling
    whose gain is above 0 with 95% confidence, in most languages, can be chosen.
    """
    gains = np.diff(aucs, axis=2)
    gain_lower, gain_upper = mean_interval(gains)
    spread = gains.std(axis=0, ddof=1) if len(gains) > 1 else np.nan
    clarity = np.median(gains.mean(axis=0) / np.maximum(spread, 1e-9), axis=0)
    is_clear = (gain_lower > 0).mean(axis=0) > 0.5
    clearest = int(np.where(is_clear, clarity, -np.inf).argmax())
    lower, upper = mean_interval(aucs)
    return {
        "languages": list(languages),
        "sizes": list(sizes),
        "auc": plain(aucs.mean(axis=0)),
        "lower": plain(lower),
        "upper": plain(upper),
        "gains": plain(gains.mean(axis=0)),
        "gains_lower": plain(gain_lower),
        "gains_upper": plain(gain_upper),
        "clarity": plain(clarity),
        "n_clips": sizes[clearest] if is_clear.any() else None,
        "samplings": len(aucs),
    }
