"""A study's analyses. Its commands, its folder's outputs, its cells and its report follow these.

This file imports nothing heavy, so that help texts can list the analyses at no cost.
"""

from typing import NamedTuple


class Listed(NamedTuple):
    """`place` names a subclass of `Analysis`. `files` are those beside NAME.json, .png and .pdf."""

    place: str
    summary: str
    files: tuple[str, ...] = ()


ANALYSES = {
    "interval": Listed(
        "samevoice.study.analyses.interval:LearningCurves",
        "Draw learning curves, and choose the N of a study.",
    ),
    "cltm": Listed(
        "samevoice.study.analyses.cltm:TransferMatrix",
        "Compute the Cross-Lingual Transfer Matrix.",
        ("cltm.csv", "cltm.tex"),
    ),
    "bilingual": Listed(
        "samevoice.study.analyses.bilingual:SameSpeakers",
        "Verify the same speakers within and across languages.",
        ("cltm-*.png", "cltm-*.pdf"),
    ),
    "shift": Listed(
        "samevoice.study.analyses.shift:CentroidShift",
        "Measure how far speakers' embeddings move between languages.",
        ("shift.tex",),
    ),
}
