"""Numbers as people write them: $1,510,000 and 1.510.000,50 € and (2,500) and 6.25%."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.tables.cells.readings import Readings
from ridgebeam.tables.cells.shapes import Digits, Shapes
from ridgebeam.tables.cells.text import Cells, as_text, is_number, is_text, text_bytes

_CURRENCY = r"(?:[a-z]{0,2}\$|[€£¥₹₩₽₺₪]|usd|eur|gbp|chf|cad|aud|jpy|inr|sek|nok|dkk|pln|czk|kr\.?|zł|kč)"
_NUMBER = re.compile(
    rf"'?([-+(]?) ?{_CURRENCY}? ?([-+(]?) ?(?P<digits>[.,]?0(?:[0.,' ]*0)?[.,]?)(?P<exponent>e[-+]?0+)?"
    rf"(?:(?<=[.,])-)? ?(?P<percent>%?)([-)]?) ?{_CURRENCY}?(\)?)"
)
_SAME_UNIT = {"us$": "$", "usd": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "kr.": "kr"}
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_TYPOGRAPHY = str.maketrans("−–’", "--'", "\0\x1a\u200b\u200e\u200f\ufeff")
# Digits with no groups, in threes, or as in India.
_DIGITS = {
    mark: re.compile(
        rf"(0*|0{{1,3}}([{group}' ])000(?:\2[0]{{3}})*|00?(?:{group}00)+{group}000)(?:[{mark}](0*))?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_SURELY_A_POINT = re.compile(r"[-+]?(?:0?\.\d+|\d{4,}\.\d+|\d+\.(?:\d\d?|\d{4,}))")
_HEAD = 128


def read_numbers(cells: Cells, marks: tuple[str, ...], decimal: str | None = None) -> Readings:
    """`decimal` is the mark that the user insists on, if any."""
    readings = _read_plain(cells, decimal) or _read_shapes(cells, marks)
    for mark in marks:
        with suppress(ValueError), np.errstate(over="ignore"):
            number, values = float(mark), readings.first
            if np.array_equal(values, values.astype(np.float32), equal_nan=True):
                number = float(np.float32(number))  # float32 cells hold -999.9 only roughly
            readings = readings.without((values == number) | (readings.second == float(mark)))
    return readings


def usual_decimal(cell: str, separator: str | None) -> str | None:
    """The decimal mark of a cell like 1.234 or 1,234 when only custom can settle it."""
    if "$" in cell or "£" in cell:
        return "." if "," in cell or separator != ";" else None
    if "€" in cell or "eur" in cell.lower():
        return None
    return "." if separator in ((",", None) if "," in cell else (",", "\t", "|", None)) else None


def plain_floats(cells: Cells) -> Floats | None:
    """Typed numbers, or text that is all plain numbers, if any dot is a decimal point."""
    if pa.types.is_decimal(cells.type):  # by way of text, which rounds correctly
        cells = cells.cast(pa.string())
    if not (is_number(cells.type) or is_text(cells.type)):
        return None
    try:
        if is_text(cells.type):
            cells[:8].cast(pa.float64())  # a cast is slow to fail
        return np.asarray(cells.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None


def _read_plain(cells: Cells, decimal: str | None) -> Readings | None:
    """The quick way, where the first cells or the lack of any dot settle the decimal mark."""
    typed = is_number(cells.type)
    if (decimal == "," and not typed) or (values := plain_floats(cells)) is None:
        return None
    if typed:
        return Readings.certain(values)
    if any(_SURELY_A_POINT.fullmatch(cell.as_py() or "") for cell in cells[:_HEAD]):
        return Readings(values, np.broadcast_to(np.nan, len(values)), np.isnan(values))
    return None if b"." in text_bytes(as_text(cells))[0] else Readings.certain(values)


def _read_shapes(cells: Cells, marks: tuple[str, ...]) -> Readings:
    shapes = Shapes(as_text(cells), marks)
    point, comma = np.full((2, len(cells)), np.nan)
    found: dict[str, list[Ints]] = {}
    for (with_point, with_comma, unit), rows, digits in shapes.understood(_templates):
        found.setdefault(unit, []).append(rows)
        if with_point == with_comma:
            point[rows] = comma[rows] = _fill(with_point, digits)
            continue
        for values, template in (point, with_point), (comma, with_comma):
            if template:
                values[rows] = _fill(template, digits)
            if with_point and with_comma and "." not in template:  # 0.125 is never thousands
                values[rows[digits[:, 0] == ord("0")]] = np.nan
    units = {unit: np.concatenate(rows) for unit, rows in found.items()}
    bare = units.pop("", np.arange(0))
    if "%" in units and len(bare := bare[np.abs(np.fmin(point[bare], comma[bare])) > 1]):
        units["no sign"] = bare  # 0.05 among percentages is 5%, but 5 may be either
    readings = Readings(point, comma, shapes.blank, units)
    return readings.without(shapes.blank) if marks else readings


def _templates(shape: str) -> tuple[str, str, str] | None:
    """The shape as a plain number, such as -0000.00, under each decimal mark (or empty), and its unit."""
    match = _NUMBER.fullmatch(shape.translate(_TYPOGRAPHY)) if len(shape) < 400 else None
    if not match or (sign := _SIGNS.get("".join(match.group(1, 2, 6, 7)))) is None:
        return None
    if match["exponent"] and match["percent"]:
        return None
    ending = match["exponent"] or ("e-2" if match["percent"] else "")
    templates = []
    for mark, pattern in _DIGITS.items():
        digits = match["digits"]
        parts = pattern.fullmatch(re.sub("[.,]", mark, digits) if match["exponent"] else digits)
        fraction = f".{parts[3]}" if parts and parts[3] else ""
        templates.append(f"{sign}{'0' * parts[1].count('0')}{fraction}{ending}" if parts else "")
    unit = ["", *re.findall(f"{_CURRENCY}|%", shape)][-1]
    return (templates[0], templates[1], _SAME_UNIT.get(unit, unit)) if any(templates) else None


def _fill(template: str, digits: Digits) -> Floats:
    """Write each row of digits into the template, and let Arrow round the result correctly."""
    blank = np.frombuffer(template.encode(), np.uint8)
    text = np.tile(blank, (len(digits), 1))
    text[:, blank == ord("0")] = digits
    bounds = np.arange(len(digits) + 1) * len(blank)
    numbers = pa.LargeStringArray.from_buffers(len(text), pa.py_buffer(bounds.data), pa.py_buffer(text.data))
    return np.asarray(numbers.cast(pa.float64()))
