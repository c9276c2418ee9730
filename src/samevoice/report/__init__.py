"""Figures, tables and self-contained HTML pages."""


def files_of(*chapters: str) -> tuple[str, ...]:
    """What any chapter of these names may write: its result, a page of its own and its figure."""
    return tuple(f"{name}.{kind}" for name in chapters for kind in ("json", "html", "png", "pdf"))
