"""The one way to tell that stored work is stale: a stamp beside it lists what it was made from."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from samevoice.errors import Damaged, UserError
from samevoice.io.storage import read_record


def is_fresh(stamp: Path, inputs: Mapping[str, Any]) -> bool:
    """Whether the stamp is there and whole, and lists these inputs. It may list more."""
    try:
        stored = read_record(stamp)
    except (FileNotFoundError, Damaged):
        return False
    return not any(differences({key: stored.get(key) for key in inputs}, dict(inputs)))


def refuse_stale(stored: Any, inputs: Any, problem: str, cure: str) -> None:
    """For work that is too dear to make again unasked."""
    if changed := list(differences(stored, inputs)):
        raise UserError(f"{problem}: {'; '.join(changed)}. {cure}")


def differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """Each value that differs, by its dotted name. A YAML tag is no part of a name.

    >>> list(differences({"net": {"!new:A": {"size": 1}}}, {"net": {"!new:A": {"size": 2}}}))
    ['net.size was 1 and is now 2']
    """
    if isinstance(old, dict) and isinstance(new, dict) and _tag(old) == _tag(new):
        for key in old | new:
            inner = name if _tag(old) else f"{name}.{key}".lstrip(".")
            yield from differences(old.get(key), new.get(key), inner)
    elif old != new:
        yield f"{name} was {_tag(old) or old} and is now {_tag(new) or new}"


def _tag(value: Any) -> str | None:
    keys = list(value) if isinstance(value, dict) else []
    return keys[0] if len(keys) == 1 and str(keys[0]).startswith("!") else None
