"""Every product of the number columns up to a total degree, lowest degree first.

Columns are centred and scaled before they are multiplied, which keeps the terms far from collinear.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.block import Block, Inputs, Predictor
from ridgebeam.tables.column import Column

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def count_terms(columns: int, degree: int) -> int:
    return math.comb(columns + degree, degree) - 1


def scales_for(low: Floats, high: Floats) -> Floats:
    """Powers of two near half of each range: dividing by them loses nothing."""
    return np.ldexp(1.0, np.frexp(high / 2 - low / 2)[1])


class Polynomial(Block, frozen=True):
    columns: Ints
    centres: Floats
    scales: Floats
    degree: int

    @property
    def size(self) -> int:
        return count_terms(len(self.centres), self.degree)

    @cached_property
    def factors(self) -> list[tuple[int, ...]]:
        """The variables that each term multiplies: (0, 0, 1) is x₀²x₁."""
        variables, degrees = range(len(self.centres)), range(1, self.degree + 1)
        return [term for size in degrees for term in itertools.combinations_with_replacement(variables, size)]

    @cached_property
    def _steps(self) -> list[tuple[slice, Ints, Ints]]:
        """For each degree past 1: its terms, and the lower term and the variable that make each one."""
        place = {term: at for at, term in enumerate(self.factors)} if self.degree > 1 else {}
        ends = [count_terms(len(self.centres), degree) for degree in range(1, self.degree + 1)]
        spans = [slice(start, end) for start, end in itertools.pairwise(ends)]
        pairs = [np.array([(place[term[:-1]], term[-1]) for term in self.factors[span]]) for span in spans]
        return [(span, own[:, 0], own[:, 1]) for span, own in zip(spans, pairs, strict=True)]

    def variables(self, inputs: Inputs) -> Floats:
        values = inputs.values
        return values if values.shape[1] == len(self.columns) else values.take(self.columns, axis=1)

    def powers(self, variables: Floats) -> Floats:
        if self.degree == 1:
            return variables
        terms = np.empty((self.size, len(variables)))
        terms[: variables.shape[1]] = variables.T
        for span, lower, variable in self._steps:
            np.multiply(terms.take(lower, axis=0), terms.take(variable, axis=0), out=terms[span])
        return terms.T

    def expand(self, inputs: Inputs) -> Floats:
        scaled = self.variables(inputs) - self.centres
        scaled *= 1 / self.scales
        return self.powers(scaled)

    def predictor(self, weights: Floats) -> Predictor:
        if self.degree > 1:
            return self._nested_predictor(weights)
        slopes, centres = weights / self.scales, self.centres
        if (np.abs(centres) > 1e3 * self.scales).any():  # folding such an offset in would cost digits
            return lambda inputs: (self.variables(inputs) - centres).dot(slopes)
        offset = np.array(centres.dot(slopes))  # NumPy subtracts an array sooner than a scalar
        return lambda inputs: self.variables(inputs).dot(slopes) - offset

    def _nested_predictor(self, weights: Floats) -> Predictor:
        """The top degree has most of the terms, and one matrix product sums them without building them."""
        below, (span, lower, variable) = replace(self, degree=self.degree - 1), self._steps[-1]
        table = np.zeros((below.size, len(self.centres) + 1))
        table[lower, variable], table[:, -1] = weights[span], weights[: span.start]

        def predict(inputs: Inputs) -> Floats:
            terms = below.expand(inputs)
            sums = terms @ table
            return np.vecdot(sums[:, :-1], terms[:, : len(self.centres)]) + sums[:, -1]  # type: ignore[no-any-return]

        return predict

    def moved(self, step: Floats) -> csr_array:
        """The matrix (size, size) with powers(z + step) = matrix @ powers(z) + powers(step)."""
        from scipy.sparse import csr_array

        terms, kept, dropped, ways = self._binomials
        entries = ways * np.append(self.powers(step[None])[0], 1)[dropped]
        return csr_array((entries, (terms, kept)), (self.size, self.size))

    @cached_property
    def _binomials(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Every way to split a term into a part that is kept and a part that is dropped (−1 for nothing)."""
        place = {(): -1} | {term: at for at, term in enumerate(self.factors)}
        splits: list[tuple[int, int, int]] = []
        counts: list[float] = []
        for at, term in enumerate(self.factors):
            ways: list[tuple[tuple[int, ...], tuple[int, ...], int]] = [((), (), 1)]
            for variable, power in Counter(term).items():
                ways = [
                    (
                        kept + (variable,) * own,
                        dropped + (variable,) * (power - own),
                        count * math.comb(power, own),
                    )
                    for kept, dropped, count in ways
                    for own in range(power + 1)
                ]
            splits += [(at, place[kept], place[dropped]) for kept, dropped, _ in ways[1:]]
            counts += [float(count) for *_, count in ways[1:]]
        terms, kept_parts, dropped_parts = np.array(splits).T
        return terms, kept_parts, dropped_parts, np.array(counts)

    def owners(self) -> list[tuple[int, ...]]:
        columns = self.columns.tolist()
        return [tuple(columns[variable] for variable in dict.fromkeys(term)) for term in self.factors]

    def names(self, columns: Sequence[Column]) -> list[str]:
        names = [columns[column].name for column in self.columns.tolist()]
        if self.degree == 1:
            return names
        return [
            "*".join(names[at] + (f"^{power}" if power > 1 else "") for at, power in Counter(term).items())
            for term in self.factors
        ]
