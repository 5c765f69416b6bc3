"""The user's own expressions as terms: a polynomial of degree 1 whose variables are the expressions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import Inputs
from ridgebeam.features.expression import Expression, parse
from ridgebeam.features.polynomial import Polynomial
from ridgebeam.tables.column import Column


class Expressions(Polynomial, frozen=True):
    texts: tuple[str, ...]
    places: dict[str, int]  # the column that each name in an expression stands for

    @cached_property
    def _parsed(self) -> list[Expression]:
        return [parse(text) for text in self.texts]

    def variables(self, inputs: Inputs) -> Floats:
        terms = np.empty((len(self.texts), len(inputs.values)))
        for term, expression in zip(terms, self._parsed, strict=True):
            term[:] = expression.evaluate(lambda name: inputs.values[:, self.places[name]])
        return terms.T

    def domain_error(self, inputs: Inputs, at: int, row: int, columns: Sequence[Column]) -> InvalidInput:
        """Why the inputs' row `at`, which the user knows as `row`, has a term with no finite value."""
        term = int(np.isfinite(self.variables(inputs.take(slice(at, at + 1)))[0]).argmin())
        owners = self.owners()[term]
        cells = ", ".join(f"{columns[column].name} = {inputs.values[at, column]:g}" for column in owners)
        detail = f"Row {row}: the term {self.texts[term]!r} has no finite value at {cells}."
        return InvalidInput("outside_domain", detail, row, columns[owners[0]].name)

    def owners(self) -> list[tuple[int, ...]]:
        return [tuple(sorted({self.places[name] for name in term.names})) for term in self._parsed]

    def names(self, columns: Sequence[Column]) -> list[str]:
        return list(self.texts)
