"""A plain model: one feature map, one loss, one penalty and one λ."""

from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.figures import finite, finite_list
from ridgebeam.modeling.fitted import Fitted
from ridgebeam.modeling.notices import notice
from ridgebeam.modeling.plain.problem import Problem, pose_problem
from ridgebeam.modeling.plain.search import Choice, choose, learning_curve
from ridgebeam.modeling.plain.solvers import Solved
from ridgebeam.modeling.plain.weights import Weights, settle_weights
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.column import Column

_PATH_TERMS = 12


def fit_plain(posed: Problem, columns: tuple[Column, ...]) -> Fitted:
    options, plan, problem = posed.options, posed.plan, posed.ready()
    choice = choose(problem)
    trainer, features, place = choice.trainer, choice.trainer.features, choice.place

    solved = trainer.solve(np.ones(len(plan.sizes)), choice.grid)
    lam, parts = float(solved.lambdas[0, place]), problem.moments(features)
    fitted = np.append(solved.intercepts[0, place], solved.weights[0, :, place])
    weights = settle_weights(features, fitted, lam, parts, problem.rows, options, trainer.solver)
    if not np.isfinite(weights.fitted).all():
        raise InvalidInput("out_of_range", "The weights are not finite: values are too large or too small.")
    final = Linear.of(features, weights.fitted[0], weights.fitted[1:], solved.means[0])

    card = {
        "basis": _basis(options, choice.degree),
        "degree": choice.degree,
        "penalty": options.penalty,
        "loss": options.loss,
        "lambda": finite(lam),
        "lambda_per_row": finite(lam / plan.sizes.sum()),
        "max_norm": float(choice.grid[place]) if options.max_norm else None,
        "huber_delta": problem.parameter if options.loss == "huber" else None,
        "cv": choice.validation,
        "learning_curve": learning_curve(plan, choice) if plan.scored else None,
        "solver": _solver_report(trainer.solver, solved, place),
        **_readable(features, weights, solved, choice, columns),
    }
    notices = [] if options.max_norm and lam == 0 else list(choice.notices)  # nothing lies past a slack bound
    if weights.singular:
        answer = "The penalty shares their effect." if lam else "Of equally good weights, the least are kept."
        notices.append(notice("rank_deficient", f"Some terms are exact combinations of others. {answer}"))
    if not card["solver"]["converged"]:
        notices.append(notice("not_converged", f"The {trainer.solver} solver stopped short of the optimum."))
    trial = choice.rule(plan.development) if plan.sizes[-1] else final
    return Fitted(trial, final, card, notices, posed.moments(features) if options.loss == "squared" else None)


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
        sizes = np.abs(seen[: features.size, choice.place])
        largest = (-sizes).argsort(kind="stable")[:_PATH_TERMS].tolist()
        terms, paths = [names[at] for at in largest], np.where(np.isfinite(seen), seen, 0)[largest].tolist()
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
    problem = pose_problem(own, lambda rows: rows, options, limits).ready()
    rule = choose(problem).rule(problem.plan.development)
    return np.asarray((held_out.target - rule.predict(held_out.inputs)) ** 2)
