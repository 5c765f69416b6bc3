"""What every block of φ(x) provides."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Ints
from ridgebeam.tables.column import Column

if TYPE_CHECKING:  # serving never needs SciPy, which is slow to import
    from scipy.sparse import csr_array

type Terms = Floats | csr_array
MISSING = -2.0  # the code of a category's missing cells, which are a level of their own


class Inputs(NamedTuple):
    """Rows with no gaps. A category holds its level's code, UNSEEN or MISSING."""

    values: Floats  # (n, columns)
    missing: Flags | None  # (n, columns): the cells that were filled in; None if there were none

    def take(self, rows: Ints | slice) -> Inputs:
        values = self.values
        if isinstance(rows, slice) or not values.flags.forc:
            values = values[rows]
        else:  # `take` is the faster, but first copies all of an array that is not laid out its way
            values = values.take(rows, axis=0) if values.flags.c_contiguous else values.T.take(rows, axis=1).T
        return Inputs(values, None if self.missing is None else self.missing[rows])


Predictor = Callable[[Inputs], Floats]


class Block(msgspec.Struct, frozen=True, tag=True, dict=True):
    """Terms of one kind, over all the columns that have them. Its fields are its stored form."""

    @property
    def size(self) -> int:
        raise NotImplementedError

    def expand(self, inputs: Inputs) -> Terms:
        """The terms of each row, (n, size)."""
        raise NotImplementedError

    def owners(self) -> list[tuple[int, ...]]:
        """For each term, the columns that share its contribution equally."""
        raise NotImplementedError

    def predictor(self, weights: Floats) -> Predictor:
        """`expand(inputs) @ weights`, compiled so that one row costs a handful of NumPy calls."""
        return lambda inputs: self.expand(inputs) @ weights

    def names(self, columns: Sequence[Column]) -> list[str] | None:
        """A name for each term, or None where a term's weight means nothing to a reader."""
        return None


def dense(terms: Terms) -> Floats:
    return terms if isinstance(terms, np.ndarray) else terms.toarray()
