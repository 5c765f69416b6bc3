"""From weights on powers of (x − centre) / scale to weights on powers of x, in exact arithmetic.

Each row of exponents (terms, columns) is a term. With a term must come all those that divide it, the constant
included, except along columns whose centre is 0. centres and scales are (columns,).
"""

import math
import sys
from collections.abc import Iterator
from fractions import Fraction
from itertools import product

import numpy as np

from ridgebeam.core.arrays import Floats, Ints


def raw_weights(exponents: Ints, centres: Floats, scales: Floats, high: Floats, low: Floats) -> Floats:
    """The raw powers' weights (terms,) for the weights high + low, rounded once."""
    given = [Fraction(first) + Fraction(second) for first, second in zip(high, low, strict=True)]
    raw = [Fraction(0)] * len(given)
    for divisor, term, share in _expansion(exponents, centres, scales):
        raw[divisor] += share * given[term]
    return np.array([_rounded(weight) for weight in raw])


def _expansion(exponents: Ints, centres: Floats, scales: Floats) -> Iterator[tuple[int, int, Fraction]]:
    """The binomial theorem: (a raw term, a centred term, how much of the first the second holds)."""
    terms = [tuple((int(column), int(row[column])) for column in row.nonzero()[0]) for row in exponents]
    places = {term: place for place, term in enumerate(terms)}
    binomials = {}
    for column, power in {factor for term in terms for factor in term}:
        shift, scale = -Fraction(centres[column]), Fraction(scales[column])
        binomials[column, power] = [
            ((column, lower), math.comb(power, lower) * shift ** (power - lower) / scale**power)
            for lower in range(0 if shift else power, power + 1)
        ]
    for place, term in enumerate(terms):
        for choice in product(*(binomials[factor] for factor in term)):
            divisor = tuple(factor for factor, _ in choice if factor[1])
            yield places[divisor], place, math.prod((share for _, share in choice), start=Fraction(1))


def _rounded(value: Fraction) -> float:
    return float(value) if abs(value) <= sys.float_info.max else math.inf if value > 0 else -math.inf
