"""From a table to a model: read, split, choose on the development rows, score on the test rows, refit."""

from typing import Any

import numpy as np

from ridgebeam.core.sketch import Sketch
from ridgebeam.core.threads import taking_cores_from_blas
from ridgebeam.modeling.auto.fitting import fit_auto
from ridgebeam.modeling.cards.assessment import assess
from ridgebeam.modeling.cards.effects import Probe
from ridgebeam.modeling.cards.fields import BLANK_CARD, column_summaries
from ridgebeam.modeling.cards.leaks import leak_notices
from ridgebeam.modeling.fitted import Fitted, Progress
from ridgebeam.modeling.kept import KeptRows
from ridgebeam.modeling.knn import fit_knn
from ridgebeam.modeling.memory import Memory
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.modeling.plain.fitting import fit_plain
from ridgebeam.modeling.plain.problem import pose_problem
from ridgebeam.modeling.rows.adding import Links, read_constants
from ridgebeam.modeling.rows.dataset import Dataset, load_dataset
from ridgebeam.modeling.rows.roles import assign_roles, checked_defaults
from ridgebeam.modeling.rows.treatment import Treatment, set_aside_notices
from ridgebeam.modeling.rules import Linear, Neighbours
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.column import CONSTANT, FREE_TEXT, IDENTIFIER
from ridgebeam.tables.learning import Mapper
from ridgebeam.tables.table import Table


@taking_cores_from_blas()
@np.errstate(all="ignore")  # overflow is caught where it matters, as a weight or a score that is not finite
def fit(
    table: Table, options: FitOptions, limits: Limits, progress: Progress | None = None, mapper: Mapper = map
) -> Trained:
    progress = progress or (lambda share, stage: None)
    progress(0.02, "reading")
    roles, learned, reasons = assign_roles(table, options, mapper)
    defaults = checked_defaults(table, roles, reasons, options)
    progress(0.1, "splitting")
    dataset = load_dataset(table, roles, learned, options, mapper)
    progress(0.15, "fitting")
    treatment, fitted = _train(dataset, options, limits, progress)
    progress(0.9, "scoring")

    space, scan, rule, rows = dataset.intake.space, dataset.scan, fitted.final, treatment.kept(dataset.sample)
    card: dict[str, Any] = BLANK_CARD | {
        "model": options.model,
        "version": 0,
        "target": roles.target.name,
        "rows": scan.size,
        "method": options.method,
        "target_transform": "log" if treatment.log else "none",
        "options": options.given(),
        "choices": [],
        "columns": column_summaries(learned.columns, reasons, space, rows, defaults),
        **fitted.card,
    }
    scores, mean_factor, calibration = assess(dataset, rows, fitted, card)
    card |= scores
    probe = None
    if isinstance(rule, Linear) and options.feature_map != "linear":
        probe = Probe.of(rule, space, rows.inputs, fitted.coordinates)
        card |= probe.describe(rule, space)
    card["warnings"] = [*table.warnings, *scan.notices, *set_aside_notices(dataset, rows), *fitted.notices]
    if roles.target.type == "number" and (options.feature_map == "auto" or (card["train"]["r2"] or 0) > 0.99):
        card["warnings"] += leak_notices(rows)

    kept = None
    if options.keep_rows or isinstance(rule, Neighbours):
        notes = [name for name, reason in reasons.items() if reason in (IDENTIFIER, FREE_TEXT)]
        kept = KeptRows.of(rows, table, notes if options.keep_rows else [])
    model = Model(
        card=card,
        space=space,
        defaults=defaults,
        target=roles.target,
        rule=rule,
        log=treatment.log,
        log_mean_factor=mean_factor,
        calibration=calibration,
        sketch=Sketch.of(scan.hashes),
        kept=kept,
    )
    if fitted.moments is None or options.time or options.cv == "loo":
        return Trained(model, None)
    constant = [own for own in learned.columns if reasons.get(own.name) == CONSTANT]
    memory = Memory(
        intake=dataset.intake,
        treatment=treatment,
        moments=fitted.moments,
        penalty=fitted.penalty,
        probe=probe,
        hashes=scan.hashes,
        recent=scan.hashes[:0].copy(),
        checksums=[f"{scan.checksum:x}"],
        links=None if dataset.stream else Links(scan.rows.hashes, scan.rows.keys),
        constants=read_constants(table, constant),
        designed_rows=scan.size,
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
