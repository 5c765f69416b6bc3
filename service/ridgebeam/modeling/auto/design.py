"""The feature map, in two stages: an additive pilot shows what matters, and terms are then spent there."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.moments import Moments
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.axes import learn_axes
from ridgebeam.modeling.auto.evidence import ridge, tune
from ridgebeam.modeling.auto.interactions import choose_products, column_factors
from ridgebeam.modeling.auto.parts import MOST_LEVELS, additive_parts, assemble, number_columns
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.auto.place import Nodes
from ridgebeam.modeling.rows.treatment import Trust
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample

DESIGN_ROWS = 40_000  # a map is laid out on no more than these; other rows only add their moments
_SPREAD_ROWS = 5000
_FULL_WEIGHT = 0.95  # the share of rows that Huber's weights leave alone


class Design(NamedTuple):
    features: FeatureMap
    trust: Trust
    penalty: Penalty
    moments: Moments  # as weighed by `trust`
    learned: Ints  # the places of the rows in `moments`

    def gather(self, sample: Sample) -> Moments:
        return _gather(self.features, self.trust(sample))

    def covering(self, sample: Sample) -> Design:
        """With the moments of those rows that it has not yet learned."""
        new = sample.where(~np.isin(sample.places, self.learned))
        if not len(new.target):
            return self
        return self._replace(moments=self.moments + self.gather(new), learned=sample.places)


def _gather(features: FeatureMap, sample: Sample) -> Moments:
    return features.gather(sample.inputs, sample.target, sample.weights, np.zeros_like(sample.folds), 1)[0]


def design(sample: Sample, coordinates: tuple[int, int] | None, earlier: Penalty | None = None) -> Design:
    """`sample.target` is on the scale to be fitted. A block's terms grow with the rows, up to a cap."""
    levels = MOST_LEVELS // 2 if coordinates else MOST_LEVELS
    rows, axes = len(sample.target), learn_axes(sample.inputs, number_columns(sample))
    nodes = Nodes.around(sample, coordinates) if coordinates else None
    parts = additive_parts(sample, axes, min(8 * len(axes), rows // 4, 200), levels)
    features, penalty = assemble([*parts, nodes.coarse_surface()] if nodes else parts, earlier)
    moments = _gather(features, sample)
    penalty = tune(moments, penalty, 1 if earlier else _rounds(features))
    pilot = ridge(features, moments, penalty.lambdas())

    residuals = sample.target - pilot.predict(sample.inputs)
    trust, weighed = _learn_trust(pilot, penalty, sample, residuals)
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
    features, penalty = assemble(parts, earlier or penalty)
    moments = _gather(features, weighed)
    penalty = tune(moments, penalty, 1 if earlier else _rounds(features))
    return Design(features, trust, penalty, moments, sample.places)


def _rounds(features: FeatureMap) -> int:
    """A round costs the cube of the terms, and a large map has the rows to need few."""
    return 3 if features.size < 1100 else 2 if features.size < 1700 else 1


def _learn_trust(pilot: Linear, penalty: Penalty, sample: Sample, residuals: Floats) -> tuple[Trust, Sample]:
    """The pilot's terms, under a heavy penalty, predict the size of its own residuals."""
    sizes = np.abs(residuals) + 1e-12 * sample.target.std() + 1e-300
    capped = np.minimum(sizes, np.quantile(sizes, 0.99))
    some = sample._replace(target=capped / np.average(capped, weights=sample.weights)).thinned(_SPREAD_ROWS)
    spread = ridge(pilot.features, _gather(pilot.features, some), 10 * penalty.untuned().lambdas())
    trust = Trust(pilot, spread, 1.0, 0.0)
    trust = replace(trust, bend=float(np.quantile(sizes / trust.noise(sample.inputs), _FULL_WEIGHT)))
    weighed = trust(sample)
    shift = np.average(residuals, weights=sample.weights) - np.average(residuals, weights=weighed.weights)
    return replace(trust, shift=float(shift)), weighed._replace(target=sample.target + shift)
