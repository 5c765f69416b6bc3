"""The feature map, in two stages: an additive pilot shows what matters, and the full map spends terms there."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.features.block import MISSING
from ridgebeam.features.curves import Curve
from ridgebeam.features.levels import Levels
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto import interactions
from ridgebeam.modeling.auto.axes import Axis
from ridgebeam.modeling.auto.evidence import ridge, tune
from ridgebeam.modeling.auto.parts import MOST_LEVELS, additive_parts, assemble, learn_axes
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.auto.place import Nodes
from ridgebeam.modeling.rows.treatment import Trust
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample

PW, W, WN, P, PN, M0, M, MN, V, IT0, IT, HET, HQ, SL, MULT, SPL = (
    8,
    400,
    0.5,
    700,
    0.8,
    300,
    1500,
    0.4,
    400,
    3,
    3,
    0.5,
    0.95,
    6,
    1.0,
    5,
)


class Design(NamedTuple):
    features: FeatureMap
    trust: Trust
    moments: Moments  # of the rows learned so far, as weighed by `trust`
    penalty: Penalty

    def solve(self, multiplier: float) -> Linear:
        return ridge(self.features, self.moments, multiplier * self.penalty.lambdas())

    def with_rows(self, sample: Sample) -> "Design":
        if not len(sample.target):
            return self
        return self._replace(moments=self.moments + gather(self.features, self.trust(sample)))

    def retuned(self, rounds: int = 1) -> "Design":
        return self._replace(penalty=tune(self.moments, self.penalty, rounds))


def gather(features: FeatureMap, sample: Sample) -> Moments:
    return features.gather(sample.inputs, sample.target, sample.weights, np.zeros_like(sample.folds), 1)[0]


def design(sample: Sample, coordinates: tuple[int, int] | None) -> Design:
    """`sample.target` is on the scale to be fitted."""
    rows, axes = len(sample.target), learn_axes(sample)
    nodes = Nodes.around(sample, coordinates) if coordinates else None
    broad = min(M0, rows // 4)
    parts = additive_parts(sample, axes, min(PW * len(axes), rows // 4, 200), MOST_LEVELS)
    features, penalty = assemble([*parts, *([nodes.coarse_surface(broad)] if nodes else [])])
    moments = gather(features, sample)
    penalty = tune(moments, penalty, IT0)
    pilot = ridge(features, moments, penalty.lambdas())
    residuals = sample.target - pilot.predict(sample.inputs)
    trust = _learn_trust(pilot, penalty, sample, residuals)
    weighed = trust(sample)
    pulls = residuals * weighed.weights

    sizes = pilot.contributions(sample.inputs.take(slice(None, None, rows // 2000 + 1))).std(axis=0)
    strengths = sizes / (sizes.max() or 1)
    factors = sorted(_factors(pilot, axes), key=lambda curve: -strengths[curve.column].round(6))
    parts = additive_parts(sample, axes, min(int(WN * rows), W), MOST_LEVELS, strengths)
    if factors:
        numbers = {axis.column for axis in axes if axis.most_waves > 10} - set(coordinates or ())
        parts.append(
            interactions.choose_products(
                sample.inputs.values, factors, numbers, strengths, pulls, min(int(PN * rows), P)
            )
        )
    if nodes:
        slopes = [
            Curve(own.column, own.knots, own.shapes[:, :1])
            for own in factors
            if own.column not in nodes.grids.columns
        ][:SL]
        claims = strengths[[slope.column for slope in slopes]]
        parts.append(
            nodes.fine_surface(broad, min(M, int(MN * rows)), pulls, slopes, claims, min(V, rows // 8))
        )
    features, penalty = assemble(parts, penalty)
    return Design(features, trust, gather(features, weighed), penalty).retuned(IT)


def _learn_trust(pilot: Linear, penalty: Penalty, sample: Sample, residuals: Floats) -> Trust:
    """The pilot's terms, under a heavy penalty, predict the size of its own residuals."""
    sizes = np.minimum(np.abs(residuals), np.quantile(np.abs(residuals), 0.99)) + 1e-300
    moments = gather(
        pilot.features, sample._replace(target=sizes / np.average(sizes, weights=sample.weights))
    )
    trust = Trust(pilot, ridge(pilot.features, moments, SPL * penalty.untuned().lambdas()), 1.0, 0.0)
    bend = float(np.quantile(np.abs(residuals) / trust.noise(sample.inputs), HQ)) + 1e-300
    trust = msgspec.structs.replace(trust, bend=bend)
    shift = np.average(residuals, weights=sample.weights) - np.average(
        residuals, weights=trust(sample).weights
    )
    return msgspec.structs.replace(trust, shift=float(shift))


def _factors(pilot: Linear, axes: Sequence[Axis]) -> list[Curve]:
    """What each column brings to a product: a number its slowest shapes, a category its levels' effects."""
    factors = [axis.factors(interactions.FACTORS) for axis in axes]
    levels = pilot.blocks[0]
    if isinstance(levels, Levels):
        for column in np.unique(levels.terms[:, 0]).tolist():
            own = np.flatnonzero(levels.terms[:, 0] == column)
            codes, shares = levels.terms[own, 1], levels.shares[own]
            effects = pilot.weights[own] - shares @ pilot.weights[own]
            if len(own) > 1 and (size := np.sqrt(shares @ effects**2)):
                knots = np.arange(MISSING, codes.max() + 2)
                shape = np.zeros((len(knots), 1))
                shape[codes - int(MISSING), 0] = np.clip(effects / size, -3, 3)
                factors.append(Curve(column, knots, shape))
    return factors
