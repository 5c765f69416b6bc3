"""A plain model: one feature map, one loss, one penalty and one λ."""

from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.figures import finite, finite_list
from ridgebeam.modeling.fitted import Fitted
from ridgebeam.modeling.notices import notice
from ridgebeam.modeling.plain.recipe import plan_features
from ridgebeam.modeling.plain.search import Choice, Plan, Problem, choose, learning_curve
from ridgebeam.modeling.plain.trainers import DUAL_TERMS, MATRIX_TERMS, MOST_CELLS, Solved, solver_name
from ridgebeam.modeling.plain.view import check_raw_sizes
from ridgebeam.modeling.plain.weights import Weights, settle_weights
from ridgebeam.modeling.rows.dataset import Dataset, Treat
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.column import Column

_PATH_TERMS = 12


def pose_problem(dataset: Dataset, treat: Treat, options: FitOptions, limits: Limits) -> Problem:
    """Plan the feature map, and make the one pass over the rows."""
    splitter, held = dataset.intake.splitter, dataset.stream is None
    if options.loss != "squared":
        dataset.require_held(f"loss={options.loss}")
    rows = treat(dataset.sample)
    features, degrees = plan_features(dataset.intake, rows, options, limits)
    solver_name(options, features.size, dataset.scan.size, held)
    check_raw_sizes(features, options)

    # Moments are gathered for the highest degree that is worth a matrix.
    most = min(MATRIX_TERMS, max(dataset.scan.size, 10 * DUAL_TERMS)) if held else features.size
    most = min(most, int(np.sqrt(MOST_CELLS / 2 / (splitter.count + 1))))
    within = [own for degree in degrees if (own := features.to_degree(degree)).size <= most]
    if len(within) < len(degrees):
        dataset.require_held(f"A fit with {splitter.count} folds of {features.size:,} terms")
    parts = dataset.gather(within[-1], treat) if within else None
    if not held:
        assert parts is not None
        plan = Plan.of(splitter.scheme, parts.rows, parts.weight, options)
        return Problem(features, degrees, options, plan, parts, None)
    groups = dataset.groups
    if groups is not None and len(rows.target) < len(groups):
        groups = groups[dataset.sample.places.searchsorted(rows.places)]
    plan = Plan.for_rows(splitter.scheme, rows, splitter.count + 1, options)
    return Problem(features, degrees, options, plan, parts, rows, groups)


def fit_plain(problem: Problem, columns: tuple[Column, ...]) -> Fitted:
    options, plan, unscaled = problem.options, problem.plan, problem
    problem = _with_mean_weight_one(problem).with_loss_parameter()
    choice = choose(problem)
    trainer, features, place = choice.trainer, choice.trainer.features, choice.place

    everything = np.ones((1, len(plan.sizes)))
    solved = trainer.solve(
        np.vstack([everything, plan.development]) if plan.sizes[-1] else everything, choice.grid
    )
    lam = float(solved.lambdas[0, place])
    parts = problem.moments(features)
    fitted = np.append(solved.intercepts[0, place], solved.weights[0, :, place])
    weights = settle_weights(
        features, fitted, lam, parts and parts.pool(everything), problem.rows, options, trainer.solver
    )
    if not np.isfinite(weights.fitted).all():
        raise InvalidInput(
            "out_of_range", "The weights are not finite: some values are too large or too small to fit."
        )

    card = {
        "basis": _basis(options, choice.degree),
        "degree": choice.degree,
        "penalty": options.penalty,
        "loss": options.loss,
        "lambda": finite(lam),
        "lambda_per_row": finite(lam / plan.sizes.sum()),
        "max_norm": float(choice.grid[place]) if options.max_norm else None,
        "cv": choice.validation,
        "solver": _solver_report(trainer.solver, solved, place),
        **({"huber_delta": problem.parameter} if options.loss == "huber" else {}),
        **_readable(features, weights, solved, choice, columns),
    }
    if plan.scored:
        card["learning_curve"] = learning_curve(plan, trainer, choice.grid[place : place + 1])

    notices = [] if options.max_norm and lam == 0 else list(choice.notices)  # nothing lies past a slack bound
    if weights.singular:
        answer = (
            "Of the weights that fit equally well, these are the smallest."
            if lam == 0
            else "The penalty shares the effect among them."
        )
        notices.append(notice("rank_deficient", f"Some terms are exact combinations of others. {answer}"))
    if not card["solver"]["converged"]:
        notices.append(notice("not_converged", f"The {trainer.solver} solver stopped short of the optimum."))
    return Fitted(
        Linear.of(features, solved.intercepts[-1, place], solved.weights[-1, :, place], solved.means[-1]),
        Linear.of(features, weights.fitted[0], weights.fitted[1:], solved.means[0]),
        card,
        notices,
        unscaled.moments(features) if options.loss == "squared" else None,
    )


def _with_mean_weight_one(problem: Problem) -> Problem:
    rows, parts = problem.rows, problem.parts
    if rows and rows.weights is not None:
        rows = rows._replace(weights=rows.weights / rows.weights.mean())
    return problem._replace(rows=rows, parts=parts and parts.with_mean_weight_one())


def _basis(options: FitOptions, degree: int | None) -> str:
    if options.feature_map != "auto":
        return options.feature_map
    return "linear" if degree == 1 else "polynomial"


def _solver_report(name: str, solved: Solved, place: int) -> dict[str, Any]:
    if not solved.paths:
        return {"name": name, "converged": True}
    path = solved.paths[0]
    return {
        "name": name,
        "iterations": int(path.iterations[place]),
        "optimality": finite(path.optimality[place]),
        "converged": bool(path.converged[place]),
        "loss_history": [finite(loss) for loss in path.histories[place]],
    }


def _readable(
    features: FeatureMap, weights: Weights, solved: Solved, choice: Choice, columns: tuple[Column, ...]
) -> dict[str, Any]:
    """The card's weights, by degree and then in the table's order."""
    options, names, raw = choice.trainer.options, features.names(columns), weights.raw
    if names is None:
        return {}
    seen = solved.seen[0]
    if not options.standardize or options.intercept == "none":  # raw weights are those that were solved for
        raw[1:][seen[: features.size, choice.place] == 0] = 0
    raw[0] *= options.intercept != "none"
    values = finite_list(raw + 0.0)
    errors = [None] * len(raw) if weights.std_errors is None else finite_list(weights.std_errors)
    readable: dict[str, Any] = {
        "intercept": values[0],
        "intercept_std_error": None if options.intercept == "none" else errors[0],
        "coefficients": [
            {"term": names[at], "value": values[at + 1], "std_error": errors[at + 1]}
            for at in _order(features, names)
        ],
    }
    if len(choice.grid) > 1 and features.size and np.isfinite(solved.lambdas[0]).all():
        largest = np.argsort(-np.abs(seen[: features.size, choice.place]), kind="stable")[:_PATH_TERMS]
        terms, paths = [names[at] for at in largest], np.nan_to_num(seen[largest]).tolist()
        readable["path"] = {"lambdas": solved.lambdas[0].tolist(), "terms": terms, "weights": paths}
    return readable


def _order(features: FeatureMap, names: list[str]) -> list[int]:
    block = features.polynomial
    if len(features.blocks) == 1 and block:
        return list(range(features.size))
    first_degree = features.size - (block.size - len(block.centres) if block else 0)
    owners = features.owners()
    return [
        *sorted(range(first_degree), key=lambda at: (owners[at], names[at])),
        *range(first_degree, features.size),
    ]


def plain_errors(
    dataset: Dataset, train: Sample, held_out: Sample, options: FitOptions, limits: Limits
) -> Floats:
    """The squared errors on `held_out` of the best linear or polynomial model of `train`."""
    own = dataset._replace(sample=train, stream=None, groups=None)
    problem = _with_mean_weight_one(pose_problem(own, lambda rows: rows, options, limits))
    choice = choose(problem)
    solved = choice.trainer.solve(
        problem.plan.development[None], choice.grid[choice.place : choice.place + 1]
    )
    rule = Linear.of(
        choice.trainer.features, solved.intercepts[0, 0], solved.weights[0, :, 0], solved.means[0]
    )
    return np.asarray((held_out.target - rule.predict(held_out.inputs)) ** 2)
