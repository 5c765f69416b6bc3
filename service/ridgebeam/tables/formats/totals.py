"""Rows that people add to a sheet and that are no data: subtotals, and totals or notes at the foot."""

import re

import numpy as np
import pyarrow.compute as pc

from ridgebeam.core.arrays import Ints
from ridgebeam.tables.cells.numbers import read_numbers
from ridgebeam.tables.cells.text import Cells, as_text, cell_text, from_objects, is_among, is_blank, is_text
from ridgebeam.tables.formats.layout import FIGURE
from ridgebeam.tables.table import ArrowTable, Table

TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|totaal|totale|somme)\b", re.IGNORECASE)
_TOTAL_LABEL = r"(?i)^\s*(sub)?totals?\b|\b(sub)?totals?[: ]*$"
_SUMMARY = re.compile(r"\b(?:(?:sub)?totals?|sum|average|avg|mean|all)\b", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?:average|avg|mean|median|count|(?:min|max)(?:imum)?|st\.?d\.? ?d?ev):?", re.IGNORECASE
)
_FOOT_ROWS = 12


def without_totals(table: ArrowTable, has_foot: bool = True) -> ArrowTable:
    if table.rows < 2:
        return table
    rows, columns = np.arange(table.rows), table.columns
    if len(subtotals := _find_subtotals(table)):
        rows = np.delete(rows, subtotals)
        columns = [cells.take(rows) for cells in columns]
    end = _find_foot(columns) if has_foot and len(rows) else len(rows)
    if not (count := table.rows - end):
        return table
    lines, first = table.lines, int(min([*subtotals[:1], *rows[end:]]))
    kept = ArrowTable(table.names, [cells[:end] for cells in columns], table.limits)
    kept.lines, kept.separator = lambda row: lines(int(rows[row])) if lines else None, table.separator
    message = f"Rows of totals or notes are left out, the first on line {table.locate(first)[1]}."
    kept.warnings = [*table.warnings, {"code": "totals_row", "message": message, "count": count}]
    return kept


def _find_subtotals(table: Table) -> Ints:
    """Rows labelled as totals that say "subtotal", are mostly blank, or sum the rows since the last such."""
    labels = [as_text(cells) for cells in table.columns if table.rows > 2 and _mentions_total(cells)]
    labelled = [np.asarray(pc.match_substring_regex(text, _TOTAL_LABEL)) for text in labels]
    if not len(rows := np.flatnonzero(np.any(labelled, axis=0))):
        return rows
    usual = [cells for cells in table.columns if 2 * cells.null_count <= table.rows]
    blanks = sum((is_blank(cells.take(rows)) for cells in usual), 0 * rows)
    found, several = 2 * blanks > len(usual), np.diff(rows, prepend=-1) > 2
    columns = range(0 if found.all() else len(table.names))
    for values in (way for index in columns for way in table.numbers(index, ())[:2]):
        stated, parts = values[rows], np.where(np.isnan(values), 0, values)
        parts[rows] = 0
        with np.errstate(all="ignore"):
            since = np.diff(parts.cumsum()[rows], prepend=0) * several
            found |= np.isclose(stated, since, 1e-9) & (np.abs(stated) >= 100)  # small sums match by chance
            found |= np.isclose(stated, parts.sum(), 1e-9) & (np.abs(stated) >= 100) & ~np.isin(stated, parts)
    for text, own in zip(labels, labelled, strict=True):
        words = text.take(rows)
        found |= np.asarray(pc.match_substring_regex(words, r"(?i)\b(sub|grand)[- ]?total"))
        # What also labels an ordinary row is a level, such as "Total loss".
        found &= ~(own[rows] & np.asarray(pc.is_in(words, words.filter(~found))))
    return rows[found & (len(rows) < table.rows)]


def _mentions_total(cells: Cells) -> bool:
    chunks = getattr(cells, "chunks", [cells]) if is_text(cells.type) else ()
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in chunks)
    return any(word[:1] in text and word in text for text in texts for word in (b"otal", b"OTAL"))


def _find_foot(columns: list[Cells]) -> int:
    """How many rows lie above any totals and notes at the foot."""
    end = len(columns[0])
    start = max(end - _FOOT_ROWS, 1)
    tail = [[(cell_text(cell) or "").strip() for cell in cells[start:].to_pylist()] for cells in columns]
    while end > start:
        last = [cells[end - 1 - start] for cells in tail]
        # Totals may stand over or under averages, so try each place where the rows proper could end.
        labelled = any(_SUMMARY.search(cell) for cell in last)
        ends = range(end - 1, max(end - 4, 0) if labelled else end - 2, -1)
        above = [cells[: end - 1] for cells in columns]
        known = _is_note(last, above[0]) or _is_labelled(last, above)
        if not (known or any(_is_total(last, columns, n) for n in ends)):
            break
        end -= 1
    return end


def _occurs(text: str, cells: Cells) -> bool:
    return bool(is_among(as_text(cells), frozenset([text.lower()])).any())


def _is_note(row: list[str], above: Cells) -> bool:
    """A sentence or a rule, alone in the first column."""
    alone = len(row) > 1 and not any(row[1:]) and not FIGURE.fullmatch(row[0])
    prose = ":" in row[0] or len(row[0].split()) > (1 if len(row) > 2 else 2) or not re.search(r"\w", row[0])
    return alone and prose and not _occurs(row[0], above)


def _is_total(row: list[str], columns: list[Cells], rows: int) -> bool:
    """Whether a row's figures sum up the first `rows` rows."""
    words = _words(row, columns)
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
    alone = len(matches) < 2 and rows < 10 and (misses or all(row))
    by_chance = alone or len("".join(matches)) < 3  # as 6 under 1, 2 and 3
    if not matches or (by_chance and not labelled):
        return False
    return not any(_occurs(cell, cells[:rows]) for cell, cells in words)


def _words(row: list[str], columns: list[Cells]) -> list[tuple[str, Cells]]:
    return [pair for pair in zip(row, columns, strict=True) if re.search(r"[^\W\d]{3}", pair[0])]


def _is_labelled(row: list[str], above: list[Cells]) -> bool:
    """The word is not enough: "Total" may be a kind of loss, and "Average" a grade."""
    if not (words := _words(row, above)):
        return False
    label, cells = words[0]
    if _STATISTIC.fullmatch(label) and len(words) == 1 and len(cells) > 4:
        return 2 * row.count("") >= max(len(row) - 1, 3) and not _occurs(label, cells)
    if not (total := TOTAL.match(label)) or _occurs(label, cells):
        return False
    exact = total.end() == len(label.rstrip(": "))
    most = np.array([np.fmax.reduce(read_numbers(cells, ()).either()) for cells in above])
    dwarfs = bool((read_numbers(from_objects(row), ()).either() / 1.5 > most).any())
    return (exact and dwarfs) if all(row) else exact or (dwarfs and len(words) == 1)


def _sums_up(cell: str, above: Cells, or_averages: bool) -> bool:
    total, parts = read_numbers(from_objects([cell]), ()), read_numbers(above, ())
    for stated, values in (total.first[0], parts.first), (total.second[0], parts.second):
        values = values[np.isfinite(values)]
        if len(values) > 1 and np.count_nonzero(values) > 1 and np.ptp(values):
            with np.errstate(over="ignore", invalid="ignore"):
                if abs(values.sum() - stated) < 1e-6 * abs(stated) and stated not in values:
                    return True
                if or_averages and abs(values.mean() - stated) < 1e-3 * abs(stated):
                    return True
    return False
