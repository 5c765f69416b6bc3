"""The values of λ to try: the user's, or a grid scaled to the data."""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.losses import robust_scale, slopes
from ridgebeam.modeling.plain.trainers import CLOSED_FORM, MomentTrainer, Trainer
from ridgebeam.schemas.options import FitOptions


def given_grid(options: FitOptions) -> Floats | None:
    """Simplest model first."""
    if options.max_norm:
        return np.array(sorted(set(options.max_norm)))
    if options.lambda_:
        return np.array(sorted(set(options.lambda_), reverse=True))
    return np.zeros(1) if options.penalty == "none" else None


def scaled_grid(trainer: Trainer, members: Floats) -> Floats:
    options = trainer.options
    if isinstance(trainer, MomentTrainer):
        system = trainer.system(members[None])
        squares, pull, firmness = system.gram[0].diagonal(), 2 * system.cross[0], 1.0
    else:
        design, target, weights = trainer.design(members)
        squares, gradient, firmness = design.squares(weights), 2 * target, 1.0
        if options.loss != "squared":
            below, above = slopes(options.loss, trainer.parameter)
            gradient = (
                np.clip(gradient, below, above)
                if options.loss == "huber"
                else np.where(target > 0, above, below)
            )
            firmness = min(
                (above - below) / 5 / robust_scale(target), 1 if options.loss == "huber" else np.inf
            )
        pull = design.transposed_times((weights * gradient)[:, None])
    if not (squares := squares[squares > 0]).size:
        return np.ones(1)
    if options.l1_share and pull.any():  # from where every weight is 0
        top = np.abs(pull).max() / max(options.l1_share, 1e-3)
        return (
            _falling(top, top * 1e-4, 50) if options.loss == "squared" else _falling(2 * top, top * 1e-3, 12)
        )
    top, typical = firmness * squares.sum(), firmness * squares.min()
    if trainer.solver in CLOSED_FORM:  # a λ costs next to nothing, so try all that float64 can tell apart
        return _falling(1e3 * top, 1e-13 * typical, 72)
    return _falling(10 * top, 1e-4 * typical, 25 if options.loss == "squared" else 12)


def extension(grid: Floats, downwards: bool) -> Floats:
    """Three more decades, past the end where the best score lay."""
    high, low = (0.3 * grid[-1], 1e-3 * grid[-1]) if downwards else (1e3 * grid[0], 3 * grid[0])
    return _falling(high, low, 6)


def _falling(high: float, low: float, count: int) -> Floats:
    return np.asarray(high * (low / high) ** (np.arange(count) / (count - 1)))
