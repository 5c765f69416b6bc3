"""Names for the kinds of array. Shapes are given where they are used: n rows, p terms, L values of λ."""

from typing import Any

import numpy as np

Floats = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Ints = np.ndarray[tuple[Any, ...], np.dtype[np.intp]]
Flags = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]
Hashes = np.ndarray[tuple[Any, ...], np.dtype[np.uint64]]
