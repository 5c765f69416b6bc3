"""The losses, as functions of the residual r = truth − predicted."""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.metrics import weighted_quantile


def slopes(loss: str, parameter: float) -> tuple[float, float]:
    """A robust loss's slope far below and far above 0. `parameter` is the quantile, or Huber's δ."""
    if loss == "quantile":
        return parameter - 1, parameter
    return (-2 * parameter, 2 * parameter) if loss == "huber" else (-1.0, 1.0)


def row_losses(residuals: Floats, loss: str, parameter: float) -> Floats:
    """r², |r|, the pinball loss, or Huber's: r² within δ and 2δ|r| − δ² beyond. Any shape."""
    if loss == "squared":
        return residuals * residuals
    if loss == "huber":
        clipped = residuals.clip(-parameter, parameter)
        losses: Floats = clipped * (2 * residuals - clipped)
        return losses
    below, above = slopes(loss, parameter)
    return np.maximum(below * residuals, above * residuals)


def robust_scale(residuals: Floats, weights: Floats | None = None) -> float:
    """The standard deviation that the median absolute deviation implies for normal residuals (n,).

    Where most residuals are equal it is that of the others, and where all are it is 1.
    """
    sizes = np.abs(residuals - weighted_quantile(residuals, weights))
    typical = weighted_quantile(sizes, weights) or weighted_quantile(sizes[sizes > 0])
    return typical / 0.6744897501960817 if typical > 0 else 1.0


def default_delta(residuals: Floats, weights: Floats | None = None) -> float:
    """Huber's δ that keeps 95% of least squares' efficiency on normal noise."""
    scale = robust_scale(residuals, weights)
    deviations = np.abs(residuals - weighted_quantile(residuals, weights))
    most_are_equal = weighted_quantile(deviations, weights) == 0
    return 1.35 * scale * (1e-6 if most_are_equal else 1)  # the others are then outliers, not the noise
