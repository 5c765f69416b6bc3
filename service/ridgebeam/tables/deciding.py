"""From the survey of a whole column to its type."""

import re
from itertools import compress
from typing import Literal

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from ridgebeam.errors import InvalidInput
from ridgebeam.tables.cells.levels import gather_levels, is_yes_no, level_key
from ridgebeam.tables.cells.numbers import is_measure, read_numbers
from ridgebeam.tables.column import CONSTANT, EMPTY, FREE_TEXT, IDENTIFIER, Column
from ridgebeam.tables.headers import hint, is_for_notes
from ridgebeam.tables.survey import Survey, Tally, Thorough
from ridgebeam.tables.table import quoted

# What the options say of a column. A "feature" was asked for by name; a "key" only groups rows.
Role = Literal["categorical", "numeric", "target", "feature", "key"] | None

NOISE = 1e-14  # a relative spread that rounding alone can make

_CODE = re.compile(r"(?=.{2,12}$)(?:[^\W\d]{0,2}[-/]?\d++)+[-/]?[^\W\d]{0,2}")  # 1A, R2-D, 3/4
_LETTERS = re.compile(r"[^\W\d]{1,2}")


def needs_spellings(name: str, role: Role, survey: Survey | None = None) -> Thorough:
    """Whether the type may hang on more than the cells' being numbers."""
    named = None if role in ("numeric", "target") else hint(name)
    if role == "categorical" or named == "date":
        return True
    if survey is None:
        return "if whole" if named else False  # no id or code has a fraction
    return survey.in_doubt


def decide(blank: Column, survey: Survey, role: Role, max_levels: int) -> Column:
    """Fill in `blank`. A column of quantities stays one even if some cells cannot be read."""
    if role is None and _are_notes(blank.name, survey):
        return replace(blank, type="text", reason=FREE_TEXT)
    kind = "category" if role == "categorical" else _kind(blank.name, survey, role)
    named = hint(blank.name) if role in (None, "key") else None
    if kind == "date":
        return replace(blank, type="date", reason=_flatness(survey.dates), dotted=survey.dotted)
    if named in ("id", "serial") and (identifier := as_identifier(blank, survey)):
        return identifier
    if kind == "number":
        yes_no = survey.whole and (survey.numbers.low, survey.numbers.high) == (0, 1)
        return replace(blank, reason=_flatness(survey.numbers), yes_no=yes_no)
    if role in (None, "key") and (not survey.spellings or (named != "code" and _is_free_text(survey))):
        return replace(blank, type="text", reason=FREE_TEXT)
    if role == "key" and survey.spellings and len(survey.spellings.text) > max_levels:
        return replace(blank, type="text", reason=FREE_TEXT)
    column = with_levels(replace(blank, type="category"), survey, max_levels)
    if len(column.levels) <= 12 and is_yes_no(set(map(level_key, column.levels))):
        column = with_levels(replace(column, levels=(), yes_no=True), survey, max_levels)
    if not column.levels:
        return replace(column, reason=EMPTY)
    varies = len(column.levels) > 1 or 1 < survey.filled < survey.rows  # missing is a level too
    return column if varies else replace(column, reason=CONSTANT)


def as_identifier(blank: Column, survey: Survey) -> Column | None:
    """For a column that is named like an id. One too long for a float is kept as text."""
    if not (survey.whole and survey.filled > 1 and _nearly_unique(survey)):
        return None
    exact = survey.numbers.read == survey.filled and max(-survey.numbers.low, survey.numbers.high) < 2**53
    return replace(blank, type="number" if exact else "text", reason=IDENTIFIER, identifier=True)


def with_levels(column: Column, survey: Survey, max_levels: int) -> Column:
    levels = gather_levels(survey.spellings.as_dict(), column) if survey.spellings else None
    if levels is None or len(levels) > max_levels:
        detail = (
            f"The column {quoted(column.name)} is past the limit of {max_levels:,} levels (max_levels). "
            f"Leave it out with exclude={column.name[:80]}"
        )
        raise InvalidInput("too_many_levels", detail, column=column.name)
    return replace(column, levels=levels)


def _kind(name: str, survey: Survey, role: Role) -> str:
    numbers, dates, named = survey.numbers.read, survey.dates.read, hint(name)
    if role == "numeric" or not survey.filled:
        return "number"
    if role == "target":
        return "number" if dates == survey.filled or _are_quantities(survey) else "category"
    strict = named in (None, "date") and role != "key"  # an odd cell is an error, not one more label
    day_numbers = named == "date" and dates >= numbers and survey.numbers.high < 1e8
    if 2 * dates > survey.filled and (2 * numbers < dates or day_numbers):
        return "date" if dates == survey.filled or strict else "category"
    if survey.in_doubt and _are_bands(survey):
        return "category"
    if numbers < survey.filled:
        return "number" if strict and _are_quantities(survey) else "category"
    coded = named in ("id", "code") or (
        survey.padded and not _nearly_unique(survey) and not _is_wide_field(survey)
    )
    return "category" if coded and survey.whole and survey.numbers.low >= 0 else "number"


def _are_bands(survey: Survey) -> bool:
    """A few choices that each recur, such as 6 months, 2 years and 10+ years."""
    measured = survey.numbers.units and all(map(is_measure, survey.numbers.units))
    return bool(measured and survey.spellings and len(survey.spellings.text) <= min(20, survey.filled / 3))


def _is_wide_field(survey: Survey) -> bool:
    """Fixed-width exports pad quantities too, with room to spare: 00001200."""
    width = max(map(len, map(str.strip, survey.spellings.text.to_pylist()))) if survey.spellings else 0
    return bool(100 <= survey.numbers.high < 10 ** (min(width, 20) - 2))


def _are_quantities(survey: Survey) -> bool:
    """Whether words among numbers are strays ("unknown" among areas) and not codes (1A among 1 and 2)."""
    numbers, words = survey.numbers.read, survey.filled - survey.numbers.read
    if not (numbers and words and survey.spellings):
        return numbers > words
    readings = read_numbers(survey.spellings.text, ())
    cells: list[str] = survey.spellings.text.filter(~readings.blank).to_pylist()
    different_words = list(map(str.strip, compress(cells, np.isnan(readings.either()[~readings.blank]))))
    different_numbers = len(cells) - len(different_words)
    if len(cells) < 100 and is_yes_no(set(map(level_key, cells))):
        return False
    common = words > 1 and 20 * words > survey.filled
    if survey.whole and all(
        _CODE.fullmatch(w) or (common and _LETTERS.fullmatch(w)) for w in different_words
    ):
        few = different_numbers <= max(min(numbers // 2, 30), 10 if survey.numbers.high < 100 else 0)
        if few or (5 * words > survey.filled and len(different_words) > 2):
            return False
    return numbers >= words or different_numbers > max(2 * len(different_words), 4)


def _nearly_unique(survey: Survey) -> bool:
    """In a long table, half will do: each row may be there twice."""
    if not survey.spellings:
        return True
    different = min(len(survey.spellings.text) - (survey.filled < survey.rows), survey.filled)
    return bool(different >= (0.4 if different > 100 else 0.75) * survey.filled)


def _are_notes(name: str, survey: Survey) -> bool:
    """Phrases under a name such as "remarks", even if some cells are numbers or dates."""
    if not (is_for_notes(name) and survey.in_doubt and survey.spellings):
        return False
    return bool(pc.any(pc.match_substring_regex(survey.spellings.text, r"\pL\s+\pL")).as_py())


def _is_free_text(survey: Survey) -> bool:
    if not (survey.spellings and survey.filled > 1):
        return False
    text, counts = survey.spellings
    words = np.asarray(pc.count_substring_regex(text, r"\S+"))
    # Stock phrases recur, as levels do, but a level is seldom a sentence that only one row has.
    if np.count_nonzero((words >= 5) & (counts == 1)) > max(12, survey.filled / 10):
        return True
    if not _nearly_unique(survey):
        return False
    if len(text) > 1000:
        return True
    keys = set(map(level_key, text.to_pylist()))  # spellings are not levels
    return 2 * len(keys) > len(text) and (len(keys) > 12 or sum(map(len, keys)) > 30 * len(keys))


def _flatness(tally: Tally) -> str | None:
    if not tally.read:
        return EMPTY
    return CONSTANT if tally.high - tally.low <= NOISE * max(-tally.low, tally.high) else None
