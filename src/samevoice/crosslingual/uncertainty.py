"""95% intervals over independent units, which lie along the first axis. NaN means unbounded."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit


def _t(count: int) -> float:
    return float(stdtrit(count - 1, 0.975))


def _covariance_of_means(one: NDArray, other: NDArray) -> NDArray:
    products = (one - one.mean(axis=0)) * (other - other.mean(axis=0))
    return products.sum(axis=0) / (len(one) * (len(one) - 1) or np.nan)


def mean_interval(values: NDArray) -> NDArray:
    """Student's interval, as (lower, upper)."""
    reach = _t(len(values)) * np.sqrt(_covariance_of_means(values, values))
    return np.array([values.mean(axis=0) - reach, values.mean(axis=0) + reach])


def ratio_interval(top: NDArray, bottom: NDArray) -> NDArray:
    """Fieller's interval for the ratio of paired means, unbounded unless the bottom avoids 0."""

    def moment(one: NDArray, other: NDArray) -> NDArray:
        noise = _t(len(one)) ** 2 * _covariance_of_means(one, other)
        return one.mean(axis=0) * other.mean(axis=0) - noise

    curvature, cross = moment(bottom, bottom), moment(top, bottom)
    curvature = np.where(curvature > 0, curvature, np.nan)
    reach = np.sqrt((cross**2 - curvature * moment(top, top)).clip(min=0))
    return np.array([cross - reach, cross + reach]) / curvature


def jackknife_interval(statistic: Callable[[NDArray], NDArray], count: int) -> NDArray:
    """For a smooth function of means. `statistic` is given the numbers of the units to use."""
    units, whole = np.arange(count), statistic(np.arange(count))
    if count < 2:
        return np.full((2, *whole.shape), np.nan)
    without_one = np.array([statistic(np.delete(units, unit)) for unit in units])
    return from_leaving_out(whole, without_one)


def from_leaving_out(whole: NDArray | float, without_one: NDArray) -> NDArray:
    """The jackknife's interval, from a statistic's values with each unit left out in turn."""
    count = len(without_one)
    reach = _t(count) * np.sqrt((count - 1) * without_one.var(axis=0))
    return np.array([whole - reach, whole + reach])


def plain(values: ArrayLike) -> Any:
    """Numbers for JSON, with None for what is not finite.

    >>> plain([1.0, np.inf])
    [1.0, None]
    """
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array.astype(object), None).tolist()  # type: ignore[call-overload]


def plain_interval(bounds: NDArray) -> list[float] | None:
    return bounds.tolist() if np.isfinite(bounds).all() else None
