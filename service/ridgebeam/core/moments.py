"""Counts, means and centred cross-products: all that squared loss needs to know of some rows."""

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats


class Moments(msgspec.Struct, frozen=True):
    """The moments of [φ(x), y]: p terms, then the target. `a + b` gives those of both sets of rows."""

    rows: int
    weight: float
    means: Floats  # (p + 1,)
    products: Floats  # (p + 1, p + 1): Σ weight · (z − mean)(z − mean)ᵀ

    @classmethod
    def empty(cls, terms: int) -> "Moments":
        return cls(0, 0.0, np.zeros(terms + 1), np.zeros((terms + 1, terms + 1)))

    @classmethod
    def of(cls, block: Floats, weights: Floats | None = None) -> "Moments":
        """The moments of a block (n, p + 1), which is overwritten."""
        total = float(len(block) if weights is None else weights.sum())
        if total == 0:
            return cls.empty(block.shape[1] - 1)
        means = (np.ones(len(block)) if weights is None else weights) @ block / total
        block -= means
        if weights is not None:
            block *= np.sqrt(weights)[:, None]
        return cls(len(block), total, means, block.T @ block)

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        total = self.weight + other.weight
        step = other.means - self.means
        products = np.outer(step, step * (self.weight * other.weight / total))
        products += self.products
        products += other.products
        return Moments(self.rows + other.rows, total, self.means + step * (other.weight / total), products)
