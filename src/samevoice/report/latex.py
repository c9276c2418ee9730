"""Tables for a paper."""

import re
from collections.abc import Sequence

from samevoice.report.text import Table

LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def latex(table: Table, notes: Sequence[str] = ()) -> str:
    """For the booktabs package. The notes are rows of the table, so they go wherever it does."""

    def escaped(cell: str) -> str:
        return re.sub(
            r"[\\~^&%$#_{}]", lambda match: LATEX_ESCAPES.get(match[0], f"\\{match[0]}"), cell
        )

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in table)
    start = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    across = rf"\multicolumn{{{len(table[0])}}}{{l}}"
    below = (rf"{across}{{\footnotesize {escaped(note)}}} \\" for note in notes)
    lines = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", *below]
    return "\n".join([*lines, r"\end{tabular}", ""])
