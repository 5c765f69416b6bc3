"""Fuzz the cell parsers: python fuzz/cells.py -max_total_time=60 -max_len=80 -len_control=0

Any column is read or refused with our own error, and plain numbers mean what they mean to Python.
"""

import re
import sys
import warnings
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["ridgebeam.tables"]):
    from ridgebeam.errors import RidgebeamError
    from ridgebeam.settings import Limits
    from ridgebeam.tables.column import Column
    from ridgebeam.tables.learning import learn_columns
    from ridgebeam.tables.opening import open_table
    from ridgebeam.tables.reader import Reader

LIMITS = Limits()
# Random bytes seldom spell a number or a date, so most bytes stand for a piece of one.
PIECES = [
    *"0123456789" * 3,
    *".,-/: '()%$€eETZ+\n\n\n",
    "2021",
    "12",
    "000",
    "Jul",
    "pm",
    "NA",
    "yes",
    *("k", "M", "m", "bn", " sq ft", "m2", "/mo", "kr"),
    "１",
    "\xa0",
]
OPTIONS = [{}, {"decimal": ","}, {"date_order": "mdy"}, {"missing": ["0", "e"]}]
READERS = [Reader([Column("a", kind)]) for kind in ("number", "date", "category", "text")]


def check(data):
    if len(data) < 2:
        return
    text = "".join(PIECES[byte % len(PIECES)] if byte < 240 else chr(byte**2 % 0xD000) for byte in data[1:])
    cells, options = text.split("\n"), OPTIONS[data[0] % 4]
    for name in "a", "id", "date":
        with suppress(RidgebeamError):
            learned = learn_columns(open_table({name: cells}, options, LIMITS))
            list(map(learned.columns[0].show, learned.values([0])[:, 0]))
    table = open_table({"a": cells}, {"decimal": "."}, LIMITS)
    numbers, *_ = [reader.read(table, skip_bad=True).values[:, 0] for reader in READERS]
    for cell, number in zip(cells, numbers, strict=True):
        if "%" not in text and re.fullmatch(r" *[-+]?[0-9]{1,30}(\.[0-9]{1,30})?(e-?[0-9]{1,2})? *", cell):
            assert number == float(cell), cell


warnings.simplefilter("error")
atheris.Setup(sys.argv, check)
atheris.Fuzz()
