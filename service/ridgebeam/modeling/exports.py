"""The export file: a signature line, the SHA-256 of the rest, and a model's data as MessagePack."""

import hashlib
import math
from collections.abc import Iterator

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import Inputs
from ridgebeam.features.levels import Levels
from ridgebeam.modeling.model import Model, Scored
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.storage import from_data, packed, to_data
from ridgebeam.schemas.card import Card

_SIGNATURE = b"RIDGEBEAM\n"
Checks = Iterator[tuple[bool | np.bool_, str]]  # whether each holds, and the fault if it does not


def export_model(model: Model) -> bytes:
    body = msgspec.msgpack.encode(to_data(model), enc_hook=packed)
    return _SIGNATURE + hashlib.sha256(body).digest() + body


@np.errstate(all="ignore")
def import_model(file: bytes) -> Model:
    """Every part of the model is used once, so that a fault shows now and not in a request."""
    if not file.startswith(_SIGNATURE):
        raise InvalidInput("invalid_export", "This is not a model file that Ridgebeam exported.")
    body = file[len(_SIGNATURE) + 32 :]
    if not file.startswith(hashlib.sha256(body).digest(), len(_SIGNATURE)):
        detail = "The model file is damaged or cut short: its checksum does not match."
        raise InvalidInput("invalid_export", detail)
    try:
        model = from_data(msgspec.msgpack.decode(body), Model)
        for checks in _check_card, _check_columns, _check_rule, _check_answers, _check_kept_rows:
            for holds, fault in checks(model):
                if not holds:
                    raise ValueError(fault)
    except InvalidInput:
        raise
    except Exception as error:  # the file is a stranger's, so any part of it may fail in any way
        detail = f"The model file is not consistent: {str(error)[:200]}"
        raise InvalidInput("invalid_export", detail) from error
    return model


def _check_card(model: Model) -> Checks:
    """The lists that a report plots against each other."""
    card = Card.model_validate_json(msgspec.json.encode(model.card))
    yield card.cv is None or 0 <= card.cv.chosen < len(card.cv.curve), "its chosen candidate is unknown"
    pairs = [(len(effect.values), len(effect.effects)) for effect in card.effects or ()]
    if path := card.path:
        pairs += [(len(path.terms), len(path.weights))]
        pairs += [(len(path.lambdas), len(own)) for own in path.weights]
    if surface := card.surface:
        pairs += [(len(surface.latitudes), len(surface.effects))]
        pairs += [(len(surface.longitudes), len(line)) for line in surface.effects]
    if card.residuals:
        pairs += [(len(card.residuals.edges), len(card.residuals.counts) + 1)]
    yield all(first == second for first, second in pairs), "its card's lists do not match"


def _check_columns(model: Model) -> Checks:
    space = model.space
    per_column = space.typical, space.spread, space.fill_values
    per_column_extent = space.extent.low, space.extent.high, space.extent.gaps
    shapes = {array.shape for array in (*per_column, *per_column_extent)}
    yield shapes == {(len(space.columns),)}, "its columns do not match"
    yield _finite(space.typical), "a number is not finite"
    yield model.reader is not None and space.usual_range is not None, "it cannot read rows"
    yield model.sketch.smallest.ndim == 1 and 0 <= model.sketch.repeat_rate <= 1, "its sketch is wrong"


def _check_rule(model: Model) -> Checks:
    rule, columns = model.rule, model.space.columns
    yield rule.means.shape == (sum(block.size for block in rule.blocks),), "its terms do not match"
    for block in rule.blocks:
        if isinstance(block, Levels):
            pairs = np.concatenate([block.terms, block.references]).tolist()
            yield all(-2 <= code < len(columns[at].levels) for at, code in pairs), "a level is unknown"
    if isinstance(rule, Linear):
        yield _finite(rule.means, rule.weights) and math.isfinite(rule.intercept), "a number is not finite"
        yield rule.weights.shape == rule.means.shape, "its weights do not match"
    else:
        rows = len(rule.points)
        yield _finite(rule.points, rule.targets), "a number is not finite"
        yield rule.targets.shape == (rows,) and 0 < rule.k <= rows, "its rows do not match"
        yield rule.weights is None or rule.weights.shape == (rows,), "its row weights do not match"
    if model.target.type == "category":
        labels = np.arange(len(model.target.levels))
        votes = not isinstance(rule, Linear) and rule.votes and np.isin(rule.targets, labels).all()
        yield votes, "a label is unknown"


def _check_answers(model: Model) -> Checks:
    values = np.array([model.space.typical, model.space.fill_values])
    inputs = Inputs(values, np.ones(values.shape, bool))
    outputs = model.rule.predict(inputs)
    yield outputs.shape == (2,) and math.isfinite(model.log_mean_factor), "it cannot predict"
    if isinstance(model.rule, Linear):
        model.rule.contributions(inputs)
    if own := model.calibration:
        yield own.ranks.shape == own.scores.shape and _finite(own.scores), "its intervals do not match"
        model.bounds(Scored(values, inputs, outputs, [], []), 0.5)


def _check_kept_rows(model: Model) -> Checks:
    if not (kept := model.kept):
        return
    rows, columns = len(kept.target), model.space.columns
    yield rows > 0 and kept.values.shape == (rows, len(columns)), "its kept rows do not match"
    yield all(len(ids) == rows for ids in kept.notes.values()), "its kept ids do not match"
    for column, cells in zip((*columns, model.target), (*kept.values.T, kept.target), strict=True):
        codes = np.arange(len(column.levels))
        known = np.isin(cells, codes) if column.type == "category" else np.isfinite(cells)
        yield (known | np.isnan(cells)).all(), "a kept cell is unknown"


def _finite(*arrays: Floats) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
