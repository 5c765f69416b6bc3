"""Learn what each column of a training table is, from all of its cells."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput
from ridgebeam.tables.column import LEFT_OUT, Column
from ridgebeam.tables.converting import CONVENTIONS, MOST_STRAYS, Quantities, missing_marks, proven
from ridgebeam.tables.deciding import NOISE, Role, as_identifier, decide, needs_spellings, with_levels
from ridgebeam.tables.formats.memory import ArrayTable
from ridgebeam.tables.headers import hint
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.survey import Survey, TableSurvey, Thorough, survey_table
from ridgebeam.tables.table import Table, check_rows, find_column, name_key

Mapper = Callable[[Callable[[Any], Any], Any], Iterable[Any]]


@dataclass(frozen=True)
class Learned:
    columns: list[Column]  # one for each of the table's names
    partition_rows: list[int]  # the rows in each of `table.partitions()`
    table: Table

    @property
    def rows(self) -> int:
        return sum(self.partition_rows)

    def values(self, indices: Iterable[int]) -> Floats:
        """These columns of a held table, shape (n, len(indices)); perhaps a read-only view."""
        return Reader([self.columns[index] for index in indices]).read(self.table).values


def learn_columns(
    table: Table,
    *,
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    wanted: Collection[str] | None = None,
    target: str | None = None,
    features: Collection[str] = (),
    keys: Collection[str] = (),
    mapper: Mapper = map,
) -> Learned:
    """A column that is not `wanted` is left out unread, unless it is an identifier.

    `features` are those asked for by name, which are never ids or free text. `keys` only group rows.
    """
    names, marks = table.names, missing_marks(table)
    everything = range(len(names))
    roles: dict[int, Role] = dict.fromkeys(everything if wanted is None else _find(names, wanted, "wanted"))
    given: dict[Role, Collection[str]] = {"key": keys, "feature": features}
    given |= {"target": [target] if target else [], "numeric": numeric, "categorical": categorical}
    for role, chosen in given.items():
        roles |= {n: role for n in _find(names, chosen, str(role)) if n in roles or role == "target"}
    columns = [
        Column(name, "number", missing=marks) if n in roles else Column(name, "text", LEFT_OUT)
        for n, name in enumerate(names)
    ]
    if isinstance(table, ArrayTable) and not marks:
        plain = _plain_numbers(table)
        roles = {n: role for n, role in roles.items() if not plain[n] or role == "categorical"}
    unwanted = [n for n in everything if columns[n].reason and hint(names[n]) in ("id", "serial")]
    if table.held and not (roles or unwanted):
        return Learned(columns, [table.rows], table)

    thorough = {n: needs_spellings(names[n], role) for n, role in roles.items()}
    survey = _survey(table, thorough | dict.fromkeys(unwanted, "if whole"), mapper)
    for index in unwanted:
        columns[index] = as_identifier(columns[index], survey.columns.pop(index)) or columns[index]
    skimmed = {n: found for n, found in survey.columns.items() if not found.thorough}
    late = [n for n, found in skimmed.items() if needs_spellings(names[n], roles[n], found)]
    if late:  # numbers in one batch and words in another
        survey.columns |= _survey(table, dict.fromkeys(late, True), mapper).columns
    for index, found in survey.columns.items():
        columns[index] = decide(columns[index], found, roles[index], table.limits.max_levels)
    for index in _find(names, given["target"], "target"):
        columns[index] = replace(columns[index], reason=None)
    _settle_conventions(columns, survey.columns, table)
    return Learned(columns, survey.rows, table)


def extend_columns(columns: Sequence[Column], table: Table, mapper: Mapper = map) -> list[Column]:
    """The columns, with the table's new levels after their own."""
    places = {name_key(name): index for index, name in enumerate(table.names)}
    keys = {column.name: name_key(column.name) for column in columns if column.type == "category"}
    found = {name: places[key] for name, key in keys.items() if key in places}
    surveys = _survey(table, dict.fromkeys(found.values(), True), mapper).columns if found else {}
    extended = list(columns)
    for index, column in enumerate(columns):
        if column.name in found:
            marked = replace(column, missing=missing_marks(table, column.missing))
            levels = with_levels(marked, surveys[found[column.name]], table.limits.max_levels).levels
            extended[index] = replace(column, levels=levels)
    return extended


def _find(names: list[str], chosen: Collection[str], role: str) -> list[int]:
    exact = {name: index for index, name in enumerate(names)} if chosen else {}
    return sorted(exact[name] if name in exact else find_column(names, name, role) for name in chosen)


def _plain_numbers(table: ArrayTable) -> list[bool]:
    """For each column, whether its first rows show that it is not constant, nor yes and no."""
    head = table.x[:32] if table.y is None else np.column_stack([table.x[:32], table.y[:32]])
    low, high = head.min(axis=0) / 2, head.max(axis=0) / 2
    varies = high - low > 4 * NOISE * np.maximum(high, -low) if table.finite else False
    plain: list[bool] = (varies & ((low != 0) | (high != 0.5))).tolist()
    return plain


def _survey(table: Table, thorough: Mapping[int, Thorough], mapper: Mapper) -> TableSurvey:
    if table.held:
        return survey_table(table, thorough)
    surveys = mapper(partial(survey_table, thorough=thorough), table.partitions())
    survey: TableSurvey = reduce(TableSurvey.merge, surveys)
    check_rows(sum(survey.rows), table.limits)
    table.warnings += [warning for warning in survey.warnings if warning not in table.warnings]
    return survey


def _settle_conventions(columns: list[Column], surveys: Mapping[int, Survey], table: Table) -> None:
    """Store each column's decimal mark or date order, and refuse one with a cell that cannot be read."""
    tallies = {
        index: survey.numbers if columns[index].type == "number" else survey.dates
        for index, survey in surveys.items()
        if columns[index].type in CONVENTIONS
    }
    proofs = (tally.proofs for n, tally in tallies.items() if columns[n].type == "number")
    marks = {way for counts in proofs for way in proven("number", counts)}
    for index, tally in tallies.items():
        column = columns[index]
        option, ways = CONVENTIONS[column.type]
        own = proven(column.type, tally.proofs)
        way: Any = getattr(table.reading, option)
        if own and not way:
            way = ways[tally.proofs[1] > tally.proofs[0]]
        elif not way and column.type == "number" and len(marks) == 1:
            (way,) = marks
        unit = max(tally.units, key=tally.units.__getitem__, default=None)
        columns[index] = column = replace(column, convention=way, unit=unit)
        unread = tally.read < surveys[index].filled or np.inf in (-tally.low, tally.high)
        if unread or len(tally.units) > 1 or own - {way} or (tally.ambiguous and not way):
            _check_cells(table, index, column, strictly=bool(own - {way}))
            columns[index] = replace(column, convention=way or ways[0])  # custom has settled it


def _check_cells(table: Table, index: int, column: Column, strictly: bool) -> None:
    """Raise for the first bad cell. A survey only counts, so this reads the column again."""
    first, strays = None, list[str]()
    for batch in table.batches():
        quantities = Quantities(batch, index, column)
        quantities.odd_units = quantities.readings.units.keys() - {column.unit}  # no bare number either
        values = quantities.written_as(str(column.convention)) if strictly else quantities.settle(set())
        if len(rows := np.flatnonzero(~(np.isfinite(values) | quantities.readings.blank))):
            first = first or partial(quantities.problem, int(rows[0]))
            if len(strays := list(dict.fromkeys(strays + quantities.strays()))) >= MOST_STRAYS:
                break
    if first:
        problem = first(strays)
        if "missing=" in problem.detail or problem.code == "mixed_units":
            problem.detail += f" or, if the column holds labels, say categorical={column.name[:80]}"
        raise InvalidInput(problem.code, problem.detail, problem.row, problem.column, problem.line)
