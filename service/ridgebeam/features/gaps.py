"""A flag for each number that training sometimes lacked."""

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.block import Block, Inputs


class Gaps(Block, frozen=True):
    columns: Ints

    @property
    def size(self) -> int:
        return len(self.columns)

    def expand(self, inputs: Inputs) -> Floats:
        if inputs.missing is None:
            return np.zeros((len(inputs.values), self.size))
        return inputs.missing.take(self.columns, axis=1).astype(float)

    def owners(self) -> list[tuple[int, ...]]:
        return [(column,) for column in self.columns.tolist()]
