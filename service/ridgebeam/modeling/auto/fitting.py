"""The default fit: a designed map is validated against the best plain model, and the better one is kept."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Flags, Floats
from ridgebeam.core.moments import Moments
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.design import Design, design
from ridgebeam.modeling.auto.evidence import ridge, tune
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.auto.place import find_coordinates
from ridgebeam.modeling.auto.screen import screen_target, spread_rows
from ridgebeam.modeling.figures import finite_list
from ridgebeam.modeling.fitted import Fitted, Progress
from ridgebeam.modeling.plain.fitting import fit_plain, plain_errors, pose_problem
from ridgebeam.modeling.plain.search import Plan, describe_validation
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rows.splitting import Splitter
from ridgebeam.modeling.rows.treatment import Treatment
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.conflicts import allows_curves
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits

_LEAST_ROWS, _MOST_COLUMNS = 30, 600  # outside these, only plain models are tried
_DESIGN_ROWS = 40_000  # a map is laid out on no more than these; the other rows only add their moments
_SMALL, _LARGE = 1000, 5000
MULTIPLIERS = (16, 4, 2, 1, 0.5, 0.125)
FEW = (3, 1, 0.33)
FIX = 0
TIE = 0.02
LOG = []


def fit_auto(
    dataset: Dataset, options: FitOptions, limits: Limits, progress: Progress
) -> tuple[Treatment, Fitted]:
    parts, curved = dataset.intake.splitter.count, allows_curves(options)
    development = _where(dataset.sample, dataset.sample.folds < parts)
    treatment = screen_target(development, dataset.intake.roles.target.name, options, set_aside=curved)
    choices = ["The target's logarithm is fitted: errors grow with its size."] * (
        treatment.log and options.target_transform == "auto"
    )
    rows = treatment(dataset.sample)
    development = _where(rows, rows.folds < parts)
    plan = Plan.for_rows(dataset.intake.splitter.scheme, rows, parts + 1, options)
    coordinates = find_coordinates(development, options) if curved else None

    fitted, room = None, len(development.target)
    if (
        curved
        and plan.scored
        and room >= _LEAST_ROWS
        and len(rows.columns) <= min(room, _MOST_COLUMNS)
        and np.ptp(development.target)
    ):
        contest = _contest(dataset, development, plan, coordinates, options, limits, progress)
        choices.append(contest.summary)
        if contest.won or options.latitude:
            progress(0.6, "refitting")
            treatment, fitted = _finish(dataset, rows, treatment, contest, coordinates, options)
    elif options.latitude:
        detail = f"A surface needs at least {_LEAST_ROWS} varied rows, and no more columns than rows or {_MOST_COLUMNS}."
        raise InvalidInput("too_few_rows", detail)
    fitted = fitted or fit_plain(pose_problem(dataset, treatment, options, limits), rows.columns)
    return treatment, fitted._replace(
        card=fitted.card | {"choices": choices + fitted.card.get("choices", [])}
    )


def _where(sample: Sample, chosen: Flags) -> Sample:
    return sample.take(np.flatnonzero(chosen))


class Contest(NamedTuple):
    won: bool
    summary: str
    scheme: str
    multipliers: Floats
    scores: Scores
    winner: int
    design: Design  # of the last round
    learned: Sample  # the rows that it was made on


def _contest(
    dataset: Dataset,
    sample: Sample,
    plan: Plan,
    coordinates: tuple[int, int] | None,
    options: FitOptions,
    limits: Limits,
    progress: Progress,
) -> Contest:
    """Each round designs a map afresh, so the rows that score it took no part in any choice."""
    rows = len(sample.target)
    multipliers = np.array(MULTIPLIERS if rows < _LARGE else FEW, float)
    every_round = rows < _SMALL or options.model_fields_set & {"cv", "fold_column", "select"}
    scores, train_scores, ours, plain, weights = [], [], [], [], []
    for done, (members, part) in enumerate(zip(plan.members[::-1], plan.scored[::-1], strict=True)):
        progress(0.2 + 0.4 * done / len(plan.scored), "designing")
        train, held_out = _where(sample, members[sample.folds] > 0), _where(sample, sample.folds == part)
        train, held_out = (own.take(spread_rows(own, _DESIGN_ROWS)) for own in (train, held_out))
        made = design(train, coordinates)
        rules = [made.solve(multiplier) for multiplier in multipliers]
        intercepts, slopes = (
            np.array([rule.intercept for rule in rules]),
            np.array([rule.weights for rule in rules]).T,
        )
        errors = np.array([(held_out.target - rule.predict(held_out.inputs)) ** 2 for rule in rules])
        weights.append(np.ones(len(held_out.target)) if held_out.weights is None else held_out.weights)
        scores.append(np.average(errors, axis=1, weights=weights[-1]))
        train_scores.append(made.moments.mean_squared_errors(intercepts, slopes))
        ours.append(errors[multipliers == 1][0])
        plain.append(plain_errors(dataset, train, held_out, options, limits))

        shares = np.concatenate(weights) / sum(own.sum() for own in weights)
        gains = np.concatenate(plain) - np.concatenate(ours)
        gain, loss = shares @ gains, shares @ np.concatenate(plain)
        doubt = np.linalg.norm(shares * (gains - gain))
        if not every_round and (abs(gain) > 2 * doubt or len(gains) > _SMALL):
            break
    won = bool(gain > (doubt if options.select == "1se" else min(doubt, TIE * loss)))
    LOG.append((round(gain / loss, 3), round(gain / doubt, 1), len(scores)))
    figures = f"RMSE {np.sqrt(max(loss - gain, 0)):.4g} against {np.sqrt(loss):.4g} on {len(gains):,} validation rows"
    summary = f"Curves and interactions {'beat' if won else 'did no better than'} the best linear or polynomial model: {figures}."
    result = Scores(np.array(scores[::-1]), np.mean(train_scores, axis=0))
    means, errors = result.mean_and_error()
    winner = simplest_within(means, errors[best(means)]) if options.select == "1se" else best(means)
    if FIX:
        winner = int(np.flatnonzero(multipliers == FIX)[0])
    scheme = "holdout" if len(scores) == 1 and plan.scheme == "folds" else plan.scheme
    return Contest(won, summary, scheme, multipliers, result, winner, made, train)


def _finish(
    dataset: Dataset,
    rows: Sample,
    treatment: Treatment,
    contest: Contest,
    coordinates: tuple[int, int] | None,
    options: FitOptions,
) -> tuple[Treatment, Fitted]:
    """The trial model takes in the development rows, and then the final one takes in all."""
    multiplier, made, learned = float(contest.multipliers[contest.winner]), contest.design, contest.learned
    unshuffled = bool(options.time or options.fold_column)

    def grow(made: Design, learned: Sample, to: Sample, afresh: bool) -> Design:
        if afresh:
            learned = to.take(spread_rows(to, _DESIGN_ROWS))
            made = design(learned, coordinates)
        return made.with_rows(_where(to, ~np.isin(to.places, learned.places)))

    development = _where(rows, rows.folds < dataset.intake.splitter.count)
    made = grow(made, learned, development, unshuffled)
    trial = made.solve(multiplier)
    made = grow(made, development, rows, unshuffled or len(rows.target) < _LARGE)
    treatment = replace(treatment, trust=made.trust)
    if dataset.stream:
        made = made._replace(moments=gather_whole(dataset, made.features, treatment))
    fitted = conclude(made.features, made.moments, replace(made.penalty, multiplier=multiplier))

    means, errors = contest.scores.mean_and_error()
    lambdas = fitted.card["lambda"] * (contest.multipliers / multiplier)
    columns = map(finite_list, (lambdas, means, errors, contest.scores.train))
    curve = [
        {"degree": None, "lambda": lam, "score": score, "se": se, "train_score": train}
        for lam, score, se, train in zip(*columns, strict=True)
    ]
    card = fitted.card | {
        "cv": describe_validation(contest.scheme, contest.scores, contest.winner, curve),
        "choices": _describe(fitted.final, rows, coordinates),
    }
    return treatment, fitted._replace(trial=trial, card=card, coordinates=coordinates)


def gather_whole(dataset: Dataset, features: FeatureMap, treatment: Treatment) -> Moments:
    """The moments of all the rows together: a matrix this large for each fold would be wasted."""
    intake = replace(dataset.intake, splitter=Splitter("folds", 1, 0.0, 0, copies_linked=False))
    sample = dataset.sample._replace(folds=np.zeros_like(dataset.sample.folds))
    return dataset._replace(intake=intake, sample=sample).gather(features, treatment)[0]


def conclude(features: FeatureMap, moments: Moments, penalty: Penalty) -> Fitted:
    """Tune the λs on all the moments, and solve."""
    penalty = tune(moments, penalty, 1)
    lambdas = penalty.multiplier * penalty.lambdas()
    rule, typical = ridge(features, moments, lambdas), float(np.exp(np.log(lambdas).mean()))
    if not np.isfinite(rule.weights).all():
        raise InvalidInput(
            "out_of_range", "The weights are not finite: some values are too large or too small to fit."
        )
    card: dict[str, Any] = {
        "basis": "auto",
        "degree": None,
        "penalty": "ridge",
        "loss": "squared",
        "lambda": typical,
        "lambda_per_row": typical / float(moments.rows),
        "lambdas": penalty.by_kind(),
        "solver": {"name": "direct", "converged": True},
    }
    return Fitted(rule, rule, card, [], moments[None], penalty)


def _describe(rule: Linear, rows: Sample, coordinates: tuple[int, int] | None) -> list[str]:
    return []
