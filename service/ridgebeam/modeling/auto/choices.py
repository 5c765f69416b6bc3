"""What a designed map holds, in words for the card."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ridgebeam.features.curves import Curves
from ridgebeam.features.gaps import Gaps
from ridgebeam.features.levels import Levels
from ridgebeam.features.products import Products
from ridgebeam.features.surface import Grids, Surface
from ridgebeam.modeling.fitted import Fitted
from ridgebeam.modeling.rules import Linear
from ridgebeam.tables.column import Column

_NAMED = 5


def describe_choices(fitted: Fitted, columns: Sequence[Column]) -> Iterator[str]:
    rule, moments = fitted.final, fitted.moments
    assert isinstance(rule, Linear) and moments is not None
    variances = rule.weights**2 * moments.products[0].diagonal()[:-1]

    def listed(places: Iterable[int], joint: str = ", ") -> str:
        names = [repr(columns[at].name) for at in places]
        return joint.join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)

    for block, span in zip(rule.features.blocks, rule.features.spans, strict=True):
        sizes: dict[tuple[int, ...], float] = defaultdict(float)
        for owners, variance in zip(block.owners(), variances[span], strict=True):
            sizes[owners] += variance
        ranked = sorted(sizes, key=lambda owners: -sizes[owners])
        singly = listed(owners[0] for owners in ranked)
        if isinstance(block, Levels):
            yield f"The levels of {singly} were drawn towards their average, the rarest most."
        elif isinstance(block, Curves):
            yield f"Curves were fitted to {singly}. A very common value, such as 0 for none, has a flag."
            if dates := [at for (at,) in ranked if columns[at].type == "date"]:
                yield f"The trend over {listed(dates)} levels off soon after the last date seen."
            if seasonal := dict.fromkeys(curve.column for curve in block.curves if curve.period):
                yield f"The effect of {listed(seasonal)} may also repeat by the year, week or day."
        elif isinstance(block, Gaps):
            yield f"A missing cell has its own effect in {singly}."
        elif isinstance(block, Products):
            strongest = "; ".join(listed(owners, " × ") for owners in ranked[:_NAMED])
            yield f"The strongest interactions are {strongest}."
        elif isinstance(block, Surface):
            scales = len(np.unique(Grids.depth_of(block.keys)))
            yield f"{listed(block.grids.columns, ' and ')} are coordinates of a surface at {scales} scales."
            if local := [owners[2] for owners in ranked if len(owners) == 3]:
                yield f"The effects of {listed(local)} may vary by place."
