"""The feature map, in two stages: an additive pilot shows what matters, and terms are then spent there."""

import operator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.core.threads import across_cores
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.axes import learn_axes
from ridgebeam.modeling.auto.evidence import ridge, tune
from ridgebeam.modeling.auto.interactions import choose_products, column_factors
from ridgebeam.modeling.auto.parts import MOST_LEVELS, additive_parts, assemble, number_columns
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.auto.place import Nodes
from ridgebeam.modeling.rows.splitting import FOLDS
from ridgebeam.modeling.rows.treatment import Trust
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample

_FULL_WEIGHT = 0.95  # the share of rows that Huber's weights leave alone


class Design(NamedTuple):
    features: FeatureMap
    trust: Trust
    moments: Moments  # of the rows learned so far, as weighed by `trust`
    penalty: Penalty
    parts: list[Moments]  # those of `moments`: of each fold if that was asked for, then of rows added

    def solve(self, multiplier: float) -> Linear:
        return ridge(self.features, self.moments, multiplier * self.penalty.lambdas())

    def with_rows(self, sample: Sample) -> "Design":
        if not len(sample.target):
            return self
        more = gather(self.features, self.trust(sample))
        return self._replace(moments=self.moments + more, parts=[*self.parts, more])


def gather(features: FeatureMap, sample: Sample) -> Moments:
    return features.gather(sample.inputs, sample.target, sample.weights, np.zeros_like(sample.folds), 1)[0]


def design(sample: Sample, coordinates: tuple[int, int] | None, by_fold: bool = False) -> Design:
    """`sample.target` is on the scale to be fitted. A block's terms grow with the rows, up to a cap."""
    levels = MOST_LEVELS // 2 if coordinates else MOST_LEVELS
    rows, axes = len(sample.target), learn_axes(sample.inputs, number_columns(sample))
    nodes = Nodes.around(sample, coordinates) if coordinates else None
    parts = additive_parts(sample, axes, min(8 * len(axes), rows // 4, 200), levels)
    features, penalty = assemble([*parts, nodes.coarse_surface()] if nodes else parts)
    moments = gather(features, sample)
    penalty = tune(moments, penalty, _rounds(features))
    pilot = ridge(features, moments, penalty.lambdas())

    residuals = sample.target - pilot.predict(sample.inputs)
    trust = _learn_trust(pilot, penalty, sample, residuals)
    weighed = trust(sample)
    pulls = residuals * np.asarray(weighed.weights) / trust.bend
    sizes = pilot.contributions(sample.thinned(2000).inputs).std(axis=0)
    strengths = sizes / (sizes.max() or 1)

    waves, products = (250, 400) if nodes else (400, 700)
    parts = additive_parts(sample, axes, min(rows // 2, waves), levels, strengths)
    if factors := column_factors(pilot, axes, strengths):
        amounts = {axis.column for axis in axes if axis.most_waves > 10} - set(coordinates or ())
        count = min(rows * 4 // 5, products)
        parts.append(choose_products(sample, factors, amounts, strengths, pulls, count))
    if nodes:
        parts.append(nodes.fine_surface(pulls, factors, strengths))
    features, penalty = assemble(parts, penalty)
    folds = sample.folds % FOLDS * by_fold
    rows_of_each = [weighed.where(folds == fold) for fold in np.unique(folds)]
    each = across_cores(partial(gather, features), rows_of_each, rows * features.size)
    moments = reduce(operator.add, each)
    return Design(features, trust, moments, tune(moments, penalty, _rounds(features)), each)


def _rounds(features: FeatureMap) -> int:
    """A round costs the cube of the terms, and a large map has the rows to need few."""
    return 3 if features.size < 1100 else 2 if features.size < 1700 else 1


def _learn_trust(pilot: Linear, penalty: Penalty, sample: Sample, residuals: Floats) -> Trust:
    """The pilot's terms, under a heavy penalty, predict the size of its own residuals."""
    sizes = np.abs(residuals) + 1e-12 * sample.target.std() + 1e-300
    capped = np.minimum(sizes, np.quantile(sizes, 0.99))
    moments = gather(
        pilot.features, sample._replace(target=capped / np.average(capped, weights=sample.weights))
    )
    trust = Trust(pilot, ridge(pilot.features, moments, 10 * penalty.untuned().lambdas()), 1.0, 0.0)
    trust = replace(trust, bend=float(np.quantile(sizes / trust.noise(sample.inputs), _FULL_WEIGHT)))
    before, after = (np.average(residuals, weights=own.weights) for own in (sample, trust(sample)))
    return replace(trust, shift=float(before - after))
