"""Leave-one-out scores. Rows that must stay together are left out together."""

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.ridge import leave_out_errors
from ridgebeam.core.selection import Scores
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.plain.from_moments import MomentTrainer
from ridgebeam.modeling.plain.from_rows import RowTrainer, Trainer
from ridgebeam.modeling.rows.dataset import gather
from ridgebeam.modeling.rows.splitting import MOST_FOLDS
from ridgebeam.modeling.sample import Sample

_REFITS, _REFIT_WORK = 1000, 2e9  # up to here, standardising anew for every row is affordable
_LARGEST_GROUP = 100
_MOMENT_CELLS = 3e7


def leave_one_out(trainer: Trainer, rows: Sample, groups: Ints, parameter: float, grid: Floats) -> Scores:
    """`rows` are the development rows, and `groups` numbers them from 0."""
    options, features = trainer.options, trainer.features
    rows, count = rows._replace(folds=groups), int(groups.max()) + 1
    by_rows = RowTrainer(features, options, trainer.solver, rows, parameter)
    shares = np.bincount(groups, by_rows.weights).astype(float)
    # The closed form keeps one scaling for all rows, which matters only to a penalty on standardised terms.
    scaling_matters = options.standardize and grid.any()
    affordable = count <= _REFITS and count * features.size**3 <= _REFIT_WORK
    has_closed_form = trainer.solver == "direct" and not options.max_norm
    small_groups = np.bincount(groups).max() <= _LARGEST_GROUP

    if has_closed_form and small_groups and not (scaling_matters and affordable):
        design = by_rows.design(np.ones(count))
        centred_by = np.sqrt(design.weights) if options.intercept == "free" else None
        errors, fitted = leave_out_errors(*design.rooted(), groups, grid, centred_by)
        losses, train = errors / shares[:, None], fitted / shares.sum()
        # A row that alone decides a weight, such as the only one of its level, needs a real refit.
        doubtful = np.flatnonzero(np.isnan(errors).any(axis=1))
        if len(doubtful) and (len(doubtful) <= 50 or grid.max() == 0):
            losses[doubtful] = _refit_without(doubtful, trainer, by_rows, grid)[0]
        return Scores(losses[shares > 0], train, shares[shares > 0])

    if count > MOST_FOLDS:
        detail = f"cv=loo would take {count:,} refits here, and the limit is {MOST_FOLDS:,}."
        raise InvalidInput("too_many_folds", f"{detail} Only ridge in closed form does without them.")
    scored = np.flatnonzero(shares)
    losses, train = _refit_without(scored, trainer, by_rows, grid)
    return Scores(losses, train.mean(axis=0), shares[scored])


def _refit_without(groups: Ints, trainer: Trainer, by_rows: RowTrainer, grid: Floats) -> Floats:
    """The losses (2, groups, L) with each of these groups left out in turn."""
    rows, features, count = by_rows.rows, trainer.features, len(groups)
    total = int(rows.folds.max()) + 1
    if not isinstance(trainer, MomentTrainer) or count * features.size**2 > _MOMENT_CELLS:
        return by_rows.validate((np.arange(total) != groups[:, None]).astype(float), groups.tolist(), grid)
    part_of = np.full(total, count)  # all the other groups make one last part
    part_of[groups] = np.arange(count)
    parts = gather(features, rows._replace(folds=part_of[rows.folds]), count + 1)
    return trainer._replace(parts=parts).validate(1 - np.eye(count, count + 1), list(range(count)), grid)
