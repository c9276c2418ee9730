"""What a user is told of clips that cannot be embedded."""

from collections.abc import Iterable

from samevoice.errors import UserError
from samevoice.inference.conditioning import NO_SPEECH
from samevoice.io.audio import Samples

MOST_PROBLEMS_SHOWN = 20


def all_usable(names: Iterable[str], results: Iterable[Samples | str]) -> list[Samples]:
    """The clips, or an error that names the unusable ones."""
    named = list(zip(names, results, strict=True))
    if problems := [(name, result) for name, result in named if isinstance(result, str)]:
        raise UserError(described(problems))
    return [result for _, result in named if not isinstance(result, str)]


def described(problems: list[tuple[str, str]]) -> str:
    lines = [f"{name} cannot be used: {why}." for name, why in problems[:MOST_PROBLEMS_SHOWN]]
    if len(problems) > len(lines):
        lines.append(f"Nor can {len(problems) - len(lines):,} more.")
    if any(NO_SPEECH in reason for _, reason in problems):
        lines.append("Leave such clips out, or embed any sound with `embed --whole_clips`.")
    return "\n".join(lines)
