"""Labelled rows in memory."""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Ints
from ridgebeam.features.block import Inputs
from ridgebeam.tables.column import Column


class Sample(NamedTuple):
    columns: tuple[Column, ...]
    inputs: Inputs
    target: Floats
    weights: Floats | None
    folds: Ints  # each row's part of the split; under `time`, parts are in time order
    places: Ints  # each row's number in the user's table

    def total(self, values: Floats) -> float:
        return float(values.sum() if self.weights is None else self.weights @ values)

    def take(self, rows: Ints) -> Sample:
        weights = None if self.weights is None else self.weights[rows]
        inputs = self.inputs.take(rows)
        return Sample(self.columns, inputs, self.target[rows], weights, self.folds[rows], self.places[rows])

    def where(self, chosen: Flags) -> Sample:
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def thinned(self, most: int) -> Sample:
        """At most so many rows, always the same ones. A stride would alias with a table that cycles."""
        rows = len(self.target)
        return self if rows <= most else self.take(np.sort(np.random.default_rng(0).permutation(rows)[:most]))
