"""Scoring a fit on its training and test rows, which also sets its intervals and its mean."""

from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.conformal import Calibration
from ridgebeam.core.metrics import ratio_study
from ridgebeam.modeling.cards.diagnosis import residual_summary, verdict
from ridgebeam.modeling.cards.fields import score_of
from ridgebeam.modeling.fitted import Fitted
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rules import Neighbours
from ridgebeam.modeling.sample import Sample

_CALIBRATION_ROWS, _NEIGHBOUR_ROWS_SCORED = 10_000, 2000


class Assessment(NamedTuple):
    scores: dict[str, Any]  # fields of the card
    log_mean_factor: float
    calibration: Calibration | None


def assess(dataset: Dataset, rows: Sample, fitted: Fitted, card: dict[str, Any]) -> Assessment:
    """`rows` are the dataset's sample less any that were set aside, with their targets as given."""
    intake, log = dataset.intake, card["target_transform"] == "log"
    labels = intake.roles.target.type == "category"
    wants_mean = log and card["loss"] not in ("absolute", "quantile")
    aside = ", less those set aside" if len(rows.target) < len(dataset.sample.target) else ""

    train = rows.thinned(_NEIGHBOUR_ROWS_SCORED) if isinstance(fitted.final, Neighbours) else rows
    outputs = fitted.final.predict(train.inputs)
    factor = _log_mean_factor(train, outputs) if wants_mean else 0.0
    shown, predicted = train, np.exp(outputs + factor) if log else outputs
    which = "The" if train is rows and not dataset.stream else "A sample of the"
    scores = {"train": score_of(train, predicted, f"{which} training rows{aside}.", labels)}
    scores["verdict"] = verdict(card | scores, np.log(train.target) if log else train.target, outputs)

    in_test, calibration = rows.folds == intake.splitter.count, None
    if in_test.any():
        shown = rows.where(in_test)
        predicted = fitted.trial.predict(shown.inputs)
        calibration = None if labels else _calibrate(dataset, shown, predicted, log, fitted.error_ratio)
        if wants_mean:
            development = train.where(train.folds < intake.splitter.count)
            predicted += _log_mean_factor(development, fitted.trial.predict(development.inputs))
        predicted = np.exp(predicted) if log else predicted
        which = "A sample of the rows" if dataset.stream else "Rows"
        covers = f"{'The latest rows' if intake.roles.time else which} held out before anything was chosen"
        scores["test"] = score_of(shown, predicted, f"{covers}{aside}.", labels)

    more: dict[str, Any] = {"max_interval": calibration and calibration.rows / (calibration.rows + 1)}
    if not labels:
        more["ratio_study"] = ratio_study(shown.target, predicted, shown.weights)
        more["residuals"] = residual_summary(shown.target, predicted, "test" if "test" in scores else "train")
    return Assessment(scores | more, factor, calibration)


def _log_mean_factor(rows: Sample, outputs: Floats) -> float:
    """What makes a log model's predictions add up to the targets."""
    return float(np.log(rows.total(rows.target) / rows.total(np.exp(outputs))))


def _calibrate(dataset: Dataset, test: Sample, outputs: Floats, log: bool, ratio: float) -> Calibration:
    some = slice(None, None, len(outputs) // _CALIBRATION_ROWS + 1)
    residuals = (np.log(test.target[some]) if log else test.target[some]) - outputs[some]
    residuals *= ratio
    return Calibration.of(outputs[some], residuals, dataset.intake.space.strangeness(test.inputs.take(some)))
