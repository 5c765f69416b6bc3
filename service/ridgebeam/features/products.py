"""Interactions: products of up to three factors, each a curve of a column or of a contrast between two."""

from functools import cached_property

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.block import Block, Inputs, Predictor
from ridgebeam.features.curves import Curve, Reader, tabulate


class Products(Block, frozen=True):
    """Factors are numbered through the terms of `curves`, then those of `contrast_curves`. Factor -1 is 1."""

    curves: list[Curve]
    contrasts: Ints  # (c, 2): two factors, whose difference is a column for `contrast_curves`
    contrast_curves: list[Curve]
    terms: Ints  # (size, 3): the factors of each term

    @property
    def size(self) -> int:
        return len(self.terms)

    @cached_property
    def factors(self) -> Reader:
        """From columns (·, n) to factors (·, n)."""
        read, read_contrasts = tabulate(self.curves), tabulate(self.contrast_curves)
        first, second = self.contrasts.T.copy()

        def factors(columns: Floats) -> Floats:
            own = read(columns)
            derived = read_contrasts(own.take(first, axis=0) - own.take(second, axis=0))
            return np.concatenate([own, derived, np.ones((1, own.shape[1]))])

        return factors

    def expand(self, inputs: Inputs) -> Floats:
        factors = self.factors(inputs.values.T)
        terms: Floats = factors[self.terms[:, 0]]
        terms *= factors[self.terms[:, 1]]
        terms *= factors[self.terms[:, 2]]
        return terms.T

    def predictor(self, weights: Floats) -> Predictor:
        """Terms that share their last two factors are summed by one matrix product."""
        tails, place = np.unique(self.terms[:, 1:], axis=0, return_inverse=True)
        table = np.zeros((len(tails), len(self._factor_owners) + 1))
        np.add.at(table, (place, self.terms[:, 0]), weights)
        (second, third), ones, read = tails.T.copy(), np.ones(len(tails)), self.factors

        def predict(inputs: Inputs) -> Floats:
            factors = read(inputs.values.T)
            sums = table.dot(factors) * factors.take(second, axis=0) * factors.take(third, axis=0)
            return ones.dot(sums)  # type: ignore[no-any-return]

        return predict

    @cached_property
    def _factor_owners(self) -> list[set[int]]:
        own = [{curve.column} for curve in self.curves for _ in range(curve.size)]
        sides = [own[first] | own[second] for first, second in self.contrasts]
        return own + [sides[curve.column] for curve in self.contrast_curves for _ in range(curve.size)]

    def owners(self) -> list[tuple[int, ...]]:
        owners = [*self._factor_owners, set()]
        return [tuple(sorted(owners[a] | owners[b] | owners[c])) for a, b, c in self.terms.tolist()]
