"""Where the table lies in a sheet that people made: below titles, among empty rows, above totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Ints
from ridgebeam.tables.cells.numbers import read_numbers
from ridgebeam.tables.cells.text import MISSING, Cells, as_text, cell_text, from_objects, is_among
from ridgebeam.tables.table import no_rows, quoted

SAMPLE_ROWS = 200

_FIGURE = re.compile(r"(?=.{1,60}$)[\W\d]*\d[\W\d]*(?:[eT][-+:.\d]+Z?)?")
_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|totaal|totale|somme)\b", re.IGNORECASE)
_SUMMARY = re.compile(r"\b(?:(?:sub)?totals?|sum|average|avg|mean|all)\b", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]\D+[23]?[)\]]|[$€£%]|usd|eur|(?:k?m|ft)[2²]|sq\.? ?ft|kg|km|years", re.IGNORECASE)
_FOOT_ROWS = 12


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that spans the columns which the rows further down mostly fill."""
    numbers = [number for number, row in enumerate(rows) if "".join(row).strip()]
    if not numbers:
        raise no_rows()
    numbers = numbers[: max(40, 2000 // len(rows[numbers[-1]]))]
    filled = [{n: cell.strip() for n, cell in enumerate(rows[number]) if cell.strip()} for number in numbers]
    figures = [{n for n, cell in cells.items() if _FIGURE.fullmatch(cell)} for cells in filled]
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
            if named and (gap or len(rows[numbers[at]]) > len(rows[numbers[at + 1]])):
                continue  # a note that happens to be as wide as the table
        worded_above = at > 0 and figures[at] and not figures[at - 1]
        if worded_above and (2 * len(filled[at - 1]) > len(cells) or len(figures[at]) == len(cells)):
            return numbers[at - 1]  # a header that leaves some column unnamed
        return numbers[at]
    return numbers[0]


def header_end(rows: Sequence[Sequence[str]], header: int) -> int:
    """The header's last row, which is the next one if that holds only units over figures."""
    if len(rows) < header + 3:
        return header
    pairs = [
        (a.strip(), b.strip()) for a, b in zip(rows[header + 1], rows[header + 2], strict=False) if a.strip()
    ]
    return header + bool(pairs and all(_UNIT.fullmatch(a) and _FIGURE.fullmatch(b) for a, b in pairs))


def _mostly(rows: Sequence[Iterable[int]]) -> list[int]:
    counts = Counter(place for places in rows for place in places)
    return sorted(place for place, count in counts.items() if 2 * count > len(rows))


def filled_rows(columns: list[Cells]) -> Ints | None:
    """The rows that have any cell, or None if all do."""
    empty = np.arange(len(columns[0]))
    for cells in columns:
        some = cells if len(empty) == len(cells) else cells.take(empty)
        empty = empty[is_among(as_text(some), frozenset([""]))] if len(empty) else empty
        if not len(empty):
            return None
    return np.delete(np.arange(len(columns[0])), empty)


def find_foot(columns: list[Cells]) -> tuple[int, list[dict[str, Any]]]:
    """How many rows lie above any totals and notes at the foot, and a warning if there are some."""
    rows = end = len(columns[0])
    start = max(rows - _FOOT_ROWS, 1)
    tail = [[(cell_text(cell) or "").strip() for cell in cells[start:].to_pylist()] for cells in columns]
    while end > start:
        last = [cells[end - 1 - start] for cells in tail]
        # Totals may stand over or under averages, so try each place where the rows proper could end.
        labelled = any(_SUMMARY.search(cell) for cell in last)
        ends = range(end - 1, max(end - 4, 0) if labelled else end - 2, -1)
        if not (_is_note(last, columns[0][: end - 1]) or any(_is_total(last, columns, n) for n in ends)):
            break
        end, label = end - 1, next(filter(None, last), "")
    if end == rows:
        return rows, []
    message = f"Left out {rows - end} row(s) of totals or notes at the foot, starting with {quoted(label)}."
    return end, [{"code": "totals_row", "message": message, "count": rows - end}]


def _occurs(text: str, cells: Cells) -> bool:
    return bool(is_among(as_text(cells), frozenset([text.lower()])).any())


def _is_note(row: list[str], above: Cells) -> bool:
    """A sentence or a rule, alone in the first column."""
    alone = len(row) > 1 and not any(row[1:]) and not _FIGURE.fullmatch(row[0])
    prose = ":" in row[0] or len(row[0].split()) > (1 if len(row) > 2 else 2) or not re.search(r"\w", row[0])
    return alone and prose and not _occurs(row[0], above)


def _is_total(row: list[str], columns: list[Cells], rows: int) -> bool:
    """Whether a row is labelled as a total, or its figures sum up the first `rows` rows."""
    words = [
        (cell, cells) for cell, cells in zip(row, columns, strict=True) if re.search(r"[^\W\d]{3}", cell)
    ]
    label = _TOTAL.match(words[0][0]) if words else None
    if label and (label.end() == len(words[0][0].rstrip(": ")) or (len(words) == 1 and not all(row))):
        return not _occurs(words[0][0], words[0][1][:rows])
    labelled = any(_SUMMARY.search(cell) for cell, _ in words)
    if rows < (2 if labelled else 5 if all(row) else 3) or len(words) > 1:
        return False
    matches, misses = list[str](), 0
    for cell, cells in zip(row, columns, strict=True):
        if not re.search(r"[1-9]", cell) or _SUMMARY.search(cell):
            continue
        if _sums_up(cell, cells[:rows], or_averages=labelled):
            matches.append(cell)
        elif (misses := misses + 1) > (3 if labelled or not all(row) else 0):
            return False
    by_chance = len("".join(matches)) < 3 or (misses and len(matches) < 2)  # as 6 under 1, 2 and 3
    if not matches or (by_chance and not labelled):
        return False
    return not any(_occurs(cell, cells[:rows]) for cell, cells in words)


def _sums_up(cell: str, above: Cells, or_averages: bool) -> bool:
    total, parts = read_numbers(from_objects([cell]), ()), read_numbers(above, ())
    for stated, values in (total.first[0], parts.first), (total.second[0], parts.second):
        values = values[np.isfinite(values)]
        if len(values) > 1 and np.count_nonzero(values) > 1 and np.ptp(values):
            with np.errstate(over="ignore", invalid="ignore"):
                if abs(values.sum() - stated) < 1e-6 * abs(stated):
                    return True
                if or_averages and abs(values.mean() - stated) < 1e-3 * abs(stated):
                    return True
    return False
