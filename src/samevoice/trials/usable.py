"""Trials without those whose clips cannot be used."""

from samevoice.errors import UserError
from samevoice.trials import Labels, Trials


def keep_usable(
    trials: Trials, is_usable: Labels, limit: float, name: str, fault: str
) -> tuple[Trials, str | None]:
    """`is_usable` has a flag for each id. Also says what was lost, which `limit` bounds."""
    kept = trials.where(is_usable[trials.enrol] & is_usable[trials.test]).compact()
    if not (lost := len(trials) - len(kept)):
        return kept, None
    summary = f"{lost:,} of the {len(trials):,} trials of {name} {fault}"
    if lost > limit * len(trials):
        raise UserError(f"{summary}. Mend the clips, or raise --max_rejected_share.")
    return kept, summary
