"""A term for each level of each category. A level that training never saw counts as the average one."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Ints
from ridgebeam.features.block import MISSING, Block, Inputs, Predictor
from ridgebeam.tables.column import Column

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NO_TERM, _AVERAGE = -1, -2


class Levels(Block, frozen=True):
    """Levels are pairs (column, code), as rows of an array (·, 2)."""

    terms: Ints
    references: Ints  # levels seen in training that have no term of their own
    shares: Floats  # each term's share of the training rows

    @property
    def size(self) -> int:
        return len(self.terms)

    @cached_property
    def _lookup(self) -> tuple[Ints, Floats, Ints, Ints]:
        """The columns, each one's first unknown code, the slot of its code 0, and the terms by slot."""
        known = np.concatenate([self.terms, self.references])
        columns, place = np.unique(known[:, 0], return_inverse=True)
        beyond = np.zeros(len(columns), np.intp)
        np.maximum.at(beyond, place, known[:, 1] + 1)
        widths = beyond + 1 - int(MISSING)
        zeros = np.cumsum(widths) - beyond - 1
        slots = np.full(widths.sum(), _AVERAGE)
        references = np.full(len(self.references), _NO_TERM)
        slots[zeros[place] + known[:, 1]] = np.append(np.arange(self.size), references)
        return columns, beyond.astype(float), zeros, slots

    def expand(self, inputs: Inputs) -> csr_array:
        from scipy.sparse import csr_array

        columns, beyond, zeros, slots = self._lookup
        terms = slots[np.minimum(inputs.values[:, columns], beyond).astype(np.intp) + zeros]
        own = terms >= 0
        starts = np.append(0, own.sum(axis=1).cumsum())
        matrix = csr_array((np.ones(starts[-1]), terms[own], starts), (len(terms), self.size))
        if (unknown := terms == _AVERAGE).any():
            places = np.searchsorted(columns, self.terms[:, 0]), np.arange(self.size)
            averages = csr_array((self.shares, places), (len(columns), self.size))
            matrix = matrix + csr_array(unknown.astype(float)) @ averages
        return matrix

    def predictor(self, weights: Floats) -> Predictor:
        columns, beyond, zeros, slots = self._lookup
        owners = np.searchsorted(columns, self.terms[:, 0])
        averages = np.bincount(owners, self.shares * weights, len(columns))
        slot_columns = np.searchsorted(zeros + beyond, np.arange(len(slots)))
        table = np.where(slots == _AVERAGE, averages[slot_columns], np.append(weights, [0.0, 0.0])[slots])
        ones = np.ones(len(columns))
        beyond, zeros = beyond[None], zeros[None]  # so that NumPy has nothing to broadcast for a lone row

        def predict(inputs: Inputs) -> Floats:
            codes = np.minimum(inputs.values.take(columns, axis=1), beyond)
            return table[codes.astype(np.intp) + zeros].dot(ones)  # type: ignore[no-any-return]

        return predict

    def extended(self, columns: Sequence[Column], gaps: Flags, most: int | None) -> Levels:
        """With a term for each level that its columns have gained, or for the first `most` of them."""
        known = {(at, code) for at, code in np.vstack([self.terms, self.references]).tolist()}
        new = [
            (at, code)
            for at in sorted({at for at, _ in known})
            for code in codes_of(columns[at], gaps[at])
            if (at, code) not in known
        ][:most]
        terms = np.vstack([self.terms, np.array(new, np.intp).reshape(-1, 2)])
        return Levels(terms, self.references, np.append(self.shares, np.zeros(len(new))))

    def owners(self) -> list[tuple[int, ...]]:
        return [(column,) for column in self.terms[:, 0].tolist()]

    def names(self, columns: Sequence[Column]) -> list[str]:
        return [
            f"{columns[at].name}={'(missing)' if code == MISSING else columns[at].levels[code]}"
            for at, code in self.terms.tolist()
        ]


def codes_of(category: Column, has_gaps: bool) -> list[int]:
    return [*range(len(category.levels)), *([int(MISSING)] if has_gaps else [])]


def learn_levels(values: Floats, columns: Sequence[int], most: int | None = None) -> Levels:
    """A term for each level among these rows or, past `most` in all, for the commonest ones."""
    counts = [np.bincount((values[:, column] - MISSING).astype(np.intp)) for column in columns]
    seen = [
        (at, slot + int(MISSING))
        for at, own in zip(columns, counts, strict=True)
        for slot in own.nonzero()[0]
    ]
    levels = np.array(seen, np.intp).reshape(-1, 2)
    shares = np.concatenate([np.zeros(0), *(own[own > 0] for own in counts)]) / len(values)
    kept = np.zeros(len(levels), bool)
    kept[np.argsort(-shares, kind="stable")[:most]] = True
    return Levels(levels[kept], levels[~kept], shares[kept].astype(float))
