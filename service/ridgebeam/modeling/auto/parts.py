"""Blocks with the traits of their terms, and the blocks that take one column at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.block import Block
from ridgebeam.features.curves import Curves
from ridgebeam.features.gaps import Gaps
from ridgebeam.features.levels import Levels, learn_levels
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.axes import Axis
from ridgebeam.modeling.auto.penalty import Penalty, Traits
from ridgebeam.modeling.auto.seasons import learn_seasons
from ridgebeam.modeling.sample import Sample

MOST_LEVELS = 1500
_MOST_WAVES = 48  # for one column


class Part(NamedTuple):
    block: Block
    traits: list[Traits]


def assemble(parts: Sequence[Part], earlier: Penalty | None = None) -> tuple[FeatureMap, Penalty]:
    traits = [own for part in parts for own in part.traits]
    return FeatureMap([part.block for part in parts]), Penalty.of(traits, earlier)


def largest(scores: Floats, count: int) -> Ints:
    """The places of the highest scores. Those that differ only by rounding keep their order."""
    return np.argsort(-scores.astype(np.float32), kind="stable")[:count]


def number_columns(sample: Sample) -> list[int]:
    return [at for at, column in enumerate(sample.columns) if column.type != "category"]


def traits_of(kind: str, column: int | str, wave: int = 0) -> Traits:
    own = {kind: 1.0, f"column:{column}": 1.0, f"own:{kind} {column}": 1.0}
    return own | {"wiggle:curves": math.log(wave / 2)} if wave else own


def additive_parts(
    sample: Sample, axes: Sequence[Axis], waves: int, levels: int, strengths: Floats | None = None
) -> list[Part]:
    """Levels, curves, seasons and flags. The numbers share about `waves` cosines by their strengths."""
    claims = np.array([axis.most_waves > 0 for axis in axes], float)
    if strengths is not None:
        claims *= np.sqrt(strengths[[axis.column for axis in axes]])
    curves, curve_traits = [], []
    for axis, claim in zip(axes, claims / (claims.sum() or 1), strict=True):
        count = min(int(waves * claim + 0.501), axis.most_waves, _MOST_WAVES)
        curves.append(axis.curve(count))
        curve_traits += [traits_of("lines", axis.column)]
        curve_traits += [traits_of("curves", axis.column, wave + 1) for wave in range(count)]
        curve_traits += [traits_of("flags", axis.column)] * len(axis.common)

    for season in learn_seasons(sample):
        curves.append(season)
        own = {"seasons": 1.0, f"own:season {season.column} {season.period:g}": 1.0}
        curve_traits += [own | {"wiggle:seasons": math.log(term // 2 + 1)} for term in range(season.size)]

    level_block, missing = _levels(sample, levels), sample.inputs.missing
    gaps = [at for at in number_columns(sample) if missing is not None and missing[:, at].any()]
    return [
        Part(level_block, [traits_of("levels", column) for (column,) in level_block.owners()]),
        Part(Curves(curves), curve_traits),
        Part(Gaps(np.array(gaps, np.intp)), [{"flags": 1, f"own:gap {column}": 1} for column in gaps]),
    ]


def _levels(sample: Sample, most: int) -> Levels:
    """Terms for the commonest levels. The table's other levels, in these rows or not, have no effect."""
    categories = [at for at, column in enumerate(sample.columns) if column.type == "category"]
    block = learn_levels(sample.inputs.values, categories, most)
    terms, others = (set(map(tuple, own.tolist())) for own in (block.terms, block.references))
    others |= {(at, code) for at in categories for code in range(len(sample.columns[at].levels))}
    return Levels(block.terms, np.array(sorted(others - terms), np.intp).reshape(-1, 2), block.shares)
