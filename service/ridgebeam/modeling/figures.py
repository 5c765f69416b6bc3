"""Numbers as they go into JSON: one that is undefined is None."""

import math

import numpy as np

from ridgebeam.core.arrays import Floats


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def finite_list(values: Floats) -> list[float | None]:
    listed: list[float | None] = values.tolist()
    return listed if np.isfinite(values).all() else [finite(value) for value in values.tolist()]
