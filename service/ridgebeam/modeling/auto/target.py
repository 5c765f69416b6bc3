"""What is done to the target: the screen's findings, checked against the options and the plain models."""

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats
from ridgebeam.modeling.auto.contest import PlainErrors
from ridgebeam.modeling.auto.screen import screen_target
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rows.treatment import Screen, Treatment
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.conflicts import allows_curves
from ridgebeam.schemas.options import FitOptions

_TRIED_ROWS, _SCORED_ROWS = 400, 50
_ANY_POSITIVE = Screen(Linear([], 0.0, np.empty(0), np.empty(0)), True, -1e300, 1e300)


def choose_treatment(
    dataset: Dataset, development: Sample, rival: PlainErrors, options: FitOptions
) -> Treatment:
    found = screen_target(development, dataset.intake.roles.target.name)
    found = _checked_against_polynomials(found, development, rival)
    log = found.log if options.target_transform == "auto" else options.target_transform == "log"
    zeros = np.mean(dataset.sample.target <= 0)
    if not allows_curves(options):  # options that describe one plain model are taken to mean every row
        return Treatment(log and (options.target_transform == "log" or not zeros))
    if log and zeros <= 0.1 and not (found.screen and found.screen.log):
        return Treatment(True, _ANY_POSITIVE)
    return replace(found, log=log)


def _checked_against_polynomials(found: Treatment, development: Sample, rival: PlainErrors) -> Treatment:
    """The screen's rough model cannot follow an exact polynomial, and takes its misses for faults."""
    sound = found.screen.passes(development) if found.screen else np.ones(len(development.target), bool)
    sample = development.where(sound).thinned(_TRIED_ROWS)
    if (not found.log and sound.all()) or not np.ptp(sample.folds):
        return found
    error = _validation_errors(sample, rival)[0].mean()
    variance = np.ptp(np.quantile(sample.target, [0.16, 0.84])) ** 2 / 4  # one huge sale must not inflate it
    if error > 0.05 * variance:
        return found
    if found.log:
        errors, targets = _validation_errors(Treatment(log=True)(sample), rival)
        found = replace(found, log=bool(np.mean(errors * np.exp(2 * targets)) < 2 * error))
    if not sound.all() and np.median(rival(sample, development.where(~sound))) < 9 * error + 1e-6 * variance:
        found = replace(found, screen=None)
    return found


def _validation_errors(sample: Sample, rival: PlainErrors) -> tuple[Floats, Floats]:
    """The best plain model's squared errors on as many folds as it takes to judge by, and their targets."""
    errors = targets = np.empty(0)
    for fold in np.unique(sample.folds)[::-1]:
        held_out = sample.where(sample.folds == fold)
        errors = np.append(errors, rival(sample.where(sample.folds != fold), held_out))
        targets = np.append(targets, held_out.target)
        if len(errors) >= _SCORED_ROWS:
            break
    return errors, targets
