"""Dates and times, as days since 1970-01-01 UTC. A time with no zone is taken as UTC."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.tables.cells.readings import Readings
from ridgebeam.tables.cells.shapes import Digits, Shapes
from ridgebeam.tables.cells.text import Cells, as_text, is_date
from ridgebeam.tables.column import EPOCH

DOTTED = r"^\s*\d\d?\."  # those who write 03.04.2021 put the day first; with slashes there is no telling

_DAY = 86_400
_EPOCH_WITH_NO_ZONE = EPOCH.replace(tzinfo=None)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2}

_NAME = rf"(?P<name>{'|'.join(_MONTHS)})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? )(?P<hour>00?)(?::|(?<=t00))(?P<minute>00)(?::?(?P<second>00)(?:[.,](?P<fraction>0{1,9}))?)?"
    rf" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>{'|'.join(_ZONES)})?"
    r" ?(?:(?P<sign>[-+])(?P<hours>00?):?(?P<minutes>00)?)?(?: \([a-z ]+\))?)?"
)
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME)
    for form in (
        r"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
        r"(?P<year>0000)(?P<month>00)(?P<day>00)",
        r"(?P<year>0000)[-/](?P<month>00)",
        r"(?P<month>00?)/(?P<year>0000)",
        r"(?P<left>00?)[-/.] ?(?P<right>00?)[-/.] ?(?P<year>0000|00)",
        rf"{_NAME}[-/ ](?P<day>00?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?P<year>0000|00)",
        rf"(?P<day>00?)(?:st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?(?P<year>0000|00)",
        rf"(?P<year>0000)[-/ ]{_NAME}[-/ ](?P<day>00?)",
        rf"{_NAME}[-/ ](?P<year>0000)",
    )
]
_FORMS.append(re.compile(rf"{_WEEKDAY}{_NAME} (?P<day>00?){_TIME} (?P<year>0000)"))  # as C and Java print it
# Dates that another program has turned into counts: (the count at 1970, counts in a day, least, most).
_COUNTS = {"serial": (25_569, 1, 30_000, 60_000), "milliseconds": (0, 1000 * _DAY, 1e11, 5e12)}
_FORMS += [re.compile(r"(?P<serial>0{5}(?:\.0{1,12})?)(?:e\+0)?"), re.compile("(?P<milliseconds>0{12,13})")]
_ISO = re.compile(
    r"[12]\d{3}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{3})?(?:Z|[-+](?:0\d|1[0-4]):[0-5]\d)?)?"
)


def read_dates(cells: Cells, marks: tuple[str, ...]) -> Readings:
    if is_date(cells.type):
        moments = np.asarray(cells if pa.types.is_timestamp(cells.type) else cells.cast(pa.timestamp("ms")))
        return Readings.certain((moments - np.zeros((), moments.dtype)) / np.timedelta64(1, "D"))
    shapes = Shapes(as_text(cells), marks)
    day_first, month_first = np.full((2, len(cells)), np.nan)
    for match, rows, digits in shapes.understood(_form):
        if match.lastgroup in _COUNTS:
            day_first[rows] = month_first[rows] = _counted_days(match, digits)
        else:
            day_first[rows], month_first[rows] = _days(match, digits)
    return Readings(day_first, month_first, shapes.blank).without(shapes.blank)


@lru_cache(4096)
def iso_days(cell: str) -> float:
    """What `read_dates` gives for one plain ISO date, a hundred times sooner. Else a ValueError."""
    if not _ISO.fullmatch(cell):
        raise ValueError(cell)
    moment = datetime.fromisoformat(cell)
    return (moment - (EPOCH if moment.tzinfo else _EPOCH_WITH_NO_ZONE)).total_seconds() / _DAY


def _form(shape: str) -> re.Match[str] | None:
    matches = (form.fullmatch(shape.lower()) for form in _FORMS)
    return next(filter(None, matches), None) if len(shape) < 96 else None


def _counted_days(match: re.Match[str], digits: Digits) -> Floats:
    start, per_day, least, most = _COUNTS[str(match.lastgroup)]
    whole, _, fraction = match[1].partition(".")
    places = np.arange(len(whole) - 1, -len(fraction) - 1, -1)
    counts = (digits[:, : len(places)] - ord("0")) @ 10.0**places
    return np.asarray(np.where((least <= counts) & (counts <= most), (counts - start) / per_day, np.nan))


def _days(match: re.Match[str], digits: Digits) -> tuple[Floats, Floats]:
    """The cells of one shape, with the day first and with the month first."""
    found = match.groupdict()

    def field(name: str, absent: int = 0) -> Ints:
        if not found.get(name):
            return np.full(len(digits), absent)
        start, width = match.string.count("0", 0, match.start(name)), len(match[name])
        return np.asarray((digits[:, start : start + width] - ord("0")) @ 10 ** np.arange(width)[::-1])

    year, hour, minute, second = field("year"), field("hour"), field("minute"), field("second")
    if len(match["year"]) == 2:
        year += np.where(year < 69, 2000, 1900)
    valid = (year >= 1000) & (hour <= (12 if match["half"] else 23)) & (minute < 60) & (second <= 60)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    ahead = (field("hours") * 60 + field("minutes")) * (-1 if match["sign"] == "-" else 1)
    ahead += 60 * _ZONES.get(match["zone"], 0)
    fraction = field("fraction") / 10 ** len(match["fraction"] or "")
    seconds = (hour * 60 + minute - ahead) * 60 + second + fraction

    def days(month: Ints, day: Ints) -> Floats:
        months = (year - 1970) * 12 + month - 1
        start, end = np.array([months, months + 1]).astype("M8[M]").astype("M8[D]").astype(int)
        real = valid & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
        return np.asarray(np.where(real, ((start + day - 1) * _DAY + seconds) / _DAY, np.nan))

    if found.get("left"):
        return days(field("right"), field("left")), days(field("left"), field("right"))
    both = days(field("month", _MONTHS.get(found.get("name", ""), 0)), field("day", 1))
    return both, both
