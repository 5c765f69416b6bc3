"""The effect of place: tents on the nodes of ever finer grids, some of them scaled by another column."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.block import Block, Inputs, Predictor
from ridgebeam.features.curves import Curve, Reader, tabulate

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_REACH = 32  # coarse cells from the centre to the edge of the map
_ROW = 2.0**22  # a node's key is depth · _ROW² + row · _ROW + column, which a float holds exactly


class Grids(msgspec.Struct, frozen=True, dict=True):
    """Each grid has half the spacing of the last, and is turned so that no direction is favoured."""

    columns: Ints  # latitude, longitude
    centre: Floats
    spacing: Floats  # of the coarsest grid, in each column's units
    depths: int

    @cached_property
    def _plan(self) -> tuple[Floats, ...]:
        depths = np.arange(self.depths)
        turns = 2.0**depths * np.exp(0.6j * depths)
        rotations = np.array([[turns.real, -turns.imag], [turns.imag, turns.real]])
        axes = rotations.transpose(0, 2, 1) / self.spacing
        corners = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]]).reshape(2, 4, 1, 1)
        keys = (depths[:, None] * _ROW + corners[0]) * _ROW + corners[1]
        reach = _REACH * self.spacing[:, None]
        shifts = 0.37 * np.arange(self.depths, dtype=float)[:, None]
        return axes, shifts, 1 - corners, keys, self.centre[:, None], -reach, reach

    def tents(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """The four nodes around each row on each grid: their keys and heights, both (4 · depths, n)."""
        axes, shifts, far_corners, keys, centre, low, high = self._plan
        places = inputs.values.T.take(self.columns, axis=0) - centre
        cells, within = np.divmod(axes @ np.minimum(np.maximum(places, low), high) + shifts, 1)
        sides = np.abs(far_corners - within[:, None])
        heights = (sides[0] * sides[1]).reshape(4 * self.depths, -1)
        if inputs.missing is not None:
            heights *= ~inputs.missing[:, self.columns].any(axis=1)
        return (cells[0] * _ROW + cells[1] + keys).reshape(heights.shape), heights

    def by_place(self, values: Floats, rows: Ints, together: int) -> Ints:
        """An order of the rows in which each run of `together` is compact: strip by strip, and along each."""
        north, east = values[rows, self.columns[:, None]]
        strip = math.isqrt(together * len(north)) + 1
        return np.asarray(np.lexsort((east, north.argsort(kind="stable").argsort() // strip)))

    @staticmethod
    def depth_of(keys: Floats) -> Ints:
        return np.rint(keys / _ROW**2).astype(np.intp)


class Surface(Block, frozen=True):
    grids: Grids
    slopes: list[Curve]  # of one term each
    keys: Floats  # each term's node
    scaled_by: Ints  # the slope that multiplies each term; -1 for none

    @property
    def size(self) -> int:
        return len(self.keys)

    @cached_property
    def _lookup(self) -> tuple[Floats, Ints, Reader]:
        """The nodes in order, the term (or -1) for each node and slope, and a reader of the slopes."""
        nodes, place = np.unique(np.append(self.keys, np.inf), return_inverse=True)
        terms = np.full((len(nodes), len(self.slopes) + 1), -1)
        terms[place[:-1], self.scaled_by] = np.arange(self.size)
        level = Curve(int(self.grids.columns[0]), np.arange(2.0), np.ones((2, 1)))
        return nodes, terms, tabulate([*self.slopes, level])

    def _around(self, inputs: Inputs) -> tuple[Ints, Floats, Floats]:
        """For each row, its nodes and their heights (n, 4 · depths), and its slopes (n, ·)."""
        nodes, _, read = self._lookup
        keys, heights = self.grids.tents(inputs)
        places = nodes.searchsorted(keys)
        heights *= nodes.take(places) == keys
        return places.T, heights.T, read(inputs.values.T).T

    def expand(self, inputs: Inputs) -> csr_array:
        from scipy.sparse import csr_array

        places, heights, slopes = self._around(inputs)
        rows, corners = heights.nonzero()
        terms = self._lookup[1][places[rows, corners]]
        tents, scales = (terms >= 0).nonzero()
        values = heights[rows, corners][tents] * slopes[rows[tents], scales]
        starts = rows[tents].searchsorted(np.arange(len(slopes) + 1))
        return csr_array((values, terms[tents, scales], starts), (len(slopes), self.size))

    def predictor(self, weights: Floats) -> Predictor:
        table = np.append(weights, 0.0)[self._lookup[1]]

        def predict(inputs: Inputs) -> Floats:
            places, heights, slopes = self._around(inputs)
            sums: Floats = heights[:, None] @ table.take(places, axis=0) @ slopes[:, :, None]
            return sums.ravel()

        return predict

    def owners(self) -> list[tuple[int, ...]]:
        place = tuple(self.grids.columns.tolist())
        owners = [*((*place, slope.column) for slope in self.slopes), place]
        return [owners[slope] for slope in self.scaled_by.tolist()]
