"""Functions of one column each, held as tables: straight between knots and level beyond the last."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.features.block import Block, Inputs, Predictor

PIECES = 8
KNOTS_PER_PIECE = 16
# A trend carries on past the training range for this share of the range, and then levels off.
REACH = 0.25

Reader = Callable[[Floats], Floats]


class Curve(msgspec.Struct, frozen=True):
    column: int
    knots: Floats  # (k,) rising, at least two
    shapes: Floats  # (k, terms): each term's value at each knot

    def at(self, values: Floats) -> Floats:
        """The terms, (n, terms), at values of the column."""
        place = np.interp(values, self.knots, np.arange(len(self.knots), dtype=float))
        below = place.astype(np.intp)
        terms: Floats = np.diff(self.shapes, axis=0, append=0.0).take(below, axis=0)
        terms *= (place - below)[:, None]
        terms += self.shapes.take(below, axis=0)
        return terms


class Curves(Block, frozen=True):
    curves: list[Curve]

    @property
    def size(self) -> int:
        return sum(curve.shapes.shape[1] for curve in self.curves)

    def expand(self, inputs: Inputs) -> Floats:
        terms = [curve.at(inputs.values[:, curve.column]) for curve in self.curves]
        return np.hstack(terms) if terms else np.empty((len(inputs.values), 0))

    def owners(self) -> list[tuple[int, ...]]:
        return [(curve.column,) for curve in self.curves for _ in range(curve.shapes.shape[1])]

    def weighted(self, weights: Floats) -> list[Curve]:
        """Each curve with its terms summed into one."""
        ends = np.cumsum([curve.shapes.shape[1] for curve in self.curves], dtype=np.intp)
        parts = zip(self.curves, np.split(weights, ends), strict=False)
        return [Curve(curve.column, curve.knots, curve.shapes @ part[:, None]) for curve, part in parts]

    def predictor(self, weights: Floats) -> Predictor:
        if not self.curves:
            return super().predictor(weights)
        read, ones = tabulate(self.weighted(weights)), np.ones(len(self.curves))
        return lambda inputs: ones.dot(read(inputs.values.T))


def tabulate(curves: Sequence[Curve]) -> Reader:
    """From columns (·, n) to all the terms (·, n) in one look-up, their tables laid end to end."""
    terms = [(curve, shape) for curve in curves for shape in curve.shapes.T]
    columns = np.array([curve.column for curve, _ in terms])
    low, high = np.array([curve.knots[[0, -1]] for curve, _ in terms]).T[:, :, None].copy()
    scale, start = 1 / (high - low), 2.0 * np.arange(len(terms))[:, None]
    axis = np.concatenate([(c.knots - low[i]) * scale[i] + start[i] for i, (c, _) in enumerate(terms)])
    heights = np.concatenate([shape for _, shape in terms])

    def read(values: Floats) -> Floats:
        inside = np.minimum(np.maximum(values[columns], low), high)
        found: Floats = np.interp((inside - low) * scale + start, axis, heights)
        return found

    return read


def learn_curves(values: Floats, columns: Sequence[int]) -> Curves:
    """A cubic spline for each column that varies, with its joints at quantiles."""
    return Curves([_spline(column, values[:, column]) for column in columns if np.ptp(values[:, column])])


def _spline(column: int, values: Floats) -> Curve:
    """The terms are a line and smooth steps, so that a penalty on their weights flattens the curve."""
    from scipy.interpolate import BSpline

    knots = np.unique(values)
    if len(knots) <= PIECES + 3:
        steps = np.tri(len(knots))
    else:
        joints = np.unique(np.quantile(values, np.linspace(0, 1, PIECES + 1)))
        knots = np.unique(np.linspace(joints[:-1], joints[1:], KNOTS_PER_PIECE + 1))
        bumps = BSpline.design_matrix(knots, np.pad(joints, 3, mode="edge"), 3).toarray()
        steps = np.cumsum(bumps[:, ::-1], axis=1)[:, ::-1]
    # The first step is constant, and the line stands in for the second. The line alone runs on outside.
    run = REACH * np.ptp(knots)
    knots = np.r_[knots[0] - run, knots, knots[-1] + run]
    steps = np.pad(steps[:, 2:], ((1, 1), (0, 0)), mode="edge")
    return Curve(column, knots, np.column_stack([(knots - values.mean()) / values.std(), steps]))
