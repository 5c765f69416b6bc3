"""A first look at the target: which rows are token prices or gross errors, and whether to take logarithms."""

import re
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.features.map import FeatureMap, dense
from ridgebeam.modeling.auto.axes import learn_axis
from ridgebeam.modeling.auto.evidence import ridge
from ridgebeam.modeling.auto.parts import additive_parts, assemble
from ridgebeam.modeling.rows.treatment import Screen, Treatment
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions

_LEAST_ROWS, _MOST_ROWS, _NUMBERS, _LEVELS = 20, 3000, 30, 80
_GROSS_SPREADS, _GROSS_RATIO, _TOKEN_RATIO = 8, 6.0, 100.0
_PRICE = re.compile("price|preis|prix|precio|prezzo", re.IGNORECASE)
_LOG_MARGIN = 0.95  # the logarithm must earn its place: it weighs errors otherwise than RMSE does


class Sketcher(NamedTuple):
    """A small additive model, refitted to any target on the same rows."""

    features: FeatureMap
    terms: Floats
    lambdas: Floats
    weights: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Sketcher":
        values = sample.inputs.values
        numbers = np.flatnonzero([column.type != "category" for column in sample.columns])
        ranks = np.unique(sample.target, return_inverse=True)[1]
        likeness = np.abs(
            (ranks - ranks.mean()) @ np.sign(values[:, numbers] - np.median(values[:, numbers], axis=0))
        )
        chosen = numbers[np.argsort(-likeness, kind="stable")[:_NUMBERS]].tolist()
        axes = [axis for at in chosen if (axis := learn_axis(at, values[:, at]))]
        features, penalty = assemble(additive_parts(sample, axes, min(3 * len(axes), 45), _LEVELS))
        weights = np.ones(len(ranks)) if sample.weights is None else sample.weights
        terms = np.hstack(
            [np.empty((len(ranks), 0)), *(dense(block.expand(sample.inputs)) for block in features.blocks)]
        )
        return cls(features, terms, penalty.lambdas() / 4, weights)

    def robust_fit(self, target: Floats, usable: Floats) -> tuple[Linear, Floats]:
        """The model and its residuals, by Cauchy's weights, which all but ignore a row that lies far out."""
        residuals, counted = target - np.median(target[usable]), usable & (self.weights > 0)
        for _ in range(3):
            weights = usable * self.weights / (1 + (residuals / (3 * _spread(residuals[counted]))) ** 2)
            rule = ridge(
                self.features, Moments.of(np.column_stack([self.terms, target]), weights), self.lambdas
            )
            residuals = target - self.terms @ rule.weights - rule.intercept
        return rule, residuals


def _spread(residuals: Floats) -> float:
    return float(1.4826 * np.median(np.abs(residuals)) or np.abs(residuals).mean() or 1.0)


def screen_target(development: Sample, name: str, options: FitOptions, set_aside: bool) -> Treatment:
    treatment = Treatment(options.target_transform == "log")
    if len(development.target) < _LEAST_ROWS:
        return treatment
    sample = development.take(spread_rows(development, _MOST_ROWS))
    target, positive = sample.target, sample.target > 0
    if not np.ptp(np.quantile(target, [0.05, 0.95])) or (
        sample.weights is not None and not sample.weights[positive].any()
    ):
        return treatment
    sketcher = Sketcher.of(sample)
    rule, residuals = sketcher.robust_fit(target, np.ones(len(target), bool))
    if not (
        (development.target > 0).all() or (set_aside and _zeros_are_tokens(target, target - residuals, name))
    ):
        return Treatment(treatment.log, _screen(rule, development, None) if set_aside else None)

    logs = np.log(np.where(positive, target, 1))
    rule, log_residuals = sketcher.robust_fit(logs, positive)
    sound = _screen(rule, development, _GROSS_RATIO).passes(sample)
    if not sound.all():
        residuals = sketcher.robust_fit(target, sound)[1]
    # Laplace likelihoods, in the target's own units: a unit of logarithm is worth the geometric mean.
    raw, logged, unit = (
        np.average(own[sound], weights=sketcher.weights[sound])
        for own in (abs(residuals), abs(log_residuals), logs)
    )
    proportional = bool(logged * np.exp(unit) < _LOG_MARGIN * raw)
    # Where errors do not shrink with the target, honest values come close to 0.
    screen = _screen(rule, development, _GROSS_RATIO if proportional else _TOKEN_RATIO)
    return Treatment(
        proportional if options.target_transform == "auto" else treatment.log, screen if set_aside else None
    )


def spread_rows(sample: Sample, most: int) -> Floats:
    """At most so many of the rows, in order. A stride would alias with a table that cycles."""
    rows = len(sample.target)
    return (
        np.arange(rows)
        if rows <= most
        else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    )


def _zeros_are_tokens(target: Floats, expected: Floats, name: str) -> bool:
    """Not if they are many, or the columns foresee them, or small values lead down to them as counts do."""
    zero, values = target <= 0, np.unique(target[target > 0])
    if zero.mean() > (0.6 if _PRICE.search(name) else 0.1) or len(values) < _LEAST_ROWS:
        return False
    typical = np.median(target[~zero])
    if _PRICE.search(name) or not zero.any():
        return bool(target.min() > -typical / 10 or zero.mean() < 0.05)
    slight = (target > typical / 1000) & (target < typical / 5)
    return bool(
        slight.sum() < zero.sum() / 2 + 0.005 * len(target) and np.median(expected[zero]) > typical / 2
    )


def _screen(rule: Linear, sample: Sample, low_ratio: float | None) -> Screen:
    """A rule for logarithms comes with the least ratio by which a token price falls short."""
    if low_ratio:
        sample = Treatment(log=True)(sample.take(np.flatnonzero(sample.target > 0)))
    residuals = sample.target - rule.predict(sample.inputs)
    low = high = 3 * float(np.ptp(np.quantile(sample.target, [0.05, 0.95])))
    if low_ratio:
        low, high = np.log(low_ratio), min(high, np.log(_GROSS_RATIO))
    least = _GROSS_SPREADS * _spread(residuals)
    return Screen(
        rule, bool(low_ratio), -_fence(-residuals, max(low, least)), _fence(residuals, max(high, least))
    )


def _fence(residuals: Floats, fence: float) -> float:
    """An honest tail thins out steadily. The fence moves out until more rows lie beyond it than just inside."""
    while np.count_nonzero(residuals > fence / 1.5) > 1.5 * np.count_nonzero(residuals > fence):
        fence *= 1.2
    return float(fence)
