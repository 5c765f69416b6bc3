"""Split conformal intervals: prediction ± spread(row) · a quantile of the held-out |residual| / spread.

The spread's logarithm is a sum of piecewise-linear curves, one for the prediction and one for each signal,
with knots at their quantiles. Each held-out row is scored against the spread fitted without it.
"""

import math

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Ints

KNOTS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
ROWS_FOR_SPREAD = 150  # with fewer, a fitted spread is mostly noise
SHRINKAGE = 12.0  # expects the spread to change by about a quarter from one knot to the next
MAX_SCORES = 2048


class Calibration(msgspec.Struct, frozen=True):
    knots: Floats  # (1 + k, knots), or (0, knots) where the spread is constant
    rises: Floats  # ((1 + k) · (knots − 1),): the change in log spread between neighbouring knots
    ranks: Ints  # (s,), ascending from 1 to the number of rows
    scores: Floats  # (s,): the |residual| / spread of each of those ranks

    @classmethod
    def of(cls, predicted: Floats, residuals: Floats, signals: Floats) -> Calibration:
        """From rows that the model never saw: predicted (n,), residuals (n,), finite signals (n, k)."""
        rows, scores = len(residuals), np.abs(residuals)
        knots, rises = np.empty((0, len(KNOTS))), np.empty(0)
        if np.count_nonzero(scores) >= ROWS_FOR_SPREAD:
            inputs = np.vstack([predicted, signals.T])
            knots = np.sort(inputs)[:, (KNOTS * rows).astype(np.intp)]
            rises, log_spread = _fit_spread(_ramps(inputs, knots), scores)
            scores *= np.exp(-log_spread)
        scores.sort()
        ranks = np.arange(1, rows + 1)
        if rows > MAX_SCORES:  # thinned least at the top, where high levels look
            ranks = np.unique(rows + 1 - np.geomspace(1, rows, MAX_SCORES).round().astype(np.intp))
        return cls(knots, rises, ranks, scores[ranks - 1])

    @property
    def rows(self) -> int:
        return int(self.ranks[-1]) if len(self.ranks) else 0

    @staticmethod
    def rows_needed(level: float) -> int:
        return max(math.ceil(level / (1 - level) * (1 - 1e-12)), 1)

    def bounds(self, predicted: Floats, signals: Floats, level: float) -> tuple[Floats, Floats]:
        """Lower and upper (n,), for a level whose `rows_needed` is at most `rows`."""
        # The score of rank r covers r / (rows + 1) on average. Between ranks, rounding up would cover more.
        reach: Floats | np.float64 = np.interp(round((self.rows + 1) * level, 9), self.ranks, self.scores)
        if len(self.rises):
            inputs = np.concatenate([predicted[None], signals.T])
            reach = reach * np.exp(self.rises @ _ramps(inputs, self.knots))
        return predicted - reach, predicted + reach


def _ramps(inputs: Floats, knots: Floats) -> Floats:
    """How far each of inputs (1 + k, n) has come from each knot to the next: (ramps, n), from 0 to 1."""
    widths = (knots[:, 1:] - knots[:, :-1])[:, :, None]
    ramps = inputs[:, None, :] - knots[:, :-1, None]
    ramps /= np.where(widths > 0, widths, np.inf)
    return ramps.clip(0, 1, out=ramps).reshape(widths.size, -1)


def _fit_spread(ramps: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Ridge gamma regression of sizes (n,): its weights, and each row's log spread with that row left out."""
    rows = len(sizes)
    means = ramps.sum(axis=1) / rows
    ramps -= means[:, None]
    gain = np.linalg.inv(ramps @ ramps.T + SHRINKAGE * np.eye(len(ramps))) @ ramps
    positive = sizes[sizes > 0]
    sizes = sizes / np.partition(positive, len(positive) // 2)[len(positive) // 2]
    fitted = np.zeros(rows)
    for _ in range(5):
        working = fitted + np.minimum(sizes * np.exp(-fitted), 4) - 1  # capped: one gross error says little
        rises = gain @ working
        shape = rises @ ramps
        fitted = shape + working.sum() / rows
    leverage = np.einsum("ij,ij->j", gain, ramps)
    return rises, shape + rises @ means - leverage / (1 - leverage) * (working - fitted)
