"""Choosing products: strong columns are likeliest to interact, and the residuals point to the others."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.features.block import MISSING, Inputs
from ridgebeam.features.curves import Curve, Curves, tabulate
from ridgebeam.features.levels import Levels
from ridgebeam.features.products import Products
from ridgebeam.modeling.auto.axes import Axis, learn_axes
from ridgebeam.modeling.auto.parts import Part, largest, traits_of
from ridgebeam.modeling.auto.penalty import Traits
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample

_COLUMNS, _FACTORS = 30, 5  # the strongest columns take part, each number with so many shapes
_CONTRASTS, _CONTRAST_WAVES = 6, 8
_FLAGGED = 10  # a category's commonest levels take part one by one
_TRIPLE_FACTORS = 24


def column_factors(pilot: Linear, axes: Sequence[Axis], strengths: Floats) -> list[Curve]:
    """What the strongest columns bring to a product. A number brings its slowest shapes."""
    factors = [axis.factors(_FACTORS) for axis in axes]
    for block, span in zip(pilot.blocks, pilot.features.spans, strict=True):
        if isinstance(block, Levels):
            factors += _level_factors(block, pilot.weights[span])
        elif isinstance(block, Curves):
            factors += _season_factors(block, pilot.weights[span])
    return [factors[at] for at in largest(strengths[[factor.column for factor in factors]], _COLUMNS)]


def _level_factors(levels: Levels, weights: Floats) -> Iterator[Curve]:
    """Each category's effect in the pilot, and flags for its commonest levels."""
    for column in np.unique(levels.terms[:, 0]).tolist():
        own = np.flatnonzero(levels.terms[:, 0] == column)
        codes, shares = levels.terms[own, 1], levels.shares[own]
        effects = weights[own] - shares @ weights[own]
        if len(own) > 1 and (size := np.sqrt(shares @ effects**2)):
            knots = np.arange(MISSING, codes.max() + 2)
            flagged = largest(shares, _FLAGGED if len(own) > 2 else 0)
            flags = (np.arange(len(own))[:, None] == flagged) - shares[flagged]
            shapes = np.zeros((len(knots), len(flagged) + 1))
            shapes[codes - int(MISSING)] = np.column_stack([np.clip(effects / size, -3, 3), 2 * flags])
            yield Curve(column, knots, shapes)


def _season_factors(block: Curves, weights: Floats) -> Iterator[Curve]:
    """Each season's shape in the pilot, and its slowest waves."""
    for waves, fitted in zip(block.curves, block.weighted(weights), strict=True):
        if waves.period and (size := fitted.shapes.std()):
            shapes = np.hstack([fitted.shapes / size, waves.shapes[:, : _FACTORS - 1]])
            yield replace(waves, shapes=shapes)


def choose_products(
    sample: Sample, curves: list[Curve], amounts: set[int], strengths: Floats, pulls: Floats, count: int
) -> Part:
    """`amounts` are the columns that may be contrasted, and `pulls` the pilot's weighted residuals."""
    values = sample.inputs.values
    firsts = [0, *itertools.accumulate(curve.size for curve in curves)]
    trends = {
        first: own.column
        for first, own in zip(firsts, curves, strict=False)
        if own.column in amounts and not own.period
    }
    contrasts, contrast_curves = _contrasts(tabulate(curves)(values.T), list(trends))
    block = Products(curves, contrasts, contrast_curves, np.empty((0, 3), np.intp))

    # A source is a column or a contrast. Each factor has a source, a wave number, and log odds of mattering.
    sides = [[curve.column] for curve in curves] + [[trends[a], trends[b]] for a, b in contrasts]
    names = ["/".join(map(str, own)) for own in sides]
    sizes = [curve.size for curve in (*curves, *contrast_curves)]
    source = np.repeat(np.arange(len(sizes)), sizes)
    wave = np.concatenate([np.arange(size) + 1 for size in sizes])
    for at, curve in enumerate(curves):
        if sample.columns[curve.column].type == "category":
            wave[firsts[at] + 1 : firsts[at + 1]] = 3  # levels have no order
    strength = np.array([strengths[own].max() * (1 if len(own) == 1 else 0.4) for own in sides])
    odds = np.log(strength[source] + 0.05) - 2 * np.log(wave)

    alone = range(firsts[-1], len(source))
    terms = [[own, -1, -1] for own in alone]
    traits = [traits_of("contrasts", names[source[own]], int(wave[own])) for own in alone]
    usable = np.flatnonzero(wave <= _FACTORS)
    for product in _likeliest(block.factors(values.T)[usable], source[usable], odds[usable], pulls, count):
        factors = usable[product]
        kind = "pairs" if len(factors) == 2 else "triples"
        own: Traits = {kind: 1, "wiggle:products": math.log(wave[factors].prod())}
        for at in source[factors]:
            own |= {f"column:{names[at]}": 0.5, f"mixing:{names[at]}": 1}
        terms.append([*factors, -1][:3])
        traits.append(own)
    return Part(replace(block, terms=np.array(terms, np.intp).reshape(-1, 3)), traits)


def _contrasts(factors: Floats, trends: list[int]) -> tuple[Ints, list[Curve]]:
    """Where two amounts rise together, the gap between them often matters: rooms per household, say."""
    units = factors[trends] / np.linalg.norm(factors[trends], axis=1, keepdims=True)
    alike = np.triu(units @ units.T, 1)
    first, second = np.nonzero((alike > 0.6) & (alike < 0.999))
    closest = np.column_stack([first, second])[largest(alike[first, second], _CONTRASTS)]
    pairs = np.array(trends, np.intp)[closest]
    # Rounding keeps equal gaps equal, whatever the columns' units.
    gaps = Inputs((factors[pairs[:, 0]] - factors[pairs[:, 1]]).T.round(4), None)
    return pairs, [axis.factors(_CONTRAST_WAVES) for axis in learn_axes(gaps, list(range(len(pairs))))]


def _likeliest(factors: Floats, sources: Ints, odds: Floats, pulls: Floats, count: int) -> list[list[int]]:
    """The best pairs and triples of factors from different sources."""
    pulled = factors * pulls
    chi_squares = (pulled @ factors.T) ** 2 / (pulled**2 @ factors.T**2 + 1e-300)
    pairs = np.argwhere(sources[:, None] < sources)
    strong = np.sort(largest(odds, _TRIPLE_FACTORS))
    triples = np.array(list(itertools.combinations(strong, 3)), np.intp).reshape(-1, 3)
    triples = triples[(np.diff(sources[triples]) > 0).all(axis=1)]
    scores = np.append(odds[pairs].sum(axis=1) + 0.2 * chi_squares[*pairs.T], odds[triples].sum(axis=1) - 2.3)
    products = pairs.tolist() + triples.tolist()
    return [products[at] for at in largest(scores, count)]
