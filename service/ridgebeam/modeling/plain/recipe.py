"""The feature map that the options ask for. Its terms are counted before any is built."""

import math

import msgspec
import numpy as np

from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import Block
from ridgebeam.features.curves import learn_curves
from ridgebeam.features.expression import parse
from ridgebeam.features.inputs import InputSpace
from ridgebeam.features.levels import Levels, codes_of
from ridgebeam.features.map import FeatureMap
from ridgebeam.features.polynomial import Polynomial, count_terms, scales_for
from ridgebeam.features.terms import Expressions
from ridgebeam.modeling.rows.dataset import Intake, check_domain
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.table import find_column

# The highest degree, and the most products, that a search goes to when no degree is given.
_SEARCHED = {"auto": (3, 250), "polynomial": (9, 600)}
_ALWAYS_TRY_SQUARES_TO = 2000
_MOST_BINOMIALS = 5_000_000  # entries of the matrix that moves a polynomial's origin


def plan_features(
    intake: Intake, sample: Sample, options: FitOptions, limits: Limits
) -> tuple[FeatureMap, list[int | None]]:
    """The largest map to try, and the degrees to choose among: [None] where it is no polynomial."""
    space = intake.space
    if options.terms:
        _check_size(len(options.terms), "These terms make", limits)
        return _expressions(options.terms, space, sample), [None]
    levels, numbers = all_levels(space, options), np.flatnonzero(~space.categories)
    if options.feature_map == "spline":
        development = sample.inputs.values[sample.folds < intake.splitter.count]
        features = FeatureMap([levels, learn_curves(development, numbers.tolist())])
        _check_size(features.size, "The splines and levels make", limits)
        return features, [None]

    degrees = sorted(set(options.degree or _searched_degrees(len(numbers), len(sample.target), options)))
    top = degrees[-1]
    source = f"Degree {top} on {len(space.columns)} columns makes"
    _check_size(levels.size + count_terms(len(numbers), top), source, limits)
    if math.comb(2 * len(numbers) + top, top) > _MOST_BINOMIALS:
        detail = f"Degree {top} on {len(numbers)} columns is too high to convert exactly."
        raise InvalidInput("too_many_terms", detail)
    scales = scales_for(space.extent.low[numbers], space.extent.high[numbers])
    blocks: list[Block] = [levels, Polynomial(numbers, space.typical[numbers], scales, top)]
    return FeatureMap(blocks).to_degree(top), [*degrees]


def all_levels(space: InputSpace, options: FitOptions) -> Levels:
    """Without a penalty, each category's first level is its reference, or no weight would be unique."""
    terms, references = [], []
    anchored = options.intercept != "none"
    for at, column in enumerate(space.columns):
        if column.type == "category":
            codes = codes_of(column, space.extent.gaps[at])
            dropped = options.penalty == "none" and anchored
            references += [(at, code) for code in codes[:dropped]]
            terms += [(at, code) for code in codes[dropped:]]
            anchored = True
    pairs = [np.array(levels, np.intp).reshape(-1, 2) for levels in (terms, references)]
    return Levels(pairs[0], pairs[1], np.zeros(len(terms)))


def _searched_degrees(numbers: int, rows: int, options: FitOptions) -> list[int]:
    if options.feature_map not in _SEARCHED or not numbers:
        return [1]
    top, most = _SEARCHED[options.feature_map]
    most = min(most, rows // 2 if options.feature_map == "auto" else rows - 1)
    squares = most if options.feature_map == "auto" else _ALWAYS_TRY_SQUARES_TO
    caps = {2: squares} | dict.fromkeys(range(3, top + 1), most)
    return [1, *(degree for degree, cap in caps.items() if count_terms(numbers, degree) <= cap)]


def _check_size(terms: int, source: str, limits: Limits) -> None:
    if terms > limits.max_terms:
        count = f"{terms:,}" if terms < 10**24 else f"about 10^{math.log10(terms):.0f}"
        detail = f"{source} {count} terms; the limit, max_terms, is {limits.max_terms:,}."
        raise InvalidInput("too_many_terms", detail)


def _expressions(texts: list[str], space: InputSpace, sample: Sample) -> FeatureMap:
    names = [column.name for column in space.columns]
    places: dict[str, int] = {}
    for text in texts:
        if not (used := parse(text).names):
            detail = f"The term {text!r} uses no column. The intercept is the constant."
            raise InvalidInput("invalid_term", detail)
        places |= {name: find_column(names, name, "terms") for name in used}
    ones = np.ones(len(texts))
    block = Expressions(np.arange(0), 0 * ones, ones, 1, tuple(texts), places)
    check_domain(FeatureMap([block]), sample)
    values = block.variables(sample.inputs)
    scales = scales_for(values.min(axis=0), values.max(axis=0))
    return FeatureMap([msgspec.structs.replace(block, centres=np.median(values, axis=0), scales=scales)])
