"""Scores of predictions against the truth. All arrays are (n,), and the scale of the weights is immaterial.

A figure that is undefined, or too large for a float, is None.
"""

import math
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats

Figures = dict[str, float | None]


@np.errstate(all="ignore")
def metrics(truth: Floats, predicted: Floats, weights: Floats | None = None) -> Figures:
    """Bias is predicted − truth. Percentage errors are those of the rows whose truth is not 0."""
    truth, predicted, shares = _weighed(truth, predicted, weights)
    errors = predicted - truth
    sizes = np.abs(errors)
    mse, mse_se = _mean_and_error(errors * errors, shares)
    # Measured from one of the targets, equal targets have a variance of exactly 0.
    spread = truth - truth[:1]
    spread -= shares @ spread
    figures = {
        "mse": mse,
        "mse_se": mse_se,
        "rmse": np.sqrt(mse),
        "mae": shares @ sizes,
        "r2": 1 - mse / (shares @ (spread * spread)),
        "bias": shares @ errors,
    }
    relative = sizes / np.abs(truth)
    if not truth.all():
        relative, shares = relative[truth != 0], shares[truth != 0]
    figures["mdape_percent"] = 100 * weighted_quantile(relative, None if weights is None else shares)
    total = np.float64(len(relative)) if weights is None else shares.sum()
    for percent in (10, 20):
        within = relative <= percent / 100 + 1e-12  # 1.1 against 1 is within 10%
        hits = np.count_nonzero(within) if weights is None else shares[within].sum()
        figures[f"within_{percent}_percent"] = hits / total
    return _defined(figures) if len(truth) else dict.fromkeys(figures)


@np.errstate(all="ignore")
def ratio_study(truth: Floats, predicted: Floats, weights: Floats | None = None) -> Figures | None:
    """The IAAO's figures for predicted / truth; None unless every target is positive."""
    truth, predicted, shares = _weighed(truth, predicted, weights)
    if not len(truth) or truth.min() <= 0:
        return None
    ratios = predicted / truth
    median = weighted_quantile(ratios, None if weights is None else shares)
    deviations = ratios / median - 1
    doublings = np.log2(predicted / median + truth)
    doublings -= doublings[0]
    doublings -= shares @ doublings
    leverage = shares * doublings
    figures = {
        "median_ratio": median,
        "cod": 100 * (shares @ np.abs(deviations)),
        "prd": (shares @ ratios) * (shares @ truth) / (shares @ predicted),
        "prb": (leverage @ deviations) / (leverage @ doublings),
    }
    return _defined(figures)


@np.errstate(all="ignore")
def paired_difference(losses: Floats, other_losses: Floats, weights: Floats | None = None) -> Figures:
    """The mean of losses − other_losses, with Student's 95% interval."""
    losses, other_losses, shares = _weighed(losses, other_losses, weights)
    mean, error = _mean_and_error(losses - other_losses, shares)
    reach = error * _student_95(len(losses) - 1)
    return _defined({"difference": mean, "se": error, "lower": mean - reach, "upper": mean + reach})


def weighted_quantile(values: Floats, weights: Floats | None = None, level: float = 0.5) -> float:
    """The value that minimises the pinball loss; the midpoint where a whole interval does."""
    if not len(values):
        return math.nan
    if weights is None:
        rank = level * len(values)
        high = min(int(rank + 1e-9), len(values) - 1)
        values = np.partition(values, high)
        below = values[:high].max() if high and abs(rank - high) < 1e-9 else values[high]
        return float(below / 2 + values[high] / 2)
    order = values.argsort()
    totals = weights[order].cumsum()
    ends = totals[:-1].searchsorted(level * totals[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[ends]].mean())


def _weighed(first: Floats, second: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """The rows that have any weight, and each one's share of it."""
    if weights is None:
        return first, second, np.full(len(first), 1 / max(len(first), 1))
    kept = weights > 0
    return first[kept], second[kept], weights[kept] / weights.sum()


def _mean_and_error(values: Floats, shares: Floats) -> tuple[float, float]:
    rows = len(values)
    mean = float(shares @ values) if rows else math.nan
    parts = shares * (values - mean)
    return mean, math.sqrt(parts @ parts * rows / (rows - 1)) if rows > 1 else math.nan


def _student_95(freedom: int) -> float:
    """Student's 97.5th percentile to four digits, by Fisher's series: SciPy is too slow to import."""
    if freedom < 5:
        return (math.nan, 12.7062, 4.3027, 3.1824, 2.7764)[max(freedom, 0)]
    series = (1.959964, 2.372271, 2.822499, 2.555850, 1.589534)
    return sum(term / freedom**power for power, term in enumerate(series))


def _defined(figures: dict[str, Any]) -> Figures:
    return {name: float(value) if math.isfinite(value) else None for name, value in figures.items()}
