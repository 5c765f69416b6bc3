"""How a number is laid out before it is given a curve. No step depends on its unit or offset."""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.features.curves import Curve

REACH = 0.1  # a trend runs on past nearly all the values for this share of their range, then levels off
TAIL = 0.005
BLEND = 0.5
SPIKE = 0.03
TRUE_LOG = 0
_KNOTS = 200


class Axis(NamedTuple):
    column: int
    knots: Floats
    trend: Floats  # the standardised value, or its logarithm if it is skewed
    position: Floats  # from 0 to 1: halfway between the trend and the rank
    spikes: Floats  # values so common that they mean something of their own, such as 0 for "none"

    @property
    def most_waves(self) -> int:
        return len(self.knots) - 4

    def waves(self, count: int) -> Floats:
        """Cosines of rising frequency: with falling variances, they make a random smooth curve."""
        return np.sqrt(2) * np.cos(np.pi * np.outer(self.position, np.arange(1, count + 1)))

    def curve(self, waves: int) -> Curve:
        flags = self.knots[:, None] == self.spikes
        return Curve(self.column, self.knots, np.column_stack([self.trend, self.waves(waves), flags]))

    def factors(self, count: int) -> Curve:
        """The trend and the next slowest waves, for use in products."""
        waves = self.waves(min(count, self.most_waves + 1))[:, 1:]
        return Curve(self.column, self.knots, np.column_stack([self.trend, waves]))


def learn_axis(column: int, cells: Floats) -> Axis | None:
    """None where the cells do not vary."""
    values, counts = np.unique(cells, return_counts=True)
    if len(values) < 2:
        return None
    shares = counts / len(cells)
    common = (shares > SPIKE) & (counts > 5 * np.median(counts)) & (len(values) > 10)
    steps = np.diff(values / 2) / np.ptp(values / 2)
    for end in (0, -1):  # a code such as year 0 is moved next to the real values
        if common[end] and steps[end] > 0.5:
            steps[end] = 0.1 * np.delete(steps, end).sum()
    even = np.r_[0, steps.cumsum()]
    # Two more knots carry the trend beyond the values seen.
    run = REACH * (values[-1] - values[0] if steps.sum() > 0.99 else (values[-1] - values[0]) * steps.sum())
    knots = np.r_[values[0] - run, values, values[-1] + run]
    shares, common = np.pad(shares, 1), np.pad(common, 1)
    trend = _unskewed(np.r_[-REACH * even[-1], even, (1 + REACH) * even[-1]], shares)

    low, high = _quantiles(trend, shares, [TAIL, 1 - TAIL])
    if low == high:
        low, high = trend[1], trend[-2]
    trend = np.clip((trend - low) / (high - low), -REACH, 1 + REACH)
    room = np.sqrt(shares) if len(values) < 30 else np.minimum(shares, 0.1)
    position = (1 - BLEND) * (room.cumsum() - room / 2) / room.sum() + BLEND * np.clip(trend, 0, 1)
    position[[0, -1]] = position[[1, -2]]
    trend -= shares @ trend
    trend /= max(np.sqrt(shares @ trend**2), 0.25 if len(values) == 2 else 0.1)

    kept = np.convolve(common, np.ones(3), "same") > 0
    kept[[0, 1, -2, -1]] = True
    kept[1:] |= np.diff(np.floor(position * _KNOTS + 0.318)) > 0
    return Axis(column, knots[kept], trend[kept], position[kept], knots[common])


def _quantiles(values: Floats, shares: Floats, levels: list[float]) -> Floats:
    return values[shares.cumsum().searchsorted(np.add(levels, 1e-9))]


def _unskewed(values: Floats, shares: Floats) -> Floats:
    """Values from 0 up, or their logarithm from whichever origin leaves the least skew."""

    def skew(of: Floats) -> float:
        centred = of - shares @ of
        return float(shares @ (centred * centred**2) / (shares @ centred**2) ** 1.5)

    if len(values) < 6 or skew(values) < 0.75:
        return values
    typical = _quantiles(values[2:], shares[2:] / shares[2:].sum(), [0.5])[0]
    logs = (np.log(np.maximum(values / typical + start, start / 2)) for start in STARTS)
    return min(logs, key=lambda own: abs(skew(own)))


STARTS = (0.03, 0.1, 0.3, 1.0)
