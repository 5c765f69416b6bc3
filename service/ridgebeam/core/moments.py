"""Counts, means and centred cross-products: all that squared loss needs to know of some rows."""

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats


class Moments(msgspec.Struct, frozen=True):
    """The moments of z = [φ(x), y]: p terms, then the target. `a + b` gives those of both sets of rows.

    A leading axis, where there is one, runs over several sets of rows, such as folds.
    """

    rows: Floats  # (...)
    weight: Floats  # (...)
    means: Floats  # (..., p + 1)
    products: Floats  # (..., p + 1, p + 1): Σ weight · (z − mean)(z − mean)ᵀ

    @classmethod
    def from_sums(cls, rows: Floats | int, sums: Floats, target_shift: float = 0.0) -> Moments:
        """From Σ weight · uuᵀ with u = [φ(x), y − target_shift, 1]. Terms far from 0 would cost digits."""
        weight, totals = sums[..., -1, -1].copy(), sums[..., -1, :-1]
        means = totals / _nonzero(weight)[..., None]
        products = totals[..., :, None] * -means[..., None, :]
        products += sums[..., :-1, :-1]
        means[..., -1] += target_shift
        return cls(np.asarray(rows, float), weight, means, products)

    @classmethod
    def of(cls, block: Floats, weights: Floats | None = None) -> Moments:
        """The moments of the rows of a block, (n, p + 1)."""
        shift = block.mean(axis=0)
        rows = np.column_stack([block - shift, np.ones(len(block))])
        if weights is not None:
            rows *= np.sqrt(weights)[:, None]
        moments = cls.from_sums(len(block), rows.T @ rows)
        return msgspec.structs.replace(moments, means=moments.means + shift)

    def __add__(self, other: Moments) -> Moments:
        weight = np.asarray(self.weight + other.weight)
        share = (other.weight / _nonzero(weight))[..., None]
        step = other.means - self.means
        products = step[..., :, None] * (step * share * np.asarray(self.weight)[..., None])[..., None, :]
        products += self.products
        products += other.products
        return Moments(np.asarray(self.rows + other.rows), weight, self.means + step * share, products)

    def __getitem__(self, sets: int | slice | list[int]) -> Moments:
        return Moments(self.rows[sets, ...], self.weight[sets, ...], self.means[sets], self.products[sets])

    def pool(self, members: Floats) -> Moments:
        """Merge the S sets in R ways at once. `members` (R, S) is 1 where a set takes part."""
        weights = members * self.weight
        weight = weights.sum(axis=1)
        means = (weights / _nonzero(weight)[:, None]) @ self.means
        steps = self.means - means[:, None]
        products = (steps * weights[..., None]).mT @ steps
        products += (members @ self.products.reshape(len(self.weight), -1)).reshape(products.shape)
        return Moments(members @ self.rows, weight, means, products)

    def merged(self) -> Moments:
        """All the sets as one, with no leading axis."""
        return self.pool(np.ones((1, len(self.rows))))[0]

    def leading(self, terms: int) -> Moments:
        """The moments of the first terms alone, and the target."""
        if terms + 1 == self.means.shape[-1]:
            return self
        kept = np.append(np.arange(terms), -1)
        return Moments(self.rows, self.weight, self.means[..., kept], self.products[..., kept[:, None], kept])

    def with_zero_terms(self, place: int, count: int) -> Moments:
        """With `count` more terms before the one at `place`, which are 0 in every row."""
        if not count:
            return self
        places = [place] * count
        products = np.insert(np.insert(self.products, places, 0, -1), places, 0, -2)
        return Moments(self.rows, self.weight, np.insert(self.means, places, 0, -1), products)

    def with_mean_weight_one(self) -> Moments:
        factor = self.rows.sum() / self.weight.sum()
        if factor == 1:
            return self
        return Moments(self.rows, self.weight * factor, self.means, self.products * factor)

    def mean_squared_errors(self, intercepts: Floats, weights: Floats) -> Floats:
        """Of L models on each set of rows: intercepts (..., L) and weights (..., p, L) give (..., L)."""
        products = self.products
        spread = ((products[..., :-1, :-1] @ weights - 2 * products[..., :-1, -1:]) * weights).sum(axis=-2)
        spread += products[..., -1, -1:]
        bias = (self.means[..., None, :-1] @ weights)[..., 0, :] + intercepts - self.means[..., -1:]
        errors: Floats = np.maximum(spread, 0) / self.weight[..., None] + bias * bias
        return errors


def _nonzero(weight: Floats) -> Floats:
    return np.asarray(weight + (weight == 0))
