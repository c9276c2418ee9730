"""What becomes of results that no longer fit what they were made from."""

import logging
from itertools import count
from pathlib import Path

from samevoice import __version__
from samevoice.io.outputs import Outputs
from samevoice.io.stamps import is_fresh
from samevoice.io.storage import fingerprint, write_record

logger = logging.getLogger(__name__)


def set_aside_outdated(folder: Path, outputs: Outputs, *basis: object) -> None:
    """Within a claim, move results that rest on another `basis` to `earlier/NUMBER`.

    A study's lists go with its results.
    """
    stamp = folder / f".{outputs.job}-basis.json"
    inputs = {"basis": fingerprint(__version__, *basis)}
    if is_fresh(stamp, inputs):
        return
    outdated = [path for pattern in outputs.results for path in folder.glob(pattern)]
    if "lists" in outputs.work:
        outdated += folder.glob("lists/*")
    if outdated:
        places = (folder / "earlier" / str(number) for number in count(1))
        place = next(place for place in places if not place.exists())
        for path in outdated:
            moved = place / path.relative_to(folder)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.rename(moved)
        logger.info("The results that were here are outdated, and have moved to %s.", place)
    write_record(stamp, inputs)
