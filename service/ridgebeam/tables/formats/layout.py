"""Where the table lies in a sheet that people made: below titles and among empty rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ridgebeam.tables.cells.text import MISSING, Cells, is_blank
from ridgebeam.tables.table import no_rows

SAMPLE_ROWS = 200

FIGURE = re.compile(r"(?=.{1,60}$)[\W\d]*\d[\W\d]*(?:[eT][-+:.\d]+Z?)?")
_UNIT = re.compile(r"[(\[]\D+[23]?[)\]]|[$€£%]|usd|eur|(?:k?m|ft)[2²]|sq\.? ?ft|kg|km|years", re.IGNORECASE)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that spans the columns which the rows further down mostly fill."""
    numbers = [number for number, row in enumerate(rows) if "".join(row).strip()]
    if not numbers:
        raise no_rows()
    numbers = numbers[: max(40, 2000 // len(rows[numbers[-1]]))]
    filled = [{n: cell.strip() for n, cell in enumerate(rows[number]) if cell.strip()} for number in numbers]
    figures = [{n for n, cell in cells.items() if FIGURE.fullmatch(cell)} for cells in filled]
    body = [at for at, cells in enumerate(filled) if len(cells) > 1] or list(range(len(filled)))
    body = body[len(body) // 2 :]
    usual, numeric = _mostly([filled[at] for at in body]), _mostly([figures[at] for at in body])
    spanned = set(usual[1:] or usual)  # an index column has no name
    for at, cells in enumerate(filled):
        if not spanned <= cells.keys():
            continue
        if numeric and at + 1 < len(filled) and not figures[at + 1]:
            below = filled[at + 1]
            named = all(below.get(n, "").lower() not in MISSING for n in spanned.union(numeric[-1:]))
            gap = numbers[at + 1] - numbers[at] > 1
            recurs = any(below.items() & later.items() for later in filled[at + 2 :])
            if named and not recurs and (gap or max(cells) >= len(rows[numbers[at + 1]])):
                continue  # a note that happens to be as wide as the table
        worded_above = at > 0 and figures[at] and not figures[at - 1]
        if worded_above and (2 * len(filled[at - 1]) > len(cells) or len(figures[at]) == len(cells)):
            return numbers[at - 1]  # a header that leaves some column unnamed
        return numbers[at]
    return numbers[0]


def header_end(rows: Sequence[Sequence[str]], header: int) -> int:
    """The header's last row, which is the next one if that is a rule or holds only units over figures."""
    if len(rows) < header + 3:
        return header
    if all(re.fullmatch(r"\s*(?::?[-=]{3,}:?\s*)?", cell) for cell in rows[header + 1]):
        return header + 1
    pairs = [(a.strip(), b.strip()) for a, b in zip(rows[header + 1], rows[header + 2], strict=False)]
    units = [_UNIT.fullmatch(a) and FIGURE.fullmatch(b) for a, b in pairs if a not in ("", "-")]
    return header + bool(units and all(units))


def _mostly(rows: Sequence[Iterable[int]]) -> list[int]:
    counts = Counter(place for places in rows for place in places)
    return sorted(place for place, count in counts.items() if 2 * count > len(rows))


def without_empty_rows(columns: list[Cells]) -> list[Cells]:
    rows = empty = np.arange(len(columns[0]))
    for cells in columns:
        if not len(empty := empty[is_blank(cells if len(empty) == len(rows) else cells.take(empty))]):
            return columns
    rows = np.delete(rows, empty)
    return [cells.take(rows) for cells in columns]
