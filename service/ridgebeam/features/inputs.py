"""The columns that a model reads: what stands in for a missing cell, and what range training covered."""

from functools import cached_property, partial

import msgspec
import numpy as np

from ridgebeam.core.arrays import Flags, Floats
from ridgebeam.core.threads import across_cores
from ridgebeam.features.block import MISSING, Inputs
from ridgebeam.tables.column import UNSEEN, Column

_GLANCE = 512  # rows enough to tell a column's typical value
_MARGIN = 0.25  # an input this share of the range beyond it is far outside


class Extent(msgspec.Struct, frozen=True):
    """Each column's lowest and highest value, and whether it has gaps. `a + b` covers both sets of rows."""

    low: Floats
    high: Floats
    gaps: Flags

    @classmethod
    def of(cls, values: Floats) -> Extent:
        low, high = across_cores(partial(_reduce_rows, values), [np.minimum, np.maximum], values.size)
        gaps = np.isnan(low)
        if gaps.any():
            low, high = _reduce_rows(values, np.fmin), _reduce_rows(values, np.fmax)
        return cls(low, high, gaps)

    def __add__(self, other: Extent) -> Extent:
        return Extent(np.fmin(self.low, other.low), np.fmax(self.high, other.high), self.gaps | other.gaps)


def _reduce_rows(values: Floats, pick: np.ufunc) -> Floats:
    """`pick.reduce` down the rows. Short rows are laid end to end first, which is several times faster."""
    rows, columns = values.shape
    run = 1024 // max(columns, 1)
    if run > 1 and rows > 4 * run and values.flags.c_contiguous and columns:
        whole = rows - rows % run
        folded = pick.reduce(values[:whole].reshape(-1, run * columns)).reshape(run, columns)
        values = np.concatenate([folded, values[whole:]])
    return np.asarray(pick.reduce(values))


class InputSpace(msgspec.Struct, frozen=True, dict=True):
    columns: tuple[Column, ...]
    extent: Extent
    typical: Floats  # the median, or a category's commonest level
    spread: Floats  # the standard deviation; infinite for a category, whose codes are no distance apart
    sale_date: int | None  # the date column that runs latest: a missing one means "now"

    @classmethod
    def learn(cls, columns: tuple[Column, ...], values: Floats, rows: Flags, extent: Extent) -> InputSpace:
        """Typical values come from the marked rows only, so that the test rows have no part in them."""
        seen = np.flatnonzero(rows)
        glance = np.sort(values[seen[:: len(seen) // _GLANCE + 1]], axis=0)
        typical = (glance[(len(glance) - 1) // 2] + glance[len(glance) // 2]) / 2
        with np.errstate(over="ignore"):
            spread = np.sqrt(np.square(glance - typical).sum(axis=0) / len(glance))
        for index, column in enumerate(columns):
            if column.type == "category" or extent.gaps[index]:
                typical[index], spread[index] = _summarise(column, values[seen, index])
        spread = np.where(spread > 0, spread, np.where(extent.high > extent.low, extent.high - extent.low, 1))
        dates = [index for index, column in enumerate(columns) if column.type == "date"]
        return cls(columns, extent, typical, spread, max(dates, key=lambda at: typical[at], default=None))

    @cached_property
    def categories(self) -> Flags:
        return np.array([column.type == "category" for column in self.columns], bool)

    @cached_property
    def fill_values(self) -> Floats:
        fill = np.where(self.categories, MISSING, self.typical)
        if self.sale_date is not None:
            fill[self.sale_date] = self.extent.high[self.sale_date]
        return fill

    def fill(self, values: Floats) -> Inputs:
        missing = np.isnan(values)
        if not missing.any():
            return Inputs(values, None)
        return Inputs(np.where(missing, self.fill_values, values), missing)

    @cached_property
    def usual_range(self) -> tuple[Floats, Floats]:
        """Outside these bounds, a value is an unseen level or far from any that training saw."""
        low, high = np.fmin(self.extent.low, self.typical), np.fmax(self.extent.high, self.typical)
        margin = _MARGIN * (high - low)
        low = np.where(low > 0, np.maximum(low - margin, 0), low - margin)
        return np.where(self.categories, UNSEEN / 2, low), np.where(self.categories, np.inf, high + margin)

    def strangeness(self, inputs: Inputs) -> Floats:
        """How far each row's numbers are from the typical ones, (n, 1): a model is less sure far out."""
        steps = np.abs(inputs.values - self.typical)
        steps /= self.spread
        return np.asarray(steps.dot(np.ones((len(self.columns), 1))))


def _summarise(column: Column, cells: Floats) -> tuple[float, float]:
    if column.type == "category":
        codes = np.nan_to_num(cells, nan=MISSING) - MISSING
        return float(np.bincount(codes.astype(np.intp)).argmax()) + MISSING, np.inf
    cells = cells[~np.isnan(cells)]
    return (float(np.median(cells)), float(cells.std())) if len(cells) else (0.0, 1.0)
