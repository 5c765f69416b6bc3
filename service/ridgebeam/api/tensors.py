"""The messages of the Open Inference Protocol, with its binary tensor extension, to and from columns."""

import math
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct

from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.settings import Limits
from ridgebeam.tables.formats.json import JsonTable

Datatype = Literal[
    "BOOL", "BYTES", "FP16", "FP32", "FP64", "INT8", "INT16", "INT32", "INT64",
    "UINT8", "UINT16", "UINT32", "UINT64",
]  # fmt: skip
Parameters = dict[str, Any] | None
_FLAT_ARRAY = re.compile(rb"\[\s*[^\s[]")
_LENGTH = struct.Struct("<I")


class Tensor(Struct, omit_defaults=True):
    name: str
    shape: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(max_length=2)]
    datatype: Datatype
    parameters: Parameters = None
    data: Raw = None  # type: ignore[assignment]  # msgspec has no optional Raw

    @property
    def width(self) -> int:
        return self.shape[1] if len(self.shape) == 2 else 1


class RequestedOutput(Struct):
    name: str
    parameters: Parameters = None


class InferenceRequest(Struct, forbid_unknown_fields=True):
    inputs: Annotated[list[Tensor], Meta(min_length=1)]
    outputs: list[RequestedOutput] | None = None
    parameters: Parameters = None
    id: str | None = None
    # KServe's client repeats these from the path.
    model_name: str | None = None
    model_version: str | None = None


class InferenceResponse(Struct, omit_defaults=True):
    model_name: str
    model_version: str
    outputs: list[Tensor]
    id: str | None = None
    parameters: Parameters = None


class TensorMetadata(Struct):
    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(Struct):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


def _invalid(detail: str, name: str | None = None) -> InvalidInput:
    return InvalidInput("invalid_tensor", f"Tensor {name[:80]!r}: {detail}" if name else detail, column=name)


def inflate(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either gzip or deflate
    try:
        inflated = stream.decompress(body, limit + 1)
    except zlib.error:
        raise InvalidInput("invalid_encoding", "The body is neither gzip nor deflate.") from None
    if len(inflated) > limit:
        raise TooLarge("body_too_large", f"Unzipped, the body is over the limit of {limit:,} bytes.")
    return inflated


def read_request(body: bytes, json_length: str | None) -> tuple[InferenceRequest, memoryview]:
    """The request, and the binary data after it."""
    with _decoding():
        end = int(json_length or len(body))
        return msgspec.json.decode(memoryview(body)[:end], type=InferenceRequest), memoryview(body)[end:]


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise InvalidInput("invalid_request", f"This is no inference request: {str(error)[:200]}.") from None


def as_table(inputs: Sequence[Tensor], binary: memoryview, card: Mapping[str, Any], limits: Limits) -> object:
    """Each tensor is a column, or a lone one holds the model's inputs or all the columns but its target."""
    first, by_name, width = inputs[0], {tensor.name: tensor for tensor in inputs}, inputs[0].width
    columns = [c for c in card["columns"] if c["name"] != card["target"]] if len(inputs) == 1 else []
    layouts = [c["name"] for c in columns if c["used"]], [c["name"] for c in columns]
    if len(inputs) == 1 and (width != 1 or len(layouts[0]) == 1):
        names = next((names for names in layouts if len(names) == width), None)
        if names is None:
            raise _invalid(f"it has {width} columns, but the model has {len(layouts[0])} inputs.", first.name)
        (flat,) = _elements(inputs, binary)
        return {name: flat[place::width] for place, name in enumerate(names)}
    for tensor in inputs:
        if by_name[tensor.name] is not tensor or tensor.width != 1:
            raise _invalid("among several tensors, each is one column with a name of its own.", tensor.name)
    if binary or not all(_FLAT_ARRAY.match(tensor.data or b"") for tensor in inputs):
        return dict(zip(by_name, _elements(inputs, binary), strict=True))
    # As JSON columns, the data is decoded straight into the model's types.
    return JsonTable(msgspec.json.encode({tensor.name: tensor.data for tensor in inputs}), "columns", limits)


def check_size(tensor: Tensor, size: int) -> None:
    if size != math.prod(tensor.shape):
        raise _invalid(f"it has {size} elements, but its shape is {tensor.shape}.", tensor.name)


def _elements(inputs: Sequence[Tensor], binary: memoryview) -> Iterator[Any]:
    """Of each tensor, in row-major order."""
    for tensor in inputs:
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is None:
            flat = _flattened(tensor)
        elif isinstance(size, int) and 0 <= size <= len(binary):
            flat, binary = _unpacked(tensor, bytes(binary[:size])), binary[size:]
        else:
            raise _invalid("its binary_data_size is not within the body.", tensor.name)
        check_size(tensor, len(flat))
        yield flat
    if binary:
        raise _invalid("The body's length is not that of its JSON and binary tensors.")


def _flattened(tensor: Tensor) -> list[Any]:
    with _decoding():
        rows: list[Any] = msgspec.json.decode(tensor.data or b"[]", type=list)
    if len(tensor.shape) < 2 or not (rows and isinstance(rows[0], list)):
        return rows
    if not all(isinstance(row, list) and len(row) == tensor.shape[1] for row in rows):
        raise _invalid(f"not every row has {tensor.shape[1]} elements.", tensor.name)
    return [element for row in rows for element in row]


def _unpacked(tensor: Tensor, data: bytes) -> Any:
    try:
        if tensor.datatype != "BYTES":
            return np.frombuffer(
                data, np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
            )
        texts, end = [], 0
        while end < len(data):
            start, end = end + 4, end + 4 + _LENGTH.unpack_from(data, end)[0]
            texts.append(data[start:end].decode())
        if end == len(data):
            return texts
    except ValueError, struct.error:
        pass
    raise _invalid(f"its binary data is not {tensor.datatype}.", tensor.name)


def write_outputs(request: InferenceRequest, outputs: Mapping[str, Any]) -> tuple[list[Tensor], list[bytes]]:
    """The tensors that were asked for, and the data of those that go as binary."""
    tensors, binary = [], []
    for wanted in request.outputs or map(RequestedOutput, outputs):
        if wanted.name not in outputs:
            raise _invalid(f"there is no such output. There are: {', '.join(outputs)}.", wanted.name)
        values = outputs[wanted.name]
        labels = isinstance(values, list)
        tensor = Tensor(wanted.name, [len(values)], "BYTES" if labels else "FP64")
        if (wanted.parameters or {}).get("binary_data", (request.parameters or {}).get("binary_data_output")):
            binary.append(_packed(values) if labels else values.astype("<f8").tobytes())
            tensor.parameters = {"binary_data_size": len(binary[-1])}
        else:
            tensor.data = Raw(msgspec.json.encode(values if labels else values.tolist()))
        tensors.append(tensor)
    return tensors, binary


def _packed(labels: list[str | None]) -> bytes:
    return b"".join(_LENGTH.pack(len(text)) + text for text in ((label or "").encode() for label in labels))
