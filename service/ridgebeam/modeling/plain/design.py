"""One training set's rows, as the penalty sees them."""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.gram import Matrix
from ridgebeam.features.block import dense
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.plain.view import Placement, View
from ridgebeam.schemas.options import FitOptions


class Design(NamedTuple):
    """ψ = terms · gain + shift, kept in pieces so that it stays as sparse as φ is."""

    view: View
    terms: Matrix  # turn @ φ, (n, p)
    shift: Floats
    variances: Floats  # of the terms
    target: Floats  # less the view's level
    weights: Floats

    @classmethod
    def of(
        cls, features: FeatureMap, terms: Matrix, target: Floats, weights: Floats, options: FitOptions
    ) -> Design:
        shares = weights / weights.sum()
        means, sizes = centres, squares = shares @ terms, shares @ (terms * terms)
        placement = Placement.of(features, means[None], options)
        if placement.turns:
            terms = terms @ placement.turns[0].T
            centres, squares = shares @ terms, shares @ (terms * terms)
        variances = np.maximum(squares - centres * centres, 0)
        view = placement.view(features, variances[None], sizes[None], np.array([shares @ target]), options)
        shift = (0 if view.offset is None else view.offset[0]) - centres * view.gain[0]
        return cls(view, terms, shift, variances, target - view.level[0], weights)

    def squares(self) -> Floats:
        """Σ weight · ψ² for each term."""
        offset = 0 if self.view.offset is None else self.view.offset[0]
        total = self.weights.sum()
        squares: Floats = total * (self.variances * self.view.gain[0] ** 2 + offset**2)
        return np.append(squares, total) if self.view.constant else squares

    def uncentred(self) -> Matrix:
        return self.terms * self.view.gain[0]

    def dense(self) -> Floats:
        seen = dense(self.terms) * self.view.gain[0]
        seen += self.shift
        return np.column_stack([seen, np.ones(len(seen))]) if self.view.constant else seen

    def rooted(self) -> tuple[Floats, Floats]:
        """ψ and the target, times the roots of the row weights: least squares on these is weighted."""
        roots = np.sqrt(self.weights)
        return self.dense() * roots[:, None], self.target * roots

    def gram_times(self, seen: Floats) -> Floats:
        """ψᵀ @ diag(weights) @ ψ @ seen, for (q, k)."""
        own = seen[: len(self.shift)]
        outputs = self.terms @ (own * self.view.gain[0, :, None]) + self.shift @ own
        if self.view.constant:
            outputs += seen[-1]
        return self.transposed_times(self.weights[:, None] * outputs)

    def transposed_times(self, rows: Floats) -> Floats:
        """ψᵀ @ rows, for (n, k)."""
        totals = rows.sum(axis=0)
        product: Floats = (self.terms.T @ rows) * self.view.gain[0, :, None] + np.outer(self.shift, totals)
        return np.vstack([product, totals]) if self.view.constant else product
