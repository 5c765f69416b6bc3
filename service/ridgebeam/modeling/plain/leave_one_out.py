"""Leave-one-out scores. Rows that must stay together are left out together."""

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.ridge import leave_out_errors
from ridgebeam.core.selection import Scores
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.plain.from_moments import MomentTrainer
from ridgebeam.modeling.plain.from_rows import RowTrainer, Trainer
from ridgebeam.modeling.rows.splitting import MOST_FOLDS
from ridgebeam.modeling.sample import Sample

_REFITS, _REFIT_WORK = 1000, 2e9  # up to here, standardising anew for every row is affordable
_LARGEST_GROUP = 100


def leave_one_out(trainer: Trainer, rows: Sample, groups: Ints, parameter: float, grid: Floats) -> Scores:
    """`rows` are the development rows, and `groups` numbers them from 0."""
    options, features = trainer.options, trainer.features
    rows, count = rows._replace(folds=groups), int(groups.max()) + 1
    by_rows = RowTrainer(features, options, trainer.solver, rows, parameter)
    shares = np.bincount(groups, by_rows.weights).astype(float)
    # The closed form keeps one scaling for all rows, which matters only to a penalty on standardised terms.
    scaling_matters = options.standardize and grid.any()
    affordable = count <= _REFITS and count * features.size**3 <= _REFIT_WORK
    has_closed_form = (
        trainer.solver == "direct" and not options.max_norm and np.bincount(groups).max() <= _LARGEST_GROUP
    )

    if has_closed_form and not (scaling_matters and affordable):
        design = by_rows.design(np.ones(count))
        centred_by = np.sqrt(design.weights) if options.intercept == "free" else None
        errors, fitted = leave_out_errors(*design.rooted(), groups, grid, centred_by)
        losses, train = errors / shares[:, None], fitted / shares.sum()
        # A row that alone decides a weight, such as the only one of its level, needs a real refit.
        doubtful = np.flatnonzero(np.isnan(errors).any(axis=1))
        if len(doubtful) and (len(doubtful) <= 50 or grid.max() == 0):
            losses[doubtful] = by_rows.validate(_all_but(doubtful, count), doubtful.tolist(), grid)[0]
        return Scores(losses[shares > 0], train, shares[shares > 0])

    if count > MOST_FOLDS:
        detail = f"cv=loo would take {count:,} refits here, and the limit is {MOST_FOLDS:,}."
        raise InvalidInput("too_many_folds", f"{detail} Only ridge in closed form does without them.")
    refitter: Trainer = by_rows
    if isinstance(trainer, MomentTrainer) and count * features.size**2 <= 2e7:
        refitter = trainer._replace(
            parts=features.gather(rows.inputs, rows.target, rows.weights, groups, count)
        )
    scored = np.flatnonzero(shares)
    losses, train = refitter.validate(_all_but(scored, count), scored.tolist(), grid)
    return Scores(losses, train.mean(axis=0), shares[scored])


def _all_but(left_out: Ints, count: int) -> Floats:
    return np.asarray(np.arange(count) != left_out[:, None], float)
