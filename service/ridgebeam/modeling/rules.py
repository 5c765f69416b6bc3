"""The two ways from inputs to a prediction: weights on a feature map, or the nearest training rows."""

from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.neighbours import nearest, running_means, running_votes
from ridgebeam.features.block import Inputs, Predictor, dense
from ridgebeam.features.kinds import AnyBlock
from ridgebeam.features.map import FeatureMap

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Linear(msgspec.Struct, frozen=True, tag=True, dict=True):
    blocks: list[AnyBlock]
    intercept: float
    weights: Floats
    means: Floats  # of the terms in training: contributions are measured from there

    @classmethod
    def of(cls, features: FeatureMap, intercept: float, weights: Floats, means: Floats) -> Linear:
        return cls(features.with_shares(means).blocks, float(intercept), weights.copy(), means.copy())

    @cached_property
    def features(self) -> FeatureMap:
        return FeatureMap(self.blocks)

    @cached_property
    def predict(self) -> Predictor:
        return self.features.predictor(self.intercept, self.weights)

    @property
    def baseline(self) -> float:
        return float(self.intercept + self.means @ self.weights)

    def contributions(self, inputs: Inputs) -> Floats:
        """Each column's part (n, columns) of the prediction's distance from the baseline."""
        rows, columns = inputs.values.shape
        parts, shares = np.zeros((rows, columns)), self._shares
        used = slice(shares[0].shape[1] if shares else 0)
        for block, span, share in zip(self.features.blocks, self.features.spans, shares, strict=True):
            parts[:, used] -= self.means[span] @ share
            for chunk in self.features.chunks(rows):
                parts[chunk, used] += dense(block.expand(inputs.take(chunk)) @ share)
        return parts

    @cached_property
    def _shares(self) -> list[csr_array]:
        """For each block, its weights split over their columns: (terms, columns)."""
        from scipy.sparse import csr_array

        owners = self.features.owners()
        sizes = np.array([len(own) for own in owners], np.intp)
        columns = np.array([column for own in owners for column in own], np.intp)
        entries = (self.weights / sizes).repeat(sizes), columns, np.append(0, sizes.cumsum())
        shares = csr_array(entries, (len(owners), columns.max(initial=0) + 1))
        return [shares[span] for span in self.features.spans]


class Neighbours(msgspec.Struct, frozen=True, tag=True, dict=True):
    """The mean target of the k nearest training rows, or their majority label."""

    blocks: list[AnyBlock]
    means: Floats
    gains: Floats  # a point is (φ − means) · gains
    points: Floats
    targets: Floats
    weights: Floats | None
    k: int
    votes: bool

    def place(self, inputs: Inputs) -> Floats:
        return np.asarray((dense(FeatureMap(self.blocks).expand(inputs)) - self.means) * self.gains)

    def predict(self, inputs: Inputs) -> Floats:
        return self.predict_each_k(nearest(self.points, self.place(inputs), self.k)[0])[:, -1]

    def predict_each_k(self, found: np.ndarray) -> Floats:
        weights = None if self.weights is None else self.weights[found]
        return (running_votes if self.votes else running_means)(self.targets[found], weights)


Rule = Linear | Neighbours
