"""The default fit: the designed map, or the best plain model if that scores as well."""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import astuple, replace

from ridgebeam.core.arrays import Ints
from ridgebeam.core.moments import Moments
from ridgebeam.core.threads import taking_cores_from_blas
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.choices import describe_choices
from ridgebeam.modeling.auto.contest import DESIGN_ROWS, LARGE, Contest, hold_contest
from ridgebeam.modeling.auto.design import Design, design
from ridgebeam.modeling.auto.evidence import ridge, tune
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.auto.place import find_coordinates
from ridgebeam.modeling.auto.target import choose_treatment
from ridgebeam.modeling.fitted import Fitted, Progress
from ridgebeam.modeling.plain.fitting import fit_plain, plain_errors, pose_problem
from ridgebeam.modeling.plain.search import Plan
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rows.splitting import Splitter
from ridgebeam.modeling.rows.treatment import Treatment
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.conflicts import allows_curves
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits

_LEAST_ROWS, _MOST_COLUMNS = 30, 600  # outside these, only plain models are tried


@taking_cores_from_blas()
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
            detail = (
                f"A surface needs {_LEAST_ROWS} rows or more, and fewer columns than rows or {_MOST_COLUMNS}."
            )
            raise InvalidInput("too_few_rows", detail)
        return treatment, told(plain())

    coordinates = find_coordinates(development, options)
    contest = hold_contest(development, plan, coordinates, rival, options, progress)
    progress(0.6, "refitting")
    if not (contest.won_outright(options) or options.latitude):
        fitted = plain()
        # A polynomial with many terms runs wild on new rows more often than a tie can show.
        sprawling = fitted.card["degree"] > 1 and 10 * len(fitted.card["coefficients"]) > len(
            development.target
        )
        if not sprawling or contest.gain < -contest.doubt:
            return treatment, told(fitted, contest.summary("latter"))
    treatment, fitted = _refit(dataset, rows, treatment, contest, coordinates, options)
    return treatment, told(fitted, contest.summary("former"), *describe_choices(fitted, rows.columns))


def _development(dataset: Dataset, rows: Sample) -> Sample:
    """The rows that choices may be made on."""
    chosen = rows.folds < dataset.intake.splitter.count
    return rows.where(chosen if rows.weights is None else chosen & (rows.weights > 0))


def _has_room(sample: Sample) -> bool:
    rows = len(sample.target)
    return (
        rows >= _LEAST_ROWS and len(sample.columns) < min(rows, _MOST_COLUMNS) and bool(np.ptp(sample.target))
    )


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

    def grow(made: Design, learned: Ints, to: Sample, afresh: bool) -> Design:
        if afresh:
            some = (to if to.weights is None else to.where(to.weights > 0)).thinned(DESIGN_ROWS)
            made, learned = design(some, coordinates), some.places
        return made.with_rows(to.where(~np.isin(to.places, learned)))._replace(parts=[])

    card = contest.card()
    contest.design.parts.clear()  # several large matrices, which only the card needed
    unshuffled = bool(options.time or options.fold_column)
    development = _development(dataset, rows)
    made = grow(contest.design, contest.learned, development, unshuffled)
    trial = made.solve(contest.multiplier)
    made = grow(made, development.places, rows, unshuffled or len(rows.target) < LARGE)
    treatment = replace(treatment, trust=made.trust)
    moments = gather_whole(dataset, made.features, treatment) if dataset.stream else made.moments
    fitted = conclude(made.features, moments, replace(made.penalty, multiplier=contest.multiplier))
    for candidate in card["cv"]["curve"]:
        candidate["lambda"] *= fitted.card["lambda"]
    return treatment, fitted._replace(trial=trial, card=fitted.card | card, coordinates=coordinates)


def gather_whole(dataset: Dataset, features: FeatureMap, treatment: Treatment) -> Moments:
    """The moments of all the rows together: a matrix this large for each fold would be wasted."""
    intake = replace(dataset.intake, splitter=Splitter("folds", 1, 0.0, 0, copies_linked=False))
    sample = dataset.sample._replace(folds=np.zeros_like(dataset.sample.folds))
    return dataset._replace(intake=intake, sample=sample).gather(features, treatment)[0]


@taking_cores_from_blas()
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
    return Fitted(
        rule, rule, card, [], Moments(*(np.asarray(own)[None] for own in astuple(moments))), penalty
    )
