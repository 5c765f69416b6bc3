"""The terms as the penalty sees them: ψ = gain · (turn @ (φ − means)) + offset, for each of R training sets.

Standardising uses each set's own rows: powers are taken about its own means (the turn), then centred and
divided by its own standard deviations. Raw weights are those of powers about 0, in the user's units.
"""

from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.schemas.options import FitOptions

_NOISE = 1e-12  # a variance this small beside a term's size is rounding noise


class System(NamedTuple):
    """Normal equations in ψ. A penalised intercept is a last term; a free one has been centred away."""

    gram: Floats  # (R, q, q)
    cross: Floats  # (R, q)
    squares: Floats  # (R,)


class View(NamedTuple):
    turns: list[Any] | None  # sparse (p, p); None where no power is above 1
    means: Floats  # (R, p)
    gain: Floats  # (R, p)
    offset: Floats | None  # (R, p); None where terms are centred
    level: Floats  # (R,): what is taken off the target
    constant: bool

    def restore(self, seen: Floats) -> tuple[Floats, Floats]:
        """From weights on ψ (R, q, L) to intercepts (R, L) and weights (R, p, L) on φ."""
        terms = seen[:, : self.gain.shape[1]]
        weights = terms * self.gain[..., None]
        if self.turns:
            weights = np.stack([turn.T @ own for turn, own in zip(self.turns, weights, strict=True)])
        intercepts = self.level[:, None] - (self.means[:, None] @ weights)[:, 0]
        if self.offset is not None:
            intercepts += (self.offset[:, None] @ terms)[:, 0]
        return intercepts + seen[:, -1] if self.constant else intercepts, weights


def raw_origin(features: FeatureMap) -> tuple[Floats, Floats]:
    """The step from the polynomial's centre to 0, and what turns each term about 0 into the user's units."""
    units, block = np.ones(features.size), features.polynomial
    if block is None:
        return np.zeros(0), units
    units[features.spans[-1]] = block.powers(block.scales[None])[0]
    return block.centres / block.scales, units


def check_raw_sizes(features: FeatureMap, options: FitOptions) -> None:
    if options.standardize and options.intercept != "none":
        return
    step, units = raw_origin(features)
    sizes = np.append(units, units * move(features, np.abs(step) + 1)[1])
    if not ((sizes < 1e100).all() and (units > 1e-100).all()):
        detail = "Raw powers of these columns pass 1e±100. Rescale them, or standardise and fit an intercept."
        raise InvalidInput("out_of_range", detail)


def move(features: FeatureMap, step: Floats) -> tuple[Any, Floats]:
    """The terms at variables z + step are turn @ φ + constant; the turn is None where it changes nothing."""
    constant, block = np.zeros(features.size), features.polynomial
    if block is None:
        return None, constant
    constant[features.spans[-1]] = block.powers(step[None])[0]
    if block.degree == 1:
        return None, constant
    from scipy.sparse import block_diag, eye_array

    lead = features.size - block.size
    return block_diag([eye_array(lead), block.moved(step)], "csr") if lead else block.moved(step), constant


class Placement(NamedTuple):
    """Where each training set takes its powers about: the first half of a view, which needs only means."""

    turns: list[Any] | None
    means: Floats
    turned_means: Floats | None  # None where terms will be centred

    @classmethod
    def of(cls, features: FeatureMap, means: Floats, options: FitOptions) -> Placement:
        about_mean = options.standardize and options.intercept != "none"
        centred, block = about_mean or options.intercept == "free", features.polynomial
        if centred and (block is None or block.degree == 1):
            return cls(None, means, None)
        if about_mean and block:
            moves = [move(features, -own[features.spans[-1]][: len(block.centres)]) for own in means]
        else:
            moves = [move(features, raw_origin(features)[0])] * len(means)
        turned = [
            constant + (own if turn is None else turn @ own)
            for (turn, constant), own in zip(moves, means, strict=True)
        ]
        turns = None if moves[0][0] is None else [turn for turn, _ in moves]
        return cls(turns, means, None if centred else np.array(turned))

    def view(
        self,
        features: FeatureMap,
        variances: Floats,
        sizes: Floats,
        target_means: Floats,
        options: FitOptions,
    ) -> View:
        """`variances` are those of the turned terms, `sizes` the mean squares of φ."""
        if self.turns:
            bounds = [abs(turn) @ np.sqrt(own) for turn, own in zip(self.turns, sizes, strict=True)]
            sizes = np.square(bounds)
        varies, offset = variances > _NOISE * sizes, None
        if options.standardize:
            gain = 1 / np.sqrt(np.where(varies, variances, np.inf))
        else:
            gain = raw_origin(features)[1] * varies
        if self.turned_means is not None:
            gain = np.where(varies, gain, raw_origin(features)[1])
            offset = self.turned_means * gain
        level = target_means * (options.intercept == "free")
        return View(self.turns, self.means, gain, offset, level, options.intercept == "penalized")


def view_moments(features: FeatureMap, moments: Moments, options: FitOptions) -> tuple[View, System]:
    weight, means, target_means = moments.weight, moments.means[:, :-1], moments.means[:, -1]
    gram, cross = moments.products[:, :-1, :-1], moments.products[:, :-1, -1]
    squares = moments.products[:, -1, -1]
    sizes = gram.diagonal(axis1=1, axis2=2) / weight[:, None] + means * means
    placement = Placement.of(features, means, options)
    if placement.turns:
        gram = np.stack([turn @ (turn @ own).T for turn, own in zip(placement.turns, gram, strict=True)])
        cross = np.stack([turn @ own for turn, own in zip(placement.turns, cross, strict=True)])
    variances = gram.diagonal(axis1=1, axis2=2) / weight[:, None]
    view = placement.view(features, variances, sizes, target_means, options)
    gram, cross = gram * view.gain[:, :, None], cross * view.gain
    gram *= view.gain[:, None, :]
    if options.intercept == "free":
        return view, System(gram, cross, squares)
    offset = np.zeros_like(cross) if view.offset is None else view.offset
    if view.constant:
        gram, cross = np.pad(gram, ((0, 0), (0, 1), (0, 1))), np.pad(cross, ((0, 0), (0, 1)))
        offset = np.pad(offset, ((0, 0), (0, 1)), constant_values=1)
    gram += weight[:, None, None] * offset[:, :, None] * offset[:, None, :]
    totals = weight * target_means
    return view, System(gram, cross + totals[:, None] * offset, squares + totals * target_means)
