"""Blocks with the traits of their terms, and the ones that take a column at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.features.block import Block
from ridgebeam.features.curves import Curves
from ridgebeam.features.gaps import Gaps
from ridgebeam.features.levels import Levels, learn_levels
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.axes import Axis, learn_axis
from ridgebeam.modeling.auto.penalty import Penalty, Traits
from ridgebeam.modeling.sample import Sample

MOST_WAVES, MOST_LEVELS = 48, 1500


class Part(NamedTuple):
    block: Block
    traits: list[Traits]


def assemble(parts: Sequence[Part], earlier: Penalty | None = None) -> tuple[FeatureMap, Penalty]:
    return FeatureMap([part.block for part in parts]), Penalty.of(
        [own for part in parts for own in part.traits], earlier
    )


def learn_axes(sample: Sample) -> list[Axis]:
    numbers = [at for at, column in enumerate(sample.columns) if column.type != "category"]
    return [axis for at in numbers if (axis := learn_axis(at, sample.inputs.values[:, at]))]


def traits_of(kind: str, column: object, wave: int = 0) -> Traits:
    own = {kind: 1.0, f"column:{column}": 1.0, f"own:{kind} {column}": 1.0}
    return own | {"wiggle:curves": math.log(wave / 2)} if wave else own


def additive_parts(
    sample: Sample, axes: Sequence[Axis], waves: int, levels: int, strengths: Floats | None = None
) -> list[Part]:
    """Levels, curves and flags. The columns share about `waves` cosines, the stronger ones getting more."""
    claims = np.array(
        [math.sqrt(strengths[axis.column]) + 1e-9 if strengths is not None else 1.0 for axis in axes]
    )
    claims *= [axis.most_waves > 0 for axis in axes]
    curves, curve_traits = [], []
    for axis, claim in zip(axes, claims / (claims.sum() or 1), strict=True):
        count = min(round(waves * claim), axis.most_waves + (axis.most_waves > 0), MOST_WAVES)
        curves.append(axis.curve(count))
        curve_traits += [traits_of("lines", axis.column)]
        curve_traits += [traits_of("curves", axis.column, wave + 1) for wave in range(count)]
        curve_traits += [traits_of("flags", axis.column)] * len(axis.spikes)

    is_category = np.array([column.type == "category" for column in sample.columns], bool)
    level_block = _levels(sample, np.flatnonzero(is_category).tolist(), levels)
    missing = sample.inputs.missing
    gaps = np.arange(0) if missing is None else np.flatnonzero(missing.any(axis=0) & ~is_category)
    return [
        Part(level_block, [traits_of("levels", column) for (column,) in level_block.owners()]),
        Part(Curves(curves), curve_traits),
        Part(Gaps(gaps), [{"flags": 1.0, f"own:gap {column}": 1.0} for column in gaps]),
    ]


def _levels(sample: Sample, categories: list[int], most: int) -> Levels:
    """Terms for the commonest levels. The table's other levels, here or not, are pooled at no effect."""
    block = learn_levels(sample.inputs.values, categories, most)
    every = {(at, code) for at in categories for code in range(len(sample.columns[at].levels))}
    pooled = sorted(
        every.union(map(tuple, block.references.tolist())).difference(map(tuple, block.terms.tolist()))
    )
    return Levels(block.terms, np.array(pooled, np.intp).reshape(-1, 2), block.shares)
