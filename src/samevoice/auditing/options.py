"""What can be asked of an audit, beside its models, data and folder."""

from dataclasses import dataclass
from pathlib import Path

from samevoice.config.layouts import MAX_REJECTED_SHARE


@dataclass(frozen=True)
class Options:
    """Each is also a flag of `samevoice audit`; `docs/audit.md` describes them."""

    corpus: str = "csv"
    languages: tuple[str, ...] = ()
    pivot: str | None = None
    verification_file: str | Path | None = None
    p_target: float = 0.01
    speakers_are_new: bool = False
    whole_clips: bool = False
    synthetic_data: bool = False
    max_rejected_share: float = MAX_REJECTED_SHARE
    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
