"""A model as plain data: dicts, lists, strings, numbers and arrays, never a class of ours."""

from typing import Any, get_args

import msgspec
import numpy as np

from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.memory import Memory
from ridgebeam.modeling.model import Model

FORMAT = 1
_DTYPES = {"<f8", "<i8", "<u8", "|b1"}


def to_data(value: Model | Memory) -> dict[str, Any]:
    data = msgspec.to_builtins(value, builtin_types=(np.ndarray,), enc_hook=lambda scalar: scalar.item())
    return {"format": FORMAT, **data}


def from_data[Stored: (Model, Memory)](data: dict[str, Any], kind: type[Stored]) -> Stored:
    if data["format"] != FORMAT:
        detail = f"This model has format {data['format']}; this release reads {FORMAT}."
        raise InvalidInput("newer_format", detail)
    return msgspec.convert(data, kind, dec_hook=_array)


def packed(array: np.ndarray[Any, Any]) -> dict[str, Any]:
    """For a format that has no arrays. `from_data` takes either form."""
    return {"dtype": array.dtype.str, "shape": array.shape, "bytes": array.tobytes()}


def _array(kind: Any, value: Any) -> Any:
    if isinstance(value, dict) and value["dtype"] in _DTYPES:
        value = np.frombuffer(value["bytes"], value["dtype"]).reshape(value["shape"]).copy()
    if not isinstance(value, np.ndarray) or value.dtype != get_args(get_args(kind)[1])[0]:
        raise TypeError("expected an array of another type")
    return value
