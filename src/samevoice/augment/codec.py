"""Lossy compression. Encoding is too slow for a training step, so it is done while packing."""

from dataclasses import dataclass

from samevoice.augment.base import Augmentation


@dataclass(frozen=True, kw_only=True)
class Codec(Augmentation):
    """`share` of the training clips get an Opus or AAC copy, which the loader reads instead.

    >>> Codec(share=0.5).copy_share
    0.5
    """

    share: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.share <= 1:
            raise ValueError("share must be above 0 and at most 1; for no codec, set weight to 0")

    @property
    def copy_share(self) -> float:
        return self.share
