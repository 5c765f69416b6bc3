"""What each column does to the prediction, for the card."""

from typing import Any

import msgspec
import numpy as np

from ridgebeam.core.arrays import Flags, Floats
from ridgebeam.features.block import Inputs
from ridgebeam.features.inputs import InputSpace
from ridgebeam.modeling.figures import finite_list
from ridgebeam.modeling.rules import Linear

_ROWS, _POINTS, _LEVELS, _COLUMNS, _MAP_STEPS = 2000, 25, 30, 100, 40


class Area(msgspec.Struct, frozen=True):
    columns: tuple[int, int]  # latitude, longitude
    axes: Floats  # (2, steps)
    near: Flags  # (steps, steps): where there were sales


class Probe(msgspec.Struct, frozen=True):
    """Where to look at a model. It outlives the rows, so that an updated model can be described too."""

    columns: list[int]  # most important first
    importances: list[float]
    grids: list[Floats]
    area: Area | None

    @classmethod
    def of(
        cls, rule: Linear, space: InputSpace, inputs: Inputs, coordinates: tuple[int, int] | None
    ) -> Probe:
        some = inputs.take(slice(None, None, len(inputs.values) // _ROWS + 1))
        sizes = np.abs(rule.contributions(some)).mean(axis=0)
        columns = np.argsort(-sizes, kind="stable")[:_COLUMNS].tolist()
        grids = [_grid(some, at, space) for at in columns]
        area = coordinates and _area(inputs.values[:, list(coordinates)], coordinates)
        return cls(columns, (sizes[columns] / (sizes.sum() or 1)).tolist(), grids, area)

    def describe(self, rule: Linear, space: InputSpace) -> dict[str, Any]:
        """An effect is the change from a typical row when one column alone is varied."""
        ends = np.cumsum([len(grid) for grid in self.grids], dtype=np.intp)
        rows = np.tile(space.typical, (sum(map(len, self.grids)) + 1, 1))
        for at, grid, end in zip(self.columns, self.grids, ends, strict=True):
            rows[end - len(grid) : end, at] = grid
        outputs = rule.predict(Inputs(rows, None))
        changes = np.split(outputs - outputs[-1], ends)
        effects = [
            {
                "column": space.columns[at].name,
                "importance": importance,
                "values": [space.columns[at].show(value) for value in grid.tolist()],
                "effects": finite_list(change),
            }
            for at, importance, grid, change in zip(
                self.columns, self.importances, self.grids, changes, strict=False
            )
        ]
        return {"effects": effects, "surface": self.area and _surface(self.area, rule, space)}


def _grid(inputs: Inputs, at: int, space: InputSpace) -> Floats:
    cells = inputs.values[:, at] if inputs.missing is None else inputs.values[~inputs.missing[:, at], at]
    distinct, counts = np.unique(cells, return_counts=True)
    if space.categories[at]:
        return distinct[np.sort(np.argsort(-counts, kind="stable")[:_LEVELS])]
    if len(distinct) < 3 or (len(distinct) <= _POINTS and (distinct == distinct.round()).all()):
        return distinct
    none = counts[0] > len(cells) / 5 and distinct[0] == 0  # a zero that means "none" stands apart
    low, high = np.quantile(cells[cells > 0] if none else cells, [0.005, 0.995])
    return np.asarray(np.unique(np.append(np.linspace(low, high, _POINTS), distinct[:1] if none else low)))


def _area(places: Floats, columns: tuple[int, int]) -> Area:
    low, high = np.quantile(places, [0.001, 0.999], axis=0)
    edges = np.linspace(low, high, _MAP_STEPS + 1).T
    counts = np.pad(np.histogram2d(places[:, 0], places[:, 1], list(edges))[0], 1)
    nearby = np.lib.stride_tricks.sliding_window_view(counts, (3, 3)).sum(axis=(2, 3))
    return Area(columns, (edges[:, 1:] + edges[:, :-1]) / 2, nearby >= 3)


def _surface(area: Area, rule: Linear, space: InputSpace) -> dict[str, Any]:
    rows = np.tile(space.typical, (area.near.size, 1))
    rows[:, list(area.columns)] = np.stack(np.meshgrid(*area.axes, indexing="ij"), axis=-1).reshape(-1, 2)
    outputs = rule.predict(Inputs(rows, None)).reshape(area.near.shape)
    effects = np.where(area.near, outputs - outputs[area.near].sum() / max(int(area.near.sum()), 1), np.nan)
    latitude, longitude = (space.columns[at].name for at in area.columns)
    return {
        "latitude": latitude,
        "longitude": longitude,
        "latitudes": area.axes[0].tolist(),
        "longitudes": area.axes[1].tolist(),
        "effects": [finite_list(line) for line in effects],
    }
