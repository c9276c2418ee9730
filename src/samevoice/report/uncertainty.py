"""Figures with their intervals, or with the reason why they have none."""

from collections.abc import Callable, Sequence

from samevoice.report.text import TOO_FEW, Entry, between, in_points, number
from samevoice.scoring.bootstrap import FEWEST_SPEAKERS

SIGNIFICANCE = 0.05
ONE_SAMPLING = f"one sampling is {TOO_FEW}"


def are_too_few(speakers: int) -> bool:
    """Whether even a change in every one of them, all in one direction, could be chance."""
    return speakers < FEWEST_SPEAKERS


def bounds_of_change(entry: Entry, speakers: int) -> list[float] | None:
    return None if are_too_few(speakers) else entry["eer_change_interval"]


def change_in_eer(entry: Entry, speakers: int) -> str:
    return in_points(entry["eer_change"], bounds_of_change(entry, speakers))


def bounds_or_too_few(bounds: Sequence[float | None] | None, form: str) -> str:
    return TOO_FEW if bounds is None or None in bounds else between(bounds, form)


def with_bounds(value: float | None, bounds: Sequence[float | None] | None, form: str) -> str:
    return f"{number(value, form)} ({bounds_or_too_few(bounds, form)})"


def with_its_interval(entry: Entry, key: str, form: str) -> str:
    return with_bounds(entry[key], entry[f"{key}_interval"], form)


def rate_of(key: str) -> Callable[[Entry], str]:
    """A column of error rates with their intervals."""
    return lambda entry: "n/a" if entry.get(key) is None else with_its_interval(entry, key, ".1%")


def points_of(key: str) -> Callable[[Entry], str]:
    """A column of differences with their intervals."""
    return lambda entry: in_points(entry[key], entry[f"{key}_interval"])
