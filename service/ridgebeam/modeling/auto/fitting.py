"""The default fit: the designed map, or the best plain model if that scores as well."""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import astuple, replace

from ridgebeam.core.moments import Moments
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.choices import describe_choices
from ridgebeam.modeling.auto.contest import Contest, hold_contest
from ridgebeam.modeling.auto.design import DESIGN_ROWS, Design, design
from ridgebeam.modeling.auto.evidence import ridge, tune
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.auto.place import find_coordinates
from ridgebeam.modeling.auto.target import choose_treatment
from ridgebeam.modeling.fitted import Fitted, Progress
from ridgebeam.modeling.plain.fitting import fit_plain, plain_errors
from ridgebeam.modeling.plain.problem import pose_problem
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rows.splitting import Splitter
from ridgebeam.modeling.rows.treatment import Treatment
from ridgebeam.modeling.sample import Sample
from ridgebeam.modeling.validation import Plan
from ridgebeam.schemas.conflicts import allows_curves
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits

_LEAST_ROWS, _MOST_COLUMNS = 30, 600  # outside these, only plain models are tried
_LARGE = 5000
_MOST_GROWTH = 1.25


def fit_auto(
    dataset: Dataset, options: FitOptions, limits: Limits, progress: Progress
) -> tuple[Treatment, Fitted]:
    splitter, curved = dataset.intake.splitter, allows_curves(options)
    rival = partial(plain_errors, dataset, options=options, limits=limits)
    treatment = choose_treatment(dataset, _development(dataset, dataset.sample), rival, options)
    rows = treatment(dataset.sample)
    development = _development(dataset, rows)
    plan = Plan.for_rows(splitter.scheme, rows, splitter.count + 1, options)
    choices = []
    if treatment.log and options.target_transform == "auto":
        choices.append("The target's logarithm was fitted, because errors grow with its size.")

    def plain() -> Fitted:
        return fit_plain(pose_problem(dataset, treatment, options, limits), rows.columns)

    def told(fitted: Fitted, *more: str) -> Fitted:
        return fitted._replace(card=fitted.card | {"choices": [*choices, *more]})

    if not (curved and plan.scored and _has_room(development)):
        if options.latitude:
            needs = f"{_LEAST_ROWS} rows or more, and fewer columns than rows or {_MOST_COLUMNS}"
            detail = f"A surface needs {needs}."
            raise InvalidInput("too_few_rows", detail)
        return treatment, told(plain())

    coordinates = find_coordinates(development, options)
    contest = hold_contest(development, plan, coordinates, rival, options, progress)
    progress(0.6, "refitting")
    if not (contest.won_outright() or options.latitude):
        fitted, (gain, doubt) = plain(), contest.gain()
        # A polynomial with many terms runs wild on new rows more often than a tie can show.
        terms = len(fitted.card["coefficients"])
        if fitted.card["degree"] == 1 or 10 * terms <= len(development.target) or gain < -doubt:
            return treatment, told(fitted, contest.summary("latter"))
    choices.append(contest.summary("former"))
    if contest.stopped_early:
        done, folds = len(contest.rounds), len(plan.scored)
        choices.append(f"Validation stopped after {done} of {folds} folds. cv={folds} scores them all.")
    treatment, fitted = _refit(dataset, rows, treatment, contest, coordinates, options)
    return treatment, told(fitted, *describe_choices(fitted, rows.columns))


def _development(dataset: Dataset, rows: Sample) -> Sample:
    """The rows that choices may be made on."""
    chosen = rows.folds < dataset.intake.splitter.count
    return rows.where(chosen if rows.weights is None else chosen & (rows.weights > 0))


def _has_room(sample: Sample) -> bool:
    rows = len(sample.target)
    narrow = len(sample.columns) < min(rows, _MOST_COLUMNS)
    return rows >= _LEAST_ROWS and narrow and bool(np.ptp(sample.target))


def _refit(
    dataset: Dataset,
    rows: Sample,
    treatment: Treatment,
    contest: Contest,
    coordinates: tuple[int, int] | None,
    options: FitOptions,
) -> tuple[Treatment, Fitted]:
    """The trial model takes in the development rows, and then the final one takes in all.

    A map made on a random share of many rows serves for all of them. Any other is designed again.
    """

    def grow(made: Design, to: Sample, afresh: bool) -> Design:
        if afresh:
            counted = to if to.weights is None else to.where(to.weights > 0)
            made = design(counted.thinned(DESIGN_ROWS), coordinates, made.penalty)
        return made.covering(to)

    unshuffled = bool(options.time or options.fold_column)
    made = grow(contest.design, _development(dataset, rows), unshuffled)
    trial = ridge(made.features, made.moments, contest.multiplier * made.penalty.lambdas())
    growth = len(rows.target) / len(made.learned)
    made = grow(made, rows, unshuffled or len(rows.target) < _LARGE)
    treatment = replace(treatment, trust=made.trust)
    moments = gather_whole(dataset, made.features, treatment) if dataset.stream else made.moments
    fitted = conclude(made.features, moments, replace(made.penalty, multiplier=contest.multiplier))
    card = fitted.card | contest.card(fitted.card["lambda"])
    ratio = 1.0 if unshuffled else _error_ratio(card["learning_curve"], growth)
    return treatment, fitted._replace(trial=trial, card=card, coordinates=coordinates, error_ratio=ratio)


def _error_ratio(learning_curve: list[dict[str, Any]], growth: float) -> float:
    """How errors shrink with `growth` times the rows, if the curve's last power law holds on."""
    before, after = learning_curve[-2:]
    if not (before["score"] and after["score"]):
        return 1.0
    power = np.log(after["score"] / before["score"]) / np.log(after["rows"] / before["rows"])
    return float(min(growth, _MOST_GROWTH) ** (np.clip(power, -1, 0) / 2))


def gather_whole(dataset: Dataset, features: FeatureMap, treatment: Treatment) -> Moments:
    """The moments of all the rows together: a matrix this large for each fold would be wasted."""
    intake = replace(dataset.intake, splitter=Splitter("folds", 1, 0.0, 0, copies_linked=False))
    sample = dataset.sample._replace(folds=np.zeros_like(dataset.sample.folds))
    return dataset._replace(intake=intake, sample=sample).gather(features, treatment)[0]


def conclude(features: FeatureMap, moments: Moments, penalty: Penalty) -> Fitted:
    """Tune the λs once more, on all the moments, and solve. An update ends here too."""
    penalty = tune(moments, penalty, 1)
    lambdas = penalty.multiplier * penalty.lambdas()
    rule, typical = ridge(features, moments, lambdas), float(np.exp(np.log(lambdas).mean()))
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
    one_part = Moments(*(np.asarray(own)[None] for own in astuple(moments)))
    return Fitted(rule, rule, card, [], one_part, penalty)
