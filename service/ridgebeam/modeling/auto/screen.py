"""A first look at the target: which rows are token prices or gross errors, and whether to take logarithms."""

import math
import re
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Flags, Floats
from ridgebeam.core.moments import Moments
from ridgebeam.features.block import dense
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.axes import learn_axes
from ridgebeam.modeling.auto.evidence import ridge
from ridgebeam.modeling.auto.interactions import choose_products
from ridgebeam.modeling.auto.parts import additive_parts, assemble, largest, number_columns
from ridgebeam.modeling.rows.treatment import Screen, Treatment
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample

_LEAST_ROWS, _MOST_ROWS, _NUMBERS, _LEVELS = 20, 3000, 30, 80
_GROSS_SPREADS, _GROSS_RATIO, _TOKEN_RATIO = 8, 6.0, 100.0
_LOG_MARGIN = 0.95  # the logarithm must earn its place: it weighs errors otherwise than RMSE does
_PRICE = re.compile("price|preis|prix|precio|prezzo", re.IGNORECASE)


class Outline(NamedTuple):
    """A small model, to be fitted to several targets on the same rows."""

    features: FeatureMap
    terms: Floats
    lambdas: Floats
    weights: Floats

    @classmethod
    def of(cls, sample: Sample) -> Outline:
        numbers, ranks = number_columns(sample), np.unique(sample.target, return_inverse=True)[1]
        values = sample.inputs.values[:, numbers]
        likeness = np.abs((ranks - ranks.mean()) @ np.sign(values - np.median(values, axis=0)))
        axes = learn_axes(sample.inputs, [numbers[at] for at in largest(likeness, _NUMBERS)])
        parts = additive_parts(sample, axes, min(3 * len(axes), 45), _LEVELS)
        # Without products, any interaction would pass for a need of logarithms.
        if factors := [axis.factors(1) for axis in axes[:6]]:
            alike, count = np.ones(len(sample.columns)), math.comb(len(factors), 2)
            parts.append(choose_products(sample, factors, set(), alike, np.zeros(len(ranks)), count))
        features, penalty = assemble(parts)
        terms = [dense(block.expand(sample.inputs)) for block in features.blocks]
        weights = np.ones(len(ranks)) if sample.weights is None else sample.weights
        return cls(features, np.hstack([np.empty((len(ranks), 0)), *terms]), penalty.lambdas() / 4, weights)

    def robust_fit(self, target: Floats, usable: Flags) -> tuple[Linear, Floats]:
        """The model and its residuals, by Cauchy's weights, which all but ignore a row that lies far out."""
        residuals = target - np.median(target[usable])
        for _ in range(3):
            weights = usable * self.weights / (1 + (residuals / (3 * _spread(residuals[usable]))) ** 2)
            moments = Moments.of(np.column_stack([self.terms, target]), weights)
            rule = ridge(self.features, moments, self.lambdas)
            residuals = target - self.terms @ rule.weights - rule.intercept
        return rule, residuals

    def foresees(self, marked: Flags) -> bool:
        """Whether the columns tell which rows are marked, by more than fitting so many terms would."""
        moments = Moments.of(np.column_stack([self.terms, marked]))
        rule = ridge(self.features, moments, self.lambdas)
        explained = rule.weights @ moments.products[-1, :-1]
        return bool(
            marked.sum() >= 10
            and explained > (0.3 + len(self.lambdas) / len(marked)) * moments.products[-1, -1]
        )


def screen_target(development: Sample, name: str) -> Treatment:
    """`name` is the target's."""
    sample = development.thinned(_MOST_ROWS)
    if len(sample.target) < _LEAST_ROWS or not _range(sample.target):
        return Treatment(log=False)
    outline, priced = Outline.of(sample), bool(_PRICE.search(name))
    found = _judge(outline, sample, development, priced)
    if found.screen and not priced and outline.foresees(~found.screen.passes(sample)):
        return Treatment(found.log and bool((development.target > 0).all()))  # no errors, but a kind of row
    return found


def _judge(outline: Outline, sample: Sample, development: Sample, priced: bool) -> Treatment:
    target, positive = sample.target, sample.target > 0
    rule, residuals = outline.robust_fit(target, np.ones(len(target), bool))
    far = 3 * _range(target)
    in_units = _screen(rule, False, development, far, far)
    if not ((development.target > 0).all() or _zeros_are_tokens(target, priced)):
        return Treatment(False, in_units)

    logs = np.log(np.where(positive, target, 1))
    rule, log_residuals = outline.robust_fit(logs, positive)
    far = min(3 * _range(logs[positive]), np.log(_GROSS_RATIO))
    screen = _screen(rule, True, development, np.log(_GROSS_RATIO), far)
    if not (sound := screen.passes(sample)).all():
        residuals = outline.robust_fit(target, sound)[1]
    # Laplace likelihoods, in the target's own units: a unit of logarithm is worth the geometric mean.
    shares = outline.weights * sound / (outline.weights @ sound)
    if shares @ np.abs(log_residuals) * np.exp(shares @ logs) < _LOG_MARGIN * (shares @ np.abs(residuals)):
        return Treatment(True, screen)

    # Where errors do not shrink with the target, honest values may come close to 0, or pass it.
    screen = _screen(rule, True, development, np.log(_TOKEN_RATIO), far)
    nears_zero = target.min() < np.median(target) / 5 and screen.passes(development).all()
    return Treatment(False, in_units if nears_zero else screen)


def _zeros_are_tokens(target: Floats, priced: bool) -> bool:
    """A price of 0 is. Others are not if they are many, or if small values lead down to them."""
    zero = target <= 0
    if zero.mean() > (0.6 if priced else 0.1) or len(np.unique(target[~zero])) < _LEAST_ROWS:
        return False
    typical = np.median(target[~zero])
    slight = (target < typical / 5) & ((target > typical / 1000) | (target < -typical / 1000))
    if priced and np.mean(target < 0) < 0.05:
        return True
    return bool(slight.sum() < zero.sum() / 2 + 0.005 * len(target))


def _screen(rule: Linear, log: bool, sample: Sample, below: float, above: float) -> Screen:
    """No residual within `below` and `above` of 0 is gross, however small the others are."""
    sample = Treatment(log)(sample.where(sample.target > 0) if log else sample)
    residuals = sample.target - rule.predict(sample.inputs)
    least = _GROSS_SPREADS * _spread(residuals)
    # Honest tails can be far heavier than the low one of a logarithm ever is.
    low = _fence(-residuals, max(below, least), 1.4 if log else 2)
    return Screen(rule, log, -low, _fence(residuals, max(above, least), 2))


def _fence(residuals: Floats, fence: float, reach: float) -> float:
    """An honest tail thins out steadily, so the fence moves out until few rows lie just inside it."""
    while np.count_nonzero(residuals > fence / reach) > 1.3 * np.count_nonzero(residuals > fence):
        fence *= 1.2
    return float(fence)


def _spread(residuals: Floats) -> float:
    return float(1.4826 * np.median(np.abs(residuals)) or np.abs(residuals).mean() or 1.0)


def _range(target: Floats) -> float:
    return float(np.ptp(np.quantile(target, [0.05, 0.95])))
