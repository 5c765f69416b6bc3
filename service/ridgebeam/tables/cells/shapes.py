"""Text cells grouped by shape, which is the text with every digit made 0.

A million prices have a dozen shapes, such as `$000,000`. Each shape is understood once, by a regular
expression, and the digits of all its cells are then converted together.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ridgebeam.core.arrays import Flags, Ints
from ridgebeam.tables.cells.text import MISSING, Cells, is_among, text_bytes

Digits = NDArray[np.uint8]  # (cells, digits), in ASCII

_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_NO_QUANTITY = MISSING | {"none", "$-", "$ -", "- €", "€ -", "£-", "£ -"}


class Shapes:
    def __init__(self, text: Cells, marks: tuple[str, ...]) -> None:
        data, self._bounds = text_bytes(text)
        if not data.isascii() and b"\xef\xbc" in data:  # full-width digits
            data, self._bounds = text_bytes(pc.utf8_normalize(text, "NFKC"))
        self._data = np.frombuffer(data, np.uint8)
        buffers = [None, pa.py_buffer(self._bounds.data), pa.py_buffer(data.translate(_ZEROED))]
        encoded: Cells = pa.Array.from_buffers(text.type, len(text), buffers).dictionary_encode()
        self._shapes, self._shape_of = encoded.dictionary, np.asarray(encoded.indices)
        squeezed = pc.replace_substring_regex(self._shapes, "  +", " ")
        self.blank: Flags = is_among(squeezed, _NO_QUANTITY)[self._shape_of]
        if marks:
            self.blank |= is_among(text, frozenset(marks))

    def understood[T](self, understand: Callable[[str], T | None]) -> Iterator[tuple[T, Ints, Digits]]:
        """The meaning, rows and digits of each shape that has one. Padding is taken off first."""
        meanings = [
            (index, shape, meaning)
            for index, shape in enumerate(self._shapes.to_pylist())
            if "0" in shape and (meaning := understand(" ".join(shape.split())))
        ]
        if not meanings:
            return
        counts = np.bincount(self._shape_of)
        ends = counts.cumsum()
        order = self._shape_of.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
        for index, shape, meaning in meanings:
            rows = order[ends[index] - counts[index] : ends[index]]
            is_digit = np.frombuffer(shape.encode(), np.uint8) == ord("0")
            cells = sliding_window_view(self._data, len(is_digit))[self._bounds[rows]]
            yield meaning, rows, cells[:, is_digit]
