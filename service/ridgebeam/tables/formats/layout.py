"""Where the table lies in a sheet that people made: below titles, among empty rows, above totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow.compute as pc

from ridgebeam.core.arrays import Ints
from ridgebeam.tables.cells.numbers import read_numbers
from ridgebeam.tables.cells.text import MISSING, Cells, as_text, cell_text, from_objects, is_among, is_text
from ridgebeam.tables.table import Table, no_rows

SAMPLE_ROWS = 200

_FIGURE = re.compile(r"(?=.{1,60}$)[\W\d]*\d[\W\d]*(?:[eT][-+:.\d]+Z?)?")
_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|totaal|totale|somme)\b", re.IGNORECASE)
_TOTAL_LABEL = r"(?i)^\s*(sub)?totals?\b|\b(sub)?totals?[: ]*$"
_SUMMARY = re.compile(r"\b(?:(?:sub)?totals?|sum|average|avg|mean|all)\b", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?:average|avg|mean|median|count|(?:min|max)(?:imum)?|st\.?d\.? ?d?ev):?", re.IGNORECASE
)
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
    units = [_UNIT.fullmatch(a) and _FIGURE.fullmatch(b) for a, b in pairs if a not in ("", "-")]
    return header + bool(units and all(units))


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


def find_subtotals(table: Table) -> Ints:
    """Rows labelled as totals that say "subtotal", are mostly blank, or sum the rows since the last such."""
    labels = [as_text(cells) for cells in table.columns if table.rows > 2 and _mentions_total(cells)]
    labelled = [np.asarray(pc.match_substring_regex(text, _TOTAL_LABEL)) for text in labels]
    if not len(rows := np.flatnonzero(np.any(labelled, axis=0))):
        return rows
    usual = [cells for cells in table.columns if 2 * cells.null_count <= table.rows]
    blanks = sum((is_among(as_text(cells.take(rows)), frozenset([""])) for cells in usual), 0 * rows)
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


def find_foot(columns: list[Cells]) -> int:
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
    alone = len(row) > 1 and not any(row[1:]) and not _FIGURE.fullmatch(row[0])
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
    if not (total := _TOTAL.match(label)) or _occurs(label, cells):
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
