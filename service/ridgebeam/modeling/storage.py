"""A model as plain data: dicts, lists, strings, numbers and arrays, never a class of ours."""

import hashlib
import math
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import Inputs
from ridgebeam.features.levels import Levels
from ridgebeam.modeling.memory import Memory
from ridgebeam.modeling.model import Model, Scored
from ridgebeam.modeling.rules import Linear
from ridgebeam.schemas.card import Card

FORMAT = 1
_SIGNATURE = b"RIDGEBEAM\n"
_DTYPES = {"<f8", "<i8", "<u8", "|b1"}
T = TypeVar("T")


def _to_data(value: Model | Memory) -> dict[str, Any]:
    data: dict[str, Any] = msgspec.to_builtins(
        value, builtin_types=(np.ndarray,), enc_hook=lambda scalar: scalar.item()
    )
    return {"format": FORMAT, **data}


def _from_data(data: dict[str, Any], kind: type[T]) -> T:
    if data["format"] != FORMAT:
        raise InvalidInput(
            "newer_format", f"This model has format {data['format']}; this release reads {FORMAT}."
        )
    return msgspec.convert(data, kind, dec_hook=_array)


def _array(kind: Any, value: Any) -> Any:
    if isinstance(value, dict) and value["dtype"] in _DTYPES:
        value = np.frombuffer(value["bytes"], value["dtype"]).reshape(value["shape"]).copy()
    if not isinstance(value, np.ndarray) or value.dtype != get_args(get_args(kind)[1])[0]:
        raise TypeError("expected an array of another type")
    return value


def model_to_data(model: Model) -> dict[str, Any]:
    return _to_data(model)


def model_from_data(data: dict[str, Any]) -> Model:
    return _from_data(data, Model)


def memory_to_data(memory: Memory) -> dict[str, Any]:
    return _to_data(memory)


def memory_from_data(data: dict[str, Any]) -> Memory:
    return _from_data(data, Memory)


def export_model(model: Model) -> bytes:
    """A signature line, the SHA-256 of the rest, and the model's data as MessagePack."""
    body = msgspec.msgpack.encode(
        _to_data(model),
        enc_hook=lambda array: {"dtype": array.dtype.str, "shape": array.shape, "bytes": array.tobytes()},
    )
    return _SIGNATURE + hashlib.sha256(body).digest() + body


def import_model(file: bytes) -> Model:
    start = len(_SIGNATURE) + 32
    if not file.startswith(_SIGNATURE):
        raise InvalidInput("invalid_export", "This is not a model file that Ridgebeam exported.")
    if hashlib.sha256(file[start:]).digest() != file[len(_SIGNATURE) : start]:
        raise InvalidInput(
            "invalid_export", "The model file is damaged or cut short: its checksum does not match."
        )
    try:
        model = _from_data(msgspec.msgpack.decode(file[start:]), Model)
        _check(model)
    except InvalidInput:
        raise
    except Exception as fault:  # the file is a stranger's, so any part of it may fail in any way
        raise InvalidInput(
            "invalid_export", f"The model file is not consistent: {str(fault)[:200]}"
        ) from fault
    return model


@np.errstate(all="ignore")
def _check(model: Model) -> None:
    """Use every part of the model once, so that a fault shows now and not in a request."""
    _check_card(Card.model_validate_json(msgspec.json.encode(model.card)))
    space, rule, columns = model.space, model.rule, len(model.space.columns)
    per_column = (
        space.typical,
        space.spread,
        space.extent.low,
        space.extent.high,
        space.extent.gaps,
        space.fill_values,
    )
    _require(all(array.shape == (columns,) for array in per_column), "its columns do not match")
    _require(rule.means.shape == (sum(block.size for block in rule.blocks),), "its terms do not match")
    for block in rule.blocks:
        if isinstance(block, Levels):
            pairs = np.concatenate([block.terms, block.references]).tolist()
            _require(
                all(-2 <= code < len(space.columns[at].levels) for at, code in pairs), "a level is unknown"
            )
    inputs = Inputs(np.array([space.typical, space.fill_values]), np.ones((2, columns), bool))
    outputs = rule.predict(inputs)
    numbers = (
        [rule.means, rule.weights, rule.contributions(inputs)[:0]]
        if isinstance(rule, Linear)
        else [rule.points, rule.targets]
    )
    _require(all(np.isfinite(array).all() for array in (*numbers, space.typical)), "a number is not finite")
    _require(outputs.shape == (2,) and math.isfinite(model.log_mean_factor), "it cannot predict")
    if isinstance(rule, Linear):
        _require(
            rule.weights.shape == rule.means.shape and math.isfinite(rule.intercept),
            "its weights do not match",
        )
    else:
        _require(
            rule.targets.shape == (len(rule.points),) and 0 < rule.k <= len(rule.points),
            "its rows do not match",
        )
        _require(
            rule.weights is None or rule.weights.shape == rule.targets.shape, "its row weights do not match"
        )
    if model.target.type == "category":
        labels = np.arange(len(model.target.levels))
        _require(
            not isinstance(rule, Linear) and rule.votes and np.isin(rule.targets, labels).all(),
            "a label is unknown",
        )
    if calibration := model.calibration:
        _require(
            calibration.ranks.shape == calibration.scores.shape and np.isfinite(calibration.scores).all(),
            "its intervals",
        )
        model.bounds(Scored(inputs.values, inputs, outputs, [], []), 0.5)
    if kept := model.kept:
        rows = len(kept.target)
        _require(rows > 0 and kept.values.shape == (rows, columns), "its kept rows do not match")
        _require(all(len(ids) == rows for ids in kept.notes.values()), "its kept ids do not match")
        for column, cells in zip((*space.columns, model.target), (*kept.values.T, kept.target), strict=True):
            known = (
                np.isin(cells, np.arange(len(column.levels)))
                if column.type == "category"
                else np.isfinite(cells)
            )
            _require((known | np.isnan(cells)).all(), "a kept cell is unknown")
    _require(model.sketch.smallest.ndim == 1 and 0 <= model.sketch.repeat_rate <= 1, "its sketch is wrong")
    _require(model.reader is not None and space.usual_range is not None, "it cannot read rows")


def _check_card(card: Card) -> None:
    """The lists that a report plots against each other."""
    _require(card.cv is None or 0 <= card.cv.chosen < len(card.cv.curve), "its chosen candidate is unknown")
    pairs = [(len(effect.values), len(effect.effects)) for effect in card.effects or ()]
    if path := card.path:
        pairs += [
            (len(path.terms), len(path.weights)),
            *((len(path.lambdas), len(own)) for own in path.weights),
        ]
    if surface := card.surface:
        pairs += [(len(surface.latitudes), len(surface.effects))]
        pairs += [(len(surface.longitudes), len(line)) for line in surface.effects]
    if card.residuals:
        pairs += [(len(card.residuals.edges), len(card.residuals.counts) + 1)]
    _require(all(first == second for first, second in pairs), "its card's lists do not match")


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
