"""From a table to a model: read, split, choose on the development rows, score on the test rows, refit."""

from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.conformal import Calibration
from ridgebeam.core.metrics import ratio_study
from ridgebeam.core.sketch import Sketch
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.auto.fitting import fit_auto
from ridgebeam.modeling.cards.diagnosis import residual_summary, verdict
from ridgebeam.modeling.cards.effects import Probe
from ridgebeam.modeling.cards.fields import BLANK_CARD, column_summaries, score_of
from ridgebeam.modeling.cards.leaks import leak_notices
from ridgebeam.modeling.fitted import Fitted, Progress
from ridgebeam.modeling.kept import KeptRows
from ridgebeam.modeling.knn import fit_knn
from ridgebeam.modeling.memory import Links, Memory
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.modeling.plain.fitting import fit_plain, pose_problem
from ridgebeam.modeling.rows.dataset import Dataset, load_dataset
from ridgebeam.modeling.rows.roles import Roles, assign_roles
from ridgebeam.modeling.rows.treatment import Treatment
from ridgebeam.modeling.rules import Linear, Neighbours
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.column import CONSTANT, EMPTY, FREE_TEXT, IDENTIFIER, Column
from ridgebeam.tables.learning import Mapper
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.table import Table, find_column

_CALIBRATION_ROWS, _NEIGHBOUR_ROWS_SCORED = 10_000, 2000


@np.errstate(all="ignore")  # overflow is caught where it matters, as a weight or a score that is not finite
def fit(
    table: Table, options: FitOptions, limits: Limits, progress: Progress | None = None, mapper: Mapper = map
) -> Trained:
    progress = progress or (lambda share, stage: None)
    progress(0.02, "reading")
    roles, learned, reasons = assign_roles(table, options, mapper)
    defaults = _checked_defaults(table, roles, reasons, options)
    progress(0.1, "splitting")
    dataset = load_dataset(table, roles, learned, options, mapper)
    if options.keep_rows:
        dataset.require_held("keep_rows=true")
    progress(0.15, "fitting")
    treatment, fitted = _train(dataset, options, limits, progress)
    progress(0.9, "scoring")

    space, rule, rows = dataset.intake.space, fitted.final, treatment.kept(dataset.sample)
    card: dict[str, Any] = BLANK_CARD | {
        "model": options.model,
        "version": 0,
        "target": roles.target.name,
        "rows": dataset.scan.size,
        "method": options.method,
        "target_transform": "log" if treatment.log else "none",
        "options": options.given(),
        "choices": [],
        "columns": column_summaries(learned.columns, reasons, space, defaults),
        **fitted.card,
    }
    scores, mean_factor, calibration = _assess(dataset, treatment, rows, fitted, card)
    probe = None
    if isinstance(rule, Linear) and options.feature_map != "linear":
        probe = Probe.of(rule, space, rows.inputs, fitted.coordinates)
    suspicious = options.feature_map == "auto" or (scores["train"].get("r2") or 0) > 0.99
    leaks = leak_notices(rows) if suspicious and roles.target.type == "number" else []
    card |= scores | (probe.describe(rule, space) if probe and isinstance(rule, Linear) else {})
    card["warnings"] = [
        *table.warnings,
        *dataset.scan.notices,
        *treatment.notices(dataset.sample, dataset.stream is not None),
        *fitted.notices,
        *leaks,
    ]

    hashes = np.concatenate(dataset.scan.hashes)
    hashes.sort()
    noted = [
        name for name, reason in reasons.items() if options.keep_rows and reason in (IDENTIFIER, FREE_TEXT)
    ]
    kept = KeptRows.of(rows, table, noted) if options.keep_rows or isinstance(rule, Neighbours) else None
    model = Model(
        card,
        space,
        defaults,
        roles.target,
        rule,
        treatment.log,
        mean_factor,
        calibration,
        Sketch.of(hashes),
        kept,
    )
    if fitted.moments is None or options.time or options.cv == "loo":
        return Trained(model, None)
    scan = dataset.scan
    memory = Memory(
        intake=dataset.intake,
        treatment=treatment,
        moments=fitted.moments,
        penalty=fitted.penalty,
        probe=probe,
        hashes=hashes,
        checksums=[f"{scan.checksum:x}"],
        links=None if dataset.stream else Links(scan.rows.hashes, scan.rows.keys),
        constants=_constants(table, [own for own in learned.columns if reasons.get(own.name) == CONSTANT]),
        designed_rows=card["rows"],
        designed_range=space.usual_range,
        target_total=rows.total(rows.target) * fitted.moments.rows.sum() / len(rows.target),
    )
    return Trained(model, memory)


def _train(
    dataset: Dataset, options: FitOptions, limits: Limits, progress: Progress
) -> tuple[Treatment, Fitted]:
    treatment = Treatment(options.target_transform == "log")
    if options.method == "knn":
        return treatment, fit_knn(dataset, treatment(dataset.sample), options, limits)
    if options.feature_map == "auto" and options.loss == "squared" and dataset.sample.columns:
        return fit_auto(dataset, options, limits, progress)
    return treatment, fit_plain(pose_problem(dataset, treatment, options, limits), dataset.sample.columns)


def _checked_defaults(
    table: Table, roles: Roles, reasons: dict[str, str], options: FitOptions
) -> dict[str, Any]:
    """Under the columns' own names. A column that turns out to be constant or empty needs none."""
    if not options.defaults:
        return {}
    given = {
        table.names[find_column(table.names, name, "defaults")]: value
        for name, value in options.defaults.items()
    }
    defaults = {column.name: given[column.name] for column in roles.features if column.name in given}
    for name in given.keys() - defaults.keys():
        if reasons[name] not in (CONSTANT, EMPTY):
            detail = f"defaults cannot apply to {name!r}, which is no feature: it is {reasons[name]}."
            raise InvalidInput("conflicting_options", detail, column=name)
    Reader(roles.features, defaults)
    return defaults


def _constants(table: Table, columns: list[Column]) -> list[tuple[Column, float]]:
    values = np.fmax.reduce(Reader(columns).read(next(table.batches())).values).tolist() if columns else []
    return [(column, value) for column, value in zip(columns, values, strict=True) if not np.isnan(value)]


def _assess(
    dataset: Dataset, treatment: Treatment, rows: Sample, fitted: Fitted, card: dict[str, Any]
) -> tuple[dict[str, Any], float, Calibration | None]:
    """The card's scores, the log of the factor from median to mean, and the intervals' calibration."""
    labels, log = dataset.intake.roles.target.type == "category", treatment.log
    in_test = rows.folds == dataset.intake.splitter.count
    test, sampled = rows.where(in_test), dataset.stream is not None
    if isinstance(fitted.final, Neighbours) and len(rows.target) > _NEIGHBOUR_ROWS_SCORED:
        rows, sampled = (
            rows.take(np.arange(0, len(in_test), len(in_test) // _NEIGHBOUR_ROWS_SCORED + 1)),
            True,
        )

    def mean_factor(some: Sample, outputs: Floats) -> float:
        """It makes the predictions add up to the targets. Other losses than squared estimate no mean."""
        wanted = log and card["loss"] in ("squared", "huber", None)
        return float(np.log(some.total(some.target) / some.total(np.exp(outputs)))) if wanted else 0.0

    outputs = fitted.final.predict(rows.inputs)
    factor = mean_factor(rows, outputs)
    shown, predicted = rows, np.exp(outputs + factor) if log else outputs
    aside = ", less those set aside" if len(in_test) < len(dataset.sample.target) else ""
    scores: dict[str, Any] = {
        "train": score_of(
            rows, predicted, f"{'A sample of the' if sampled else 'The'} training rows{aside}.", labels
        )
    }
    scores["verdict"] = verdict(card | scores, np.log(rows.target) if log else rows.target, outputs)

    calibration = None
    if len(test.target):
        shown, predicted = test, fitted.trial.predict(test.inputs)
        if not labels:
            some = slice(None, None, len(predicted) // _CALIBRATION_ROWS + 1)
            residuals = treatment.on_scale(test).target[some] - predicted[some]
            calibration = Calibration.of(
                predicted[some], residuals, dataset.intake.space.strangeness(test.inputs.take(some))
            )
        if log:
            development = rows.where(rows.folds < dataset.intake.splitter.count)
            predicted = np.exp(predicted + mean_factor(development, fitted.trial.predict(development.inputs)))
        which = (
            "The latest rows"
            if dataset.intake.roles.time
            else "A sample of the rows"
            if dataset.stream
            else "Rows"
        )
        scores["test"] = score_of(
            test, predicted, f"{which} held out before anything was chosen{aside}.", labels
        )
    if not labels:
        scores["ratio_study"] = ratio_study(shown.target, predicted, shown.weights)
        scores["residuals"] = residual_summary(
            shown.target, predicted, "test" if len(test.target) else "train"
        )
    scores["max_interval"] = calibration and calibration.rows / (calibration.rows + 1)
    return scores, factor, calibration
