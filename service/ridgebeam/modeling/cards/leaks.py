"""Columns that restate the target, alone or together: a score that rests on them means nothing."""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.modeling.sample import Sample

_ROWS, _CELLS, _MOST_COLUMNS, _LEAST_ROWS = 1000, 200_000, 6, 30
_TOGETHER, _ALONE = 1e-4, 2e-3  # shares of the target's variance left unexplained


def leak_notices(rows: Sample) -> list[Notice]:
    """Look for a sum of a few columns, or a product, that gives the target."""
    numbers = [at for at, column in enumerate(rows.columns) if column.type == "number"]
    step = len(rows.target) // min(_ROWS, max(_CELLS // len(rows.columns), 100)) + 1 if numbers else 1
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
            advice = "Exclude what is not known at prediction time."
            message = f"{' and '.join(map(repr, names))} {verb} the target. {advice}"
            return [notice("possible_leak", message, columns=names)]
    return []


def _restating(values: Floats, target: Floats) -> list[int]:
    """Forward selection, and then the columns that the near-perfect fit cannot do without."""
    columns, centred = values - values.mean(axis=0), target - target.mean()
    squares, total = np.einsum("ij,ij->j", columns, columns), centred @ centred
    lengths, pulls, left = np.sqrt(squares), centred @ columns, total
    directions, chosen = np.empty((0, len(target))), list[int]()
    while total and len(chosen) < min(2 * _MOST_COLUMNS, len(target) // 4):
        gains = pulls**2 / np.where(squares > 1e-10 * lengths**2, squares, np.inf)
        if not gains.max() > left / _MOST_COLUMNS**2:  # what is left is no sum of a few columns
            break
        chosen.append(at := int(gains.argmax()))
        direction = columns[:, at] - directions @ columns[:, at] @ directions
        direction /= np.linalg.norm(direction)
        overlaps, directions = direction @ columns, np.vstack([directions, direction])
        pulls, squares, left = (
            pulls - overlaps * (direction @ centred),
            squares - overlaps**2,
            left - gains[at],
        )
        if len(chosen) == 1 and left < _ALONE * total and values.shape[1] > 2:
            return chosen
        if left < _TOGETHER * total:
            parts = np.abs(np.linalg.lstsq(columns[:, chosen] / lengths[chosen], centred)[0])
            needed = [at for at, part in zip(chosen, parts, strict=True) if part > 0.02 * np.sqrt(total)]
            return needed if len(needed) <= _MOST_COLUMNS else []
    return []
