"""The facts about a column's cells that decide its type. They merge, so batches change nothing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ridgebeam.core.arrays import Ints
from ridgebeam.tables.cells.dates import DOTTED, read_dates
from ridgebeam.tables.cells.levels import distinct
from ridgebeam.tables.cells.readings import Readings
from ridgebeam.tables.cells.text import Cells, as_text, is_date, is_number
from ridgebeam.tables.converting import across_columns, missing_marks
from ridgebeam.tables.table import Table

Thorough = bool | Literal["if whole"]  # whether to count the spellings of a column that is all numbers


class Tally(NamedTuple):
    """How a column reads as numbers, or as dates."""

    read: int = 0
    proofs: tuple[int, int] = (0, 0)
    ambiguous: bool = False
    low: float = np.inf
    high: float = -np.inf
    units: Mapping[str, int] = {}  # the cells that have each

    @classmethod
    def of(cls, readings: Readings, counts: Ints | None = None) -> Tally:
        values = readings.either()
        read = ~np.isnan(values)
        if not (total := np.count_nonzero(read) if counts is None else counts[read].sum()):
            return cls()
        proofs = readings.proofs()
        ambiguous = readings.first is not readings.second and not any(proofs) and readings.ambiguous().any()
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        units = {unit: len(rows) for unit, rows in readings.units.items()}
        return cls(int(total), proofs, bool(ambiguous), low, high, units)

    def merge(self, other: Tally) -> Tally:
        proofs = self.proofs[0] + other.proofs[0], self.proofs[1] + other.proofs[1]
        bounds = min(self.low, other.low), max(self.high, other.high)
        ambiguous, units = self.ambiguous or other.ambiguous, Counter(self.units) + Counter(other.units)
        return Tally(self.read + other.read, proofs, ambiguous, *bounds, units)


class Spellings(NamedTuple):
    """The different cells and how often each occurs."""

    text: Cells
    counts: Ints

    def as_dict(self) -> dict[str, int]:
        return dict(zip(self.text.to_pylist(), self.counts.tolist(), strict=True))


@dataclass
class Survey:
    rows: int
    filled: int  # cells that are not missing, where "None" counts as missing
    numbers: Tally = field(default_factory=Tally)
    dates: Tally = field(default_factory=Tally)
    whole: bool = True  # every number is an integer
    padded: bool = False  # some number has leading zeros, as codes do
    dotted: bool = False  # some date is written as 03.04.2021
    thorough: bool = True  # False if some rows were all numbers and were looked at no further
    spellings: Spellings | None = None  # None where not thorough, or where there are too many

    @property
    def in_doubt(self) -> bool:
        """Whether the cells are anything but plain quantities."""
        unread = max(self.numbers.read, self.dates.read) < self.filled
        return unread or self.padded or len(self.numbers.units) > 1

    def merge(self, other: Survey, most: int) -> Survey:
        spellings = None
        if self.spellings and other.spellings:
            text, places = distinct(pa.concat_arrays([self.spellings.text, other.spellings.text]))
            counts = np.bincount(places, np.concatenate([self.spellings.counts, other.spellings.counts]))
            spellings = Spellings(text, counts.astype(np.intp)) if len(text) <= most else None
        return Survey(
            self.rows + other.rows,
            self.filled + other.filled,
            self.numbers.merge(other.numbers),
            self.dates.merge(other.dates),
            self.whole and other.whole,
            self.padded or other.padded,
            self.dotted or other.dotted,
            self.thorough and other.thorough,
            spellings,
        )


@dataclass
class TableSurvey:
    rows: list[int]  # in each part that was merged
    columns: dict[int, Survey]
    warnings: list[dict[str, Any]]
    most: int  # spellings kept for a column

    def merge(self, other: TableSurvey) -> TableSurvey:
        columns = self.columns | other.columns
        for index in self.columns.keys() & other.columns.keys():
            columns[index] = self.columns[index].merge(other.columns[index], self.most)
        return TableSurvey(self.rows + other.rows, columns, self.warnings + other.warnings, self.most)


def survey_table(table: Table, thorough: Mapping[int, Thorough]) -> TableSurvey:
    """Survey these columns."""
    most = max(2 * table.limits.max_levels, 100_000)

    def survey_batch(batch: Table) -> TableSurvey:
        surveys = across_columns(lambda n: _survey(batch, n, thorough[n], most), list(thorough), batch)
        return TableSurvey([batch.rows], dict(zip(thorough, surveys, strict=True)), [], most)

    survey = reduce(TableSurvey.merge, map(survey_batch, table.batches()), TableSurvey([], {}, [], most))
    return TableSurvey([sum(survey.rows)], survey.columns, table.warnings, most)


def _survey(table: Table, index: int, thorough: Thorough, most: int) -> Survey:
    cells, marks = table.column(index), missing_marks(table)
    dated = is_date(cells.type)
    readings = read_dates(cells, marks) if dated else table.numbers(index, marks)
    survey = Survey(table.rows, table.rows - int(np.count_nonzero(readings.blank)))
    if dated:
        survey.dates = Tally.of(readings)
    else:
        survey.numbers, values = Tally.of(readings), readings.either()
        survey.whole = not any((np.floor(some) < some).any() for some in (values[:64], values))
        if survey.whole and survey.numbers.read and not is_number(cells.type):
            survey.padded = _has_leading_zeros(as_text(cells))
    asked = survey.whole if thorough == "if whole" else thorough
    survey.thorough = asked or survey.in_doubt or not survey.filled
    if survey.thorough:
        text, places = distinct(cells)
        counts = np.bincount(places, minlength=len(text))
        text, counts = text.filter(counts > 0), counts[counts > 0]
        survey.spellings = Spellings(text, counts) if len(text) <= most else None
        if not dated:
            survey.dates = Tally.of(read_dates(text, marks), counts)
            survey.dotted = bool(survey.dates.read and pc.any(pc.match_substring_regex(text, DOTTED)).as_py())
    return survey


def _has_leading_zeros(text: Cells) -> bool:
    candidates = text.filter(pc.starts_with(text, "0"))
    return len(candidates) > 0 and bool(pc.any(pc.match_substring_regex(candidates, r"^0\d\d+\s*$")).as_py())
