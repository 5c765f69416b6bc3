"""How a number is laid out before it is given a curve. No step depends on its unit or offset."""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Flags, Floats
from ridgebeam.features.block import Inputs
from ridgebeam.features.curves import Curve

_BULK = (0.005, 0.995)
_REACH = 0.1  # a trend runs on past the bulk of the values for this share of their range, then levels off
_COMMON = 0.03  # one value with this share of the rows may mean something of its own
_KNOTS = 200


class Axis(NamedTuple):
    column: int
    knots: Floats
    trend: Floats  # the standardised value, or its logarithm if it is skewed
    position: Floats  # from 0 to 1: halfway between the trend and the rank
    common: Floats  # values that get a flag, such as 0 for "none"

    @property
    def most_waves(self) -> int:
        values = len(self.knots) - 2
        return values - 1 if values > 2 else 0

    def waves(self, count: int) -> Floats:
        """Cosines of rising frequency: with falling variances, they add up to a random smooth curve."""
        frequencies = np.arange(min(count, self.most_waves)) + 1
        return np.asarray(np.sqrt(2) * np.cos(np.pi * np.outer(self.position, frequencies)))

    def curve(self, waves: int) -> Curve:
        flags = self.knots[:, None] == self.common
        return Curve(self.column, self.knots, np.column_stack([self.trend, self.waves(waves), flags]))

    def factors(self, count: int) -> Curve:
        """For use in products: the trend, in place of the first wave, and the next ones."""
        return Curve(self.column, self.knots, np.column_stack([self.trend, self.waves(count)[:, 1:]]))


def learn_axes(inputs: Inputs, columns: list[int]) -> list[Axis]:
    """One for each of the columns that varies."""
    axes = []
    for column in columns:
        cells = inputs.values[:, column]
        cells = np.sort(cells if inputs.missing is None else cells[~inputs.missing[:, column]])
        if len(cells) and cells[0] < cells[-1]:
            axes.append(_axis(column, cells))
    return axes


def _axis(column: int, cells: Floats) -> Axis:
    low, high = _bulk(cells)
    cells = cells.clip(low - 10 * (high - low), high + 10 * (high - low))
    values, place, counts = np.unique(cells, return_inverse=True, return_counts=True)
    shares = counts / len(cells)
    common = (shares > _COMMON) & (counts > 5 * np.median(counts)) & (len(values) > 10)

    knots, even = _spaced(values, common)
    shares, common, place = np.pad(shares, 1), np.pad(common, 1), place + 1
    trend = _unskewed(even, even[place]) if len(values) > 3 else even
    low, high = _bulk(trend[place])
    trend = np.clip((trend - low) / (high - low), -_REACH, 1 + _REACH)

    room = np.sqrt(shares) if len(values) < 30 else np.minimum(shares, 0.1)
    position = ((room.cumsum() - room / 2) / room.sum() + trend.clip(0, 1)) / 2
    position[[0, -1]] = position[[1, -2]]
    trend -= shares @ trend
    # A value that few rows take must not be scaled up into a strong term.
    trend /= max(float(shares @ trend**2) ** 0.5, 0.25 if len(values) == 2 else 0.1)

    kept = np.convolve(common, np.ones(3), "same") > 0
    kept[[0, 1, -2, -1]] = True
    kept[1:] |= np.diff(np.floor(position * _KNOTS + 1 / np.pi)) > 0  # π keeps round positions off the edges
    return Axis(column, knots[kept], trend[kept], position[kept], knots[common])


def _bulk(ordered: Floats) -> tuple[float, float]:
    low, high = (ordered[round(share * (len(ordered) - 1))] for share in _BULK)
    return (low, high) if low < high else (ordered[0], ordered[-1])


def _spaced(values: Floats, common: Flags) -> tuple[Floats, Floats]:
    """The values with one more knot past each end, and their places along a line that starts at the least."""
    span = values[-1] - values[0]
    steps = np.diff(values) / span
    for end in (0, -1):  # a code far from the real values, such as year 0, is moved next to them
        if common[end] and steps[end] > 0.51:
            steps[end] = 0.1 * np.delete(steps, end).sum()
    run = _REACH * steps.sum()
    knots = np.r_[values[0] - run * span, values, values[-1] + run * span]
    return knots, np.r_[-run, 0, steps.cumsum(), steps.sum() + run]


def _unskewed(places: Floats, cells: Floats) -> Floats:
    """The places, or their logarithm if that takes a long right tail off the cells."""
    origin = 0.3 * np.median(cells[cells > 0])
    skew, log_skew = _skew(cells), _skew(np.log(cells + origin))
    return np.log(np.maximum(places + origin, origin / 2)) if skew > max(0.75, -log_skew) else places


def _skew(cells: Floats) -> float:
    centred = (cells - cells.mean()) / cells.std()
    return float(centred @ centred**2) / len(cells)
