"""Functions of one column each, held as tables: straight between knots and level beyond the last."""

from collections.abc import Callable, Sequence
from functools import cached_property

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.features.block import Block, Inputs, Predictor

_PIECES, _KNOTS_PER_PIECE = 8, 16
_BEYOND = np.finfo(float).max
_REACH = 0.25  # a trend runs on past the training range for this share of the range, and then levels off

Reader = Callable[[Floats], Floats]


class Curve(msgspec.Struct, frozen=True):
    column: int
    knots: Floats  # (k,) rising, at least two
    shapes: Floats  # (k, terms): each term's value at each knot
    period: float = 0.0  # of a curve that repeats, such as a season

    @property
    def size(self) -> int:
        return int(self.shapes.shape[1])


class Curves(Block, frozen=True):
    curves: list[Curve]

    @property
    def size(self) -> int:
        return sum(curve.size for curve in self.curves)

    @cached_property
    def _read(self) -> Reader:
        return tabulate(self.curves)

    def expand(self, inputs: Inputs) -> Floats:
        return self._read(inputs.values.T).T

    def owners(self) -> list[tuple[int, ...]]:
        return [(curve.column,) for curve in self.curves for _ in range(curve.size)]

    def weighted(self, weights: Floats) -> list[Curve]:
        """Each curve with its terms summed into one."""
        ends = np.cumsum([curve.size for curve in self.curves], dtype=np.intp)
        parts = zip(self.curves, np.split(weights, ends), strict=False)
        return [msgspec.structs.replace(curve, shapes=curve.shapes @ part[:, None]) for curve, part in parts]

    def predictor(self, weights: Floats) -> Predictor:
        read, ones = tabulate(self.weighted(weights)), np.ones(len(self.curves))
        return lambda inputs: ones.dot(read(inputs.values.T))


def tabulate(curves: Sequence[Curve]) -> Reader:
    """From columns (·, n) to all the terms (·, n), in a fixed number of NumPy calls.

    Complex numbers sort by their real part first, so one search for (curve + value·i) serves every curve.
    A value falls in the stretch that ends at the next knot, or in a level one past the last.
    """
    if not curves:
        return lambda values: values[:0]
    columns, sizes = np.array([(curve.column, curve.size) for curve in curves]).T.copy()
    numbers, periods = np.arange(len(curves))[:, None] + 0j, np.array([[curve.period] for curve in curves])
    keys = np.concatenate([at + 1j * np.append(own.knots, _BEYOND) for at, own in enumerate(curves)])
    ends, heights, slopes = map(np.concatenate, zip(*map(_stretches, curves), strict=True))
    # A term's stretches lie in `heights` at a fixed distance from its curve's in `keys`.
    lengths = np.array([len(curve.knots) + 1 for curve in curves])
    owners = np.arange(len(curves)).repeat(sizes)
    offsets = (lengths[owners].cumsum() - lengths.cumsum()[owners])[:, None]
    repeating, several = bool(periods.any()), len(owners) > len(curves)

    def read(values: Floats) -> Floats:
        values = values.take(columns, axis=0)
        if repeating:
            np.mod(values, periods, out=values, where=periods > 0)
        places = keys.searchsorted(values * 1j + numbers)
        values -= ends.take(places, mode="clip")
        if several:
            values, places = values.take(owners, axis=0), places.take(owners, axis=0)
            places += offsets
        values *= slopes.take(places, mode="clip")
        values += heights.take(places, mode="clip")
        return values

    return read


def _stretches(curve: Curve) -> tuple[Floats, Floats, Floats]:
    """Each stretch's end and, term after term, the heights there and the slopes."""
    knots, shapes = curve.knots, curve.shapes.T
    slopes = np.zeros((curve.size, len(knots) + 1))
    slopes[:, 1:-1] = np.diff(shapes) / np.maximum(np.diff(knots), 1e-300)
    return np.append(knots, knots[-1]), np.hstack([shapes, shapes[:, -1:]]).ravel(), slopes.ravel()


def learn_curves(values: Floats, columns: Sequence[int]) -> Curves:
    """A cubic spline for each column that varies, with its joints at quantiles."""
    return Curves([_spline(column, values[:, column]) for column in columns if np.ptp(values[:, column])])


def _spline(column: int, values: Floats) -> Curve:
    """The terms are a line and smooth steps, so that a penalty on their weights flattens the curve."""
    from scipy.interpolate import BSpline

    knots = np.unique(values)
    if len(knots) <= _PIECES + 3:
        steps = np.tri(len(knots))
    else:
        joints = np.unique(np.quantile(values, np.linspace(0, 1, _PIECES + 1)))
        knots = np.unique(np.linspace(joints[:-1], joints[1:], _KNOTS_PER_PIECE + 1))
        bumps = BSpline.design_matrix(knots, np.pad(joints, 3, mode="edge"), 3).toarray()
        steps = np.cumsum(bumps[:, ::-1], axis=1)[:, ::-1]
    # The first step is constant, and the line stands in for the second. The line alone runs on outside.
    run = _REACH * np.ptp(knots)
    knots = np.r_[knots[0] - run, knots, knots[-1] + run]
    steps = np.pad(steps[:, 2:], ((1, 1), (0, 0)), mode="edge")
    return Curve(column, knots, np.column_stack([(knots - values.mean()) / values.std(), steps]))
