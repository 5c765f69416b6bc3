"""Where the table lies in a sheet that people made: below titles, among empty rows, above totals."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Ints
from ridgebeam.tables.cells.numbers import read_numbers
from ridgebeam.tables.cells.text import Cells, as_text, cell_text, from_objects, is_among
from ridgebeam.tables.table import no_rows, quoted

SAMPLE_ROWS = 200

_FIGURE = re.compile(r"[\W\d]*\d[\W\d]*(?:[eT][-+:.\d]+Z?)?")
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|somme", re.IGNORECASE)
_SUMMARY = re.compile(r"\b(?:(?:sub)?totals?|sum|average|avg|mean|all)\b", re.IGNORECASE)
_FOOT_ROWS = 12


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that spans the columns which the rows further down mostly fill."""
    filled = {
        number: cells
        for number, row in enumerate(rows)
        if (cells := {place: cell.strip() for place, cell in enumerate(row) if cell.strip()})
    }
    if not filled:
        raise no_rows()
    body = [cells for cells in filled.values() if len(cells) > 1] or list(filled.values())
    body = body[len(body) // 2 :]
    counts = Counter(place for cells in body for place in cells)
    usual = sorted(place for place, count in counts.items() if 2 * count > len(body))
    spanned = set(usual[1:] or usual)  # an index column has no name
    numbers = list(filled)
    figures = [sum(bool(_FIGURE.fullmatch(cell)) for cell in filled[number].values()) for number in numbers]
    for at, number in enumerate(numbers):
        if not spanned <= filled[number].keys():
            continue
        below = numbers[at + 1 : at + 2]
        if below and not figures[at + 1] and spanned <= filled[below[0]].keys() and any(figures[at + 2 :]):
            if below[0] > number + 1 or len(filled[number]) > len(filled[below[0]]):
                continue  # a note that happens to be as wide as the table
        if at and figures[at] and not figures[at - 1]:
            above = len(filled[numbers[at - 1]])
            if 2 * above > len(filled[number]) or figures[at] == len(filled[number]):
                return numbers[at - 1]  # a header that leaves some column unnamed
        return number
    return numbers[0]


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
    """A sentence alone in the first column."""
    alone = len(row) > 1 and not any(row[1:]) and not _FIGURE.fullmatch(row[0])
    return (
        alone and (":" in row[0] or len(row[0].split()) > 2 - (len(row) > 2)) and not _occurs(row[0], above)
    )


def _is_total(row: list[str], columns: list[Cells], rows: int) -> bool:
    """Whether a row is labelled as a total, or its figures sum up the first `rows` rows."""
    words = [
        (cell, cells) for cell, cells in zip(row, columns, strict=True) if re.search(r"[^\W\d]{3}", cell)
    ]
    if words and _TOTAL.fullmatch(words[0][0].rstrip(": ")):
        return not _occurs(words[0][0], words[0][1][:rows])
    labelled = any(_SUMMARY.search(cell) for cell, _ in words)
    if rows < (2 if labelled else 5 if all(row) else 3) or len(words) > 1:
        return False
    matches = []
    for cell, cells in zip(row, columns, strict=True):
        if re.search(r"[1-9]", cell) and not _SUMMARY.search(cell):
            matches.append(_sums_up(cell, cells[:rows], or_averages=labelled))
            if not (matches[-1] or labelled or not all(row)) or matches.count(False) > 3:
                return False
    if sum(matches) < (1 if labelled or all(matches) else 2):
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
