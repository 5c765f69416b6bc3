"""Numbers and dates can each be written in two conventions, so a column is first read in both."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Ints


class Readings(NamedTuple):
    """A cell is NaN in a convention that cannot read it, and in both if it is `blank`."""

    first: Floats  # with a decimal point, or the day first
    second: Floats  # with a decimal comma, or the month first
    blank: Flags
    units: Mapping[str, Ints] = {}  # the rows that have each currency, measure or percent sign

    @classmethod
    def certain(cls, values: Floats) -> Readings:
        return cls(values, values, np.isnan(values))

    def proofs(self) -> tuple[int, int]:
        """How many cells can be read in the first convention alone, and in the second alone."""
        if self.first is self.second:
            return 0, 0
        if not self.second.strides[0]:  # one NaN stands for them all
            return len(self.blank) - int(np.count_nonzero(self.blank)), 0
        not_first, not_second = np.isnan(self.first), np.isnan(self.second)
        return int(np.count_nonzero(not_second > not_first)), int(np.count_nonzero(not_first > not_second))

    def ambiguous(self) -> Flags:
        return (self.first < self.second) | (self.first > self.second)

    def either(self) -> Floats:
        """Each cell in a convention that can read it, the first if both can."""
        if self.first is self.second or not self.second.strides[0]:
            return self.first
        return np.where(np.isnan(self.first), self.second, self.first)

    def without(self, rows: Flags) -> Readings:
        """With these rows blank too."""
        if not rows.any():
            return self
        first, second = np.where(rows, np.nan, [self.first, self.second])
        return Readings(first, second, self.blank | rows, self.units)
