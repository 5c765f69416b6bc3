"""The values of λ to try: the user's, or a grid scaled to the data."""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.modeling.plain.from_rows import Trainer
from ridgebeam.modeling.plain.solvers import CLOSED_FORM
from ridgebeam.modeling.validation import Plan
from ridgebeam.schemas.options import FitOptions


def given_grid(options: FitOptions) -> Floats | None:
    """Simplest model first."""
    if options.max_norm:
        return np.array(sorted(set(options.max_norm)))
    if options.lambda_:
        return np.array(sorted(set(options.lambda_), reverse=True))
    return np.zeros(1) if options.penalty == "none" else None


def scaled_grid(trainer: Trainer, plan: Plan) -> Floats:
    options = trainer.options
    squares, pull, curvature = trainer.scales(plan.development)
    if not (squares := squares[squares > 0]).size:
        return np.ones(1)
    if options.l1_share and pull.any():  # from where every weight is 0
        top = np.abs(pull).max() / max(options.l1_share, 1e-3)
        if options.loss != "squared":
            return _falling(2 * top, top * 1e-3, 12)
        crowded = len(pull) > plan.sizes.sum()  # the path's far end would only interpolate, at great cost
        return _falling(top, top * (1e-2 if crowded else 1e-4), 50)
    top, typical = curvature * squares.sum(), curvature * squares.min()
    if trainer.solver in CLOSED_FORM:  # a λ costs next to nothing, so try all that float64 can tell apart
        return _falling(1e3 * top, 1e-13 * typical, 72)
    return _falling(10 * top, 1e-4 * typical, 25 if options.loss == "squared" else 12)


def extension(grid: Floats, downwards: bool) -> Floats:
    """Three more decades, past the end where the best score lay."""
    high, low = (0.3 * grid[-1], 1e-3 * grid[-1]) if downwards else (1e3 * grid[0], 3 * grid[0])
    return _falling(high, low, 6)


def _falling(high: float, low: float, count: int) -> Floats:
    return np.asarray(high * (low / high) ** (np.arange(count) / (count - 1)))
