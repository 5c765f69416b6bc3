"""Labelled rows in memory."""

from typing import NamedTuple

from ridgebeam.core.arrays import Floats, Ints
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

    def take(self, rows: Ints) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        inputs = self.inputs.take(rows)
        return Sample(self.columns, inputs, self.target[rows], weights, self.folds[rows], self.places[rows])
