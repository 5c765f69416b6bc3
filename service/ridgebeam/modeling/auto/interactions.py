"""Choosing products: strong columns are likeliest to interact, and the residuals point to the others."""

import itertools
import math
from collections.abc import Sequence

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.curves import Curve, tabulate
from ridgebeam.features.products import Products
from ridgebeam.modeling.auto.axes import Axis, learn_axis
from ridgebeam.modeling.auto.parts import Part, traits_of
from ridgebeam.modeling.auto.penalty import Traits

FACTORS = 5  # for each number
COLUMNS = 30
CONTRASTS = 6
CONTRAST_WAVES = 8
RES = 0.2
TRI = 0.1
CSTR = 0.5
_TRIPLE_FACTORS = 24


def choose_products(
    values: Floats,
    curves: Sequence[Curve],
    numbers: set[int],
    strengths: Floats,
    residuals: Floats,
    count: int,
) -> Part:
    """`curves` hold the factors of each column, strongest first. Those of `numbers` may be contrasted."""
    curves = list(curves[:COLUMNS])
    firsts = np.cumsum([0] + [curve.shapes.shape[1] for curve in curves])
    trends = {
        int(first): curve.column
        for first, curve in zip(firsts, curves, strict=False)
        if curve.column in numbers
    }
    contrasts, axes = _contrasts(tabulate(curves)(values.T), list(trends))
    block = Products(
        curves, contrasts, [axis.factors(CONTRAST_WAVES) for axis in axes], np.empty((0, 3), np.intp)
    )

    # What each factor is a function of, which wave it is, and that source's strength.
    sources = [(str(curve.column), strengths[curve.column]) for curve in curves]
    sources += [
        (f"{trends[a]}/{trends[b]}", CSTR * max(strengths[trends[a]], strengths[trends[b]]))
        for a, b in contrasts
    ]
    sizes = [curve.shapes.shape[1] for curve in (*curves, *block.contrast_curves)]
    source, wave = (
        np.repeat(np.arange(len(sizes)), sizes),
        np.concatenate([np.arange(size) + 1 for size in sizes]),
    )
    strength = np.array([own for _, own in sources])[source]
    odds = np.log(strength / (strength.max() or 1) + 0.05) - 2 * np.log(wave)

    usable = np.flatnonzero(wave <= FACTORS)
    products = _likeliest(block.factors(values.T)[usable], source[usable], odds[usable], residuals, count)
    terms = [[own, -1, -1] for own in range(firsts[-1], len(source))]
    traits = [
        traits_of(
            "curves" if wave[own] > 1 else "lines", sources[source[own]][0], wave[own] * (wave[own] > 1)
        )
        for own, _, _ in terms
    ]
    for product in products:
        factors = usable[list(product)]
        own: Traits = {
            "pairs" if len(factors) == 2 else "triples": 1,
            "wiggle:products": math.log(wave[factors].prod()),
        }
        for at in source[factors]:
            own |= {f"column:{sources[at][0]}": 0.5, f"mixing:{sources[at][0]}": 1}
        terms.append([*factors, -1][:3])
        traits.append(own)
    return Part(msgspec.structs.replace(block, terms=np.array(terms, np.intp).reshape(-1, 3)), traits)


def _contrasts(factors: Floats, trends: list[int]) -> tuple[Ints, list[Axis]]:
    """Where two numbers rise together, the gap between them often matters: rooms per household, say."""
    alike = factors[trends] @ factors[trends].T
    scale = np.sqrt(alike.diagonal())
    alike /= np.outer(scale, scale)
    pairs = [pair for pair in itertools.combinations(range(len(trends)), 2) if 0.6 < alike[pair] < 0.999]
    chosen = np.array(trends, np.intp)[
        np.array(sorted(pairs, key=lambda pair: -alike[pair])[:CONTRASTS], np.intp).reshape(-1, 2)
    ]
    # Rounding keeps equal gaps equal, whatever the columns' units.
    axes = [learn_axis(at, (factors[a] - factors[b]).round(6)) for at, (a, b) in enumerate(chosen)]
    return chosen, [axis for axis in axes if axis]


def _likeliest(
    factors: Floats, sources: Ints, odds: Floats, residuals: Floats, count: int
) -> list[tuple[int, ...]]:
    """The pairs and triples of factors, from different sources, with the best log odds of mattering."""
    pulls = factors * residuals
    evidence = (pulls @ factors.T) ** 2 / (pulls**2 @ factors.T**2 + 1e-300)
    first, second = np.nonzero(sources[:, None] < sources)
    strong = np.sort(np.argsort(-odds, kind="stable")[:_TRIPLE_FACTORS])
    triples = np.array(list(itertools.combinations(strong, 3)), np.intp).reshape(-1, 3)
    triples = triples[(np.diff(sources[triples]) > 0).all(axis=1)]
    scores = np.r_[
        odds[first] + odds[second] + RES * evidence[first, second], odds[triples].sum(axis=1) + math.log(TRI)
    ]
    products = [*zip(first.tolist(), second.tolist(), strict=True), *map(tuple, triples.tolist())]
    return [products[at] for at in np.argsort(-scores.round(6), kind="stable")[:count]]
