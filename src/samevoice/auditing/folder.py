"""The name of every file in an audit's folder."""

import re
from pathlib import Path

from samevoice.io.outputs import Outputs
from samevoice.steps.prepare import REJECTED

PAGE, RESULT, TRIALS, FIGURE, EMBEDDINGS = "report", "audit.json", "trials.txt", "eer", "embeddings"
TABLES = (
    "summary",
    "groups",
    "kinds",
    "threshold",
    "pairs",
    "controls",
    "adaptation",
    "differences",
)


def embeddings_file(name: str) -> Path:
    return Path(EMBEDDINGS, f"{as_file_name(name)}.npz")


def rounds_folder() -> Path:
    """Where embedding keeps its finished rounds, by model."""
    return Path(EMBEDDINGS, "rounds")


def back_end_file(name: str) -> str:
    return f"back_end-{as_file_name(name)}.npz"


def as_file_name(name: str) -> str:
    """
    >>> as_file_name("../my model.py:embed")
    'my_model_py_embed'
    """
    return re.sub(r"[^\w=-]+", "_", name).strip("_")


OUTPUTS = Outputs(
    "audit",
    results=(
        *(f"{PAGE}.html", RESULT, TRIALS, f"{FIGURE}.png", f"{FIGURE}.pdf", "back_end-*.npz"),
        *(f"{table}.{kind}" for table in TABLES for kind in ("csv", "tex")),
    ),
    work=(EMBEDDINGS, REJECTED),
)
