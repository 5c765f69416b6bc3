"""Numbers as people write them: $1,510,000 and 1.510.000,50 € and (2,500) and 6.25%."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.tables.cells.readings import Readings
from ridgebeam.tables.cells.shapes import Digits, Shapes
from ridgebeam.tables.cells.text import MISSING, Cells, as_text, is_number, is_text, joined, text_bytes

_CURRENCY = r"(?:[a-z]{0,2}\$|[€£¥₹₩₽₺₪]|usd|eur|gbp|chf|cad|aud|jpy|inr|sek|nok|dkk|pln|czk|kr\.?|zł|kč)"
_SCALES = {"k": "e3", "b": "e9", "bn": "e9", "billion": "e9"}
_SCALES |= dict.fromkeys(("m", "mm", "mn", "mil", "mio", "million"), "e6")
_MEASURES = {
    "sq ft": r"sq\.? ?f(?:ee)?t|square f(?:ee|oo)t|sf|ft[²0]",  # in a shape, ft2 is ft0
    "m²": r"sq\.? ?m|square met(?:er|re)s?|qm|m[²0]",
    "acres": "acres?|ac",
    "hectares": "hectares?|ha",
    "feet": "feet|ft",
    "metres": "met(?:er|re)s?|m",
    "miles": "miles?|mi",
    "km": "km",
    "cm": "cm",
    "kg": "kg",
    "lb": "lbs?",
    "years": "y(?:ea)?rs?",
    "months": "months?|mos?",
    "days": "days?",
}
_NUMBER = re.compile(
    rf"'?([-+(]?) ?(?P<before>{_CURRENCY})? ?([-+(]?) ?(?P<digits>[.,]?0(?:[0.,' ]*0)?[.,]?)"
    rf"(?:(?<=[.,])-)?(?:(?P<exponent>e[-+]?0+)| ?(?P<scale>%|(?:{'|'.join(_SCALES)})\b))? ?([-)]?)"
    rf" ?(?P<after>{_CURRENCY})?(\)?) ?(?:/? ?(?P<measure>{'|'.join(_MEASURES.values())})\.?)?"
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
_SURELY = {
    mark: re.compile(rf"[-+]?(?:0?[{mark}]\d+|\d{{4,}}[{mark}]\d+|\d+[{mark}](?:\d\d?|\d{{4,}}))")
    for mark in ".,"
}
# Units that are written with either decimal mark. No floor is measured to three decimals.
_NO_CUSTOM = re.compile(r"[€₽₺]|r\$|eur|kr|sek|nok|dkk|pln|zł|czk|kč|\.\d+ ?(?:m[²2]|qm)", re.IGNORECASE)
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")
_HEAD = 128

NO_UNIT = "no unit"


def read_numbers(cells: Cells, marks: tuple[str, ...], decimal: str | None = None) -> Readings:
    """`decimal` is the mark that the user insists on, if any."""
    readings = _read_plain(cells, marks, decimal) or _read_shapes(cells, marks)
    for mark in marks:
        with suppress(ValueError), np.errstate(over="ignore"):
            number, values = float(mark), readings.first
            if np.array_equal(values, values.astype(np.float32), equal_nan=True):
                number = float(np.float32(number))  # float32 cells hold -999.9 only roughly
            readings = readings.without((values == number) | (readings.second == float(mark)))
    return readings


def is_measure(unit: str) -> bool:
    return unit.rpartition("/")[2] in _MEASURES


def usual_decimal(cell: str, separator: str | None) -> str | None:
    """The decimal mark of a cell like 1.234 or 1,234 when only custom can settle it."""
    if _NO_CUSTOM.search(cell):
        return None
    if "$" in cell or "£" in cell:
        return "." if "," in cell or separator != ";" else None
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


def _read_plain(cells: Cells, marks: tuple[str, ...], decimal: str | None) -> Readings | None:
    """The quick way, by one cast, where the first cells or the lack of any dot settle the decimal mark."""
    if not is_text(cells.type):
        return None if (values := plain_floats(cells)) is None else Readings.certain(values)
    head = set(filter(None, cells[:_HEAD].to_pylist()))
    if gaps := [cell for cell in head if (key := cell.strip().lower()) in MISSING or key in marks]:
        cells = pc.if_else(pc.is_in(cells, pa.array(gaps, cells.type)), None, cells)
    mark = next((mark for mark, form in _SURELY.items() if any(map(form.fullmatch, head))), None)
    if mark == ",":
        cells = joined(cells)
        *layout, data = cells.buffers()
        swapped = pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS))
        cells = pa.Array.from_buffers(cells.type, len(cells), [*layout, swapped], offset=cells.offset)
    if (mark and decimal not in (mark, None)) or (values := plain_floats(cells)) is None:
        return None
    if not mark:
        return None if b"." in text_bytes(as_text(cells))[0] else Readings.certain(values)
    unread, blank = np.broadcast_to(np.nan, len(values)), np.isnan(values)
    return Readings(values, unread, blank) if mark == "." else Readings(unread, values, blank)


def _read_shapes(cells: Cells, marks: tuple[str, ...]) -> Readings:
    shapes = Shapes(as_text(cells), marks)
    point, comma = np.full((2, len(cells)), np.nan)
    found: dict[str, list[Ints]] = {}
    for (with_point, with_comma, unit), rows, digits in shapes.understood(_templates):
        if digits.shape[1] > (with_point or with_comma).count("0"):  # m2 has the shape of m3
            squared = digits[:, -1] == ord("2")
            rows, digits = rows[squared], digits[squared]
        found.setdefault(unit, []).append(rows)
        if with_point == with_comma:
            point[rows] = comma[rows] = _fill(with_point, digits)
            continue
        for values, template in (point, with_point), (comma, with_comma):
            if template:
                values[rows] = _fill(template, digits)
            if with_point and with_comma and "." not in template:  # 0.125 is never thousands
                values[rows[digits[:, 0] == ord("0")]] = np.nan
    sizes = np.where(shapes.blank, 0, np.abs(np.fmin(point, comma)))
    written = {unit: np.concatenate(rows) for unit, rows in found.items()}
    units = {unit: some for unit, rows in written.items() if len(some := rows[sizes[rows] > 0])}  # 0 fits any
    bare = units.pop("", np.arange(0))
    if "%" in units:  # beside 4%, 0.05 is 5%, but 5 or 0.5 may have lost its sign
        if len(unsure := bare[sizes[bare] > min(1, 10 * sizes[units["%"]].max())]):
            units["no sign"] = unsure
    elif any(map(is_measure, units)) and len(bare):
        units[NO_UNIT] = bare
    readings = Readings(point, comma, shapes.blank, units)
    return readings.without(shapes.blank) if marks else readings


def _templates(shape: str) -> tuple[str, str, str] | None:
    """The shape as a plain number, such as -0000.00, under each decimal mark (or empty), and its unit."""
    match = _NUMBER.fullmatch(shape.lower().translate(_TYPOGRAPHY)) if len(shape) < 400 else None
    if not match or (sign := _SIGNS.get("".join(match.group(1, 3, 7, 9)))) is None:
        return None
    currency, scale, measure = match["after"] or match["before"], match["scale"], match["measure"]
    if scale in ("b", "mm", "mil") and not currency:  # flat 5B, or a thickness
        return None
    if scale == "m" and not (currency or measure or "0M" in shape):  # 5M is millions, 5m and 5 M a length
        scale, measure = None, "m"
    units = [_SAME_UNIT.get(currency, currency), "%" if scale == "%" else ""]
    units += [name for name, form in _MEASURES.items() if measure and re.fullmatch(form, measure)]
    ending = match["exponent"] or ("e-2" if scale == "%" else _SCALES.get(scale or "", ""))
    templates = []
    for mark, pattern in _DIGITS.items():
        digits = match["digits"]
        parts = pattern.fullmatch(re.sub("[.,]", mark, digits) if match["exponent"] else digits)
        fraction = f".{parts[3]}" if parts and parts[3] else ""
        templates.append(f"{sign}{'0' * parts[1].count('0')}{fraction}{ending}" if parts else "")
    return (templates[0], templates[1], "/".join(filter(None, units))) if any(templates) else None


def _fill(template: str, digits: Digits) -> Floats:
    """Write each row of digits into the template, and let Arrow round the result correctly."""
    blank = np.frombuffer(template.encode(), np.uint8)
    text = np.tile(blank, (len(digits), 1))
    text[:, blank == ord("0")] = digits[:, : template.count("0")]
    bounds = np.arange(len(digits) + 1) * len(blank)
    numbers = pa.LargeStringArray.from_buffers(len(text), pa.py_buffer(bounds.data), pa.py_buffer(text.data))
    return np.asarray(numbers.cast(pa.float64()))
