"""What all figures and pages share: the look, and the means to save them."""

import base64
import html
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from samevoice import __version__
from samevoice.io.storage import atomic, write_text
from samevoice.report import text

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}

STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """The look of our figures, without changing that of the caller's."""
    with matplotlib.rc_context(STYLE):
        yield


def panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = Figure((width * columns, height * rows))
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


@styled()
def save_figure(figure: Figure, stem: Path) -> None:
    """Write a PNG, and a PDF for papers."""
    for kind in ("png", "pdf"):
        with atomic(stem.with_name(f"{stem.name}.{kind}")) as partial:
            figure.savefig(partial, format=kind, dpi=160)


@styled()
def inline(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def write_page(path: Path, template: str, **content: object) -> None:
    environment = Environment(
        loader=PackageLoader("samevoice", ""),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["inline"] = inline
    environment.filters["prose"] = lambda words: html.escape(words, quote=False)
    page = environment.get_template(template).render(text=text, version=__version__, **content)
    write_text(path, page)
