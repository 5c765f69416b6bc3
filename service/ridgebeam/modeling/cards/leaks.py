"""Columns that restate the target, alone or together: a score that rests on them means nothing."""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.modeling.sample import Sample

_ROWS, _MOST_COLUMNS, _LEAST_ROWS = 2000, 6, 30
_TOGETHER, _ALONE = 1e-4, 2e-3  # shares of the target's variance left unexplained


def leak_notices(rows: Sample) -> list[Notice]:
    """Look for a sum of a few columns, or a product, that gives the target."""
    numbers = [at for at, column in enumerate(rows.columns) if column.type == "number"]
    step = len(rows.target) // _ROWS + 1
    values, target = rows.inputs.values[::step, numbers], rows.target[::step]
    if len(target) < _LEAST_ROWS or len(rows.columns) < 2 or not numbers:
        return []
    positive = (values > 0).all(axis=0)
    scales = [(values, target)]
    if (target > 0).all():
        logs = np.log(values, out=values.copy(), where=positive)
        scales += [(logs, np.log(target)), (values, np.log(target))]
    for own_values, own_target in scales:
        if found := _restating(own_values, own_target):
            names = [rows.columns[numbers[at]].name for at in sorted(found)]
            verb = "restates" if len(names) == 1 else "together restate"
            message = f"{' and '.join(map(repr, names))} {verb} the target. If unknown at prediction time, exclude them."
            return [notice("possible_leak", message, columns=names)]
    return []


def _restating(values: Floats, target: Floats) -> list[int]:
    """Forward selection, and then the columns that the near-perfect fit cannot do without."""
    columns, left = values - values.mean(axis=0), target - target.mean()
    original, centred, total = columns.copy(), left.copy(), left @ left
    floor, chosen = 1e-12 * np.einsum("ij,ij->j", columns, columns), []
    for _ in range(min(3 * _MOST_COLUMNS, values.shape[1], len(target) // 4) if total else 0):
        squares = np.einsum("ij,ij->j", columns, columns)
        gains = (left @ columns) ** 2 / np.where(squares > floor, squares, np.inf)
        if not gains.any():
            break
        chosen.append(at := int(gains.argmax()))
        direction = columns[:, at] / np.sqrt(squares[at])
        left -= direction * (direction @ left)
        columns -= np.outer(direction, direction @ columns)
        if len(chosen) == 1 and left @ left < _ALONE * total and values.shape[1] > 2:
            return chosen
        if left @ left < _TOGETHER * total:
            picked = original[:, chosen] / np.linalg.norm(original[:, chosen], axis=0)
            parts = np.abs(np.linalg.lstsq(picked, centred)[0])
            needed = [at for at, part in zip(chosen, parts, strict=True) if part > 0.02 * np.sqrt(total)]
            return needed if len(needed) <= _MOST_COLUMNS else []
    return []
