"""A plain model's final weights: in the user's own units, with standard errors, and right to the last digits.

The moments lose digits in step with the condition number. Where that would show, the rows are solved again
in extended precision, and the weights are converted to raw powers in exact arithmetic.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.moments import Moments
from ridgebeam.core.powers import raw_weights
from ridgebeam.core.precise import Rows, refine
from ridgebeam.core.ridge import EPSILON, even_spectrum
from ridgebeam.features.block import dense
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.plain.solvers import CLOSED_FORM
from ridgebeam.modeling.plain.view import View, move, raw_origin, view_moments
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions

_TOLERATED_ERROR = 1e-11
_ALWAYS_EXAMINED_TERMS, _MOST_REFINED_TERMS = 300, 1000


class Weights(NamedTuple):
    fitted: Floats  # (1 + p,): the intercept, then the weights on φ
    raw: Floats  # (1 + p,): the same in the user's units
    std_errors: Floats | None = None  # (1 + p,), NaN where the data do not settle a weight
    singular: bool = False


def to_raw(features: FeatureMap, fitted: Floats, bound: bool = False) -> Floats:
    """Intercepts and weights (1 + p, k) in the user's units; with `bound`, as if nothing cancelled."""
    step, units = raw_origin(features)
    turn, constant = move(features, np.abs(step) if bound else -step)
    weights = fitted[1:] if turn is None else turn.T @ fitted[1:]
    return np.vstack([fitted[0] + constant @ fitted[1:], weights / units[:, None]])


def settle_weights(
    features: FeatureMap,
    fitted: Floats,
    lam: float,
    parts: Moments | None,
    rows: Sample | None,
    options: FitOptions,
    solver: str,
) -> Weights:
    """`fitted` is the solver's answer at `lam` on all the parts."""
    weights = Weights(fitted, to_raw(features, fitted[:, None])[:, 0])
    if parts is None:
        return weights._replace(singular=lam == 0 and solver == "dual")
    if features.size > _ALWAYS_EXAMINED_TERMS and lam > 1e-9 * parts.weight.sum():
        return weights
    moments = parts.pool(np.ones((1, len(parts.rows))))
    view, system = view_moments(features, moments, options)
    sizes = np.sqrt(system.gram[0].diagonal())
    sizes[sizes == 0] = 1
    even = system.gram / sizes / sizes[:, None]
    values, vectors = (part[0] for part in even_spectrum(even))
    count = _counted(rows) if rows else int(moments.rows[0])
    rank = int(np.count_nonzero(values)) + (options.intercept == "free")
    if not values.all():
        unpenalized = lam == 0 and not options.max_norm
        weights = weights._replace(singular=unpenalized or _numbers_collinear(features, even, count))

    if options.penalty == "none" and options.loss == "squared":
        directions = _as_fitted(view, vectors / sizes[:, None] / np.sqrt(np.where(values > 0, values, 1)))
        level = np.eye(len(fitted), 1) * (options.intercept == "free") / np.sqrt(moments.weight[0])
        squares = _residual_squares(features, fitted, moments, rows)
        factor = np.hstack([directions[:, values > 0], level])
        errors = _standard_errors(features, factor, squares, count - rank)
        loose = np.abs(to_raw(features, directions[:, values == 0])).sum(axis=1)
        reach = to_raw(features, np.abs(directions).sum(axis=1, keepdims=True), bound=True)[:, 0]
        errors[(loose > 1e-8 * reach) | np.append(False, view.gain[0] == 0)] = np.nan
        weights = weights._replace(std_errors=errors)

    refinable = solver in CLOSED_FORM and 0 < features.size <= _MOST_REFINED_TERMS and lam < np.inf
    if rows is None or not refinable:
        return weights
    if _expected_error(features, weights, values, lam / sizes.max() ** 2, options) <= _TOLERATED_ERROR:
        return weights
    refined, refined_rank = _refine(features, view, lam, rows, options)
    # Of a singular problem's many answers, the moments' is the shortest in the units that the penalty uses.
    if lam == 0 and refined.singular and refined_rank <= rank:
        return weights
    return refined if lam == 0 else refined._replace(singular=weights.singular)


def _numbers_collinear(features: FeatureMap, even: Floats, rows: int) -> bool:
    """Under a penalty, levels that add up to 1 and terms that outnumber the rows need no warning."""
    block = features.polynomial
    if block is None or block.degree > 1 or block.size >= rows:
        return False
    span = features.spans[-1]
    return not even_spectrum(even[:, span, span])[0].all()


def _counted(rows: Sample) -> int:
    return len(rows.target) if rows.weights is None else int(np.count_nonzero(rows.weights))


def _as_fitted(view: View, seen: Floats) -> Floats:
    intercepts, weights = view._replace(level=np.zeros(1)).restore(seen[None])
    return np.vstack([intercepts, weights[0]])


def _residual_squares(features: FeatureMap, fitted: Floats, moments: Moments, rows: Sample | None) -> float:
    if rows is None:
        mean = moments.mean_squared_errors(fitted[None, :1], fitted[None, 1:, None])[0, 0]
        return float(mean * moments.weight[0])
    residuals = rows.target - features.predictor(fitted[0], fitted[1:])(rows.inputs)
    return float(residuals @ (residuals if rows.weights is None else residuals * rows.weights))


def _standard_errors(features: FeatureMap, factor: Floats, squares: float, freedom: int) -> Floats:
    """`factor` (1 + p, k) times its transpose is the weights' covariance for noise of variance 1."""
    noise = np.sqrt(squares / freedom) if freedom > 0 else np.nan
    return np.asarray(noise * np.linalg.norm(to_raw(features, factor), axis=1))


def _expected_error(
    features: FeatureMap, weights: Weights, values: Floats, lam: float, options: FitOptions
) -> float:
    """The relative error of the worst weight. Without a penalty, every digit of every raw weight counts."""
    if lam:
        return float(EPSILON * values[-1] / (values.min(initial=1, where=values > 0) + lam) / 100)
    if not values.all():
        return np.inf
    noise = np.full((len(weights.fitted), 1), EPSILON * values[-1] / values[0])
    noise *= np.abs(weights.fitted[1:]).max()
    noise[0] += EPSILON * abs(weights.fitted[0])
    relative = to_raw(features, noise, bound=True)[:, 0] / np.abs(weights.raw)
    return float(np.nan_to_num(relative[options.intercept == "none" :], nan=np.inf).max())


def _refine(
    features: FeatureMap, view: View, lam: float, rows: Sample, options: FitOptions
) -> tuple[Weights, int]:
    block, start = features.polynomial, int(options.intercept == "none")
    solved_on = features
    if start and block:  # with no intercept there is nothing to absorb a shift
        uncentred = msgspec.structs.replace(block, centres=0 * block.centres)
        solved_on = FeatureMap([*features.blocks[:-1], uncentred])

    def blocks() -> Iterator[Rows]:
        for chunk in features.chunks(len(rows.target)):
            terms = dense(solved_on.expand(rows.inputs.take(chunk)))
            design = np.column_stack([np.ones(len(terms)), terms])[:, start:]
            yield design, rows.target[chunk], None if rows.weights is None else rows.weights[chunk]

    result = refine(blocks, np.sqrt(lam) * _penalty_root(view, options)[:, start:] if lam else None)
    high, low, factor = (np.insert(part, 0, 0, axis=0) if start else part for part in result[:3])
    raw, fitted = high.copy(), high
    if (own := solved_on.polynomial) is not None:
        places = np.r_[0, len(high) - own.size : len(high)]
        exponents = _exponents(own.factors, len(own.centres))
        raw[places] = raw_weights(exponents, own.centres, own.scales, high[places], low[places])
    if solved_on is not features:
        turn, constant = move(features, raw_origin(features)[0])
        fitted = np.append(constant @ high[1:], high[1:] if turn is None else turn.T @ high[1:])
    errors = None
    if options.penalty == "none":
        errors = _standard_errors(solved_on, factor, result.residual_squares, _counted(rows) - result.rank)
    return Weights(fitted, raw, errors, result.rank < len(high) - start), result.rank


def _penalty_root(view: View, options: FitOptions) -> Floats:
    """The matrix that takes [intercept, weights] to the weights that the penalty sees."""
    gain, size = np.where(view.gain[0] > 0, view.gain[0], 1), len(view.gain[0])
    unturn = np.eye(size)
    if view.turns and options.intercept != "none":
        from scipy.linalg import solve_triangular

        unturn = solve_triangular(view.turns[0].toarray().T, unturn, unit_diagonal=True)
    root = np.column_stack([np.zeros(size), unturn / gain[:, None]])
    if not view.constant:
        return root
    shift = 0 if view.offset is None else view.offset[0] @ root
    return np.vstack([root, np.append(1, view.means[0]) - shift])


def _exponents(factors: list[tuple[int, ...]], variables: int) -> Ints:
    return np.array([np.bincount(np.array(term, np.intp), minlength=variables) for term in [(), *factors]])
