"""Fuzz the readers of CSV and JSON: python fuzz/layouts.py -max_total_time=60 -max_len=80 -len_control=0

Any bytes are read or refused with our own error.
"""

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

LIMITS = [Limits(), Limits(max_held_cells=4)]
READER = Reader([Column("a", "number"), Column("b", "category", levels=("x",))])
# The input's first byte picks a sample, and the rest edits it: a place, then a byte or a token to put there.
SAMPLES = [
    b"",
    b'Sales,,\n\na,b,c\n1,"x",2021-01-02\n2.5,y,\n3,x,1/2/2021\nTotal,,\n',
    b"a;b\r\n1,5;x\r\n1.000;y\r\n2;x\r\n1003,5;\r\n",
    b"b,a\nx,$100\nx,200\nx total,300\ny,5%\nSubtotal,\ny,1\nMax,9\n",
    b'[{"a":1,"b":"x"},{"a":null,"b":2}]',
    b'{"a":1,"b":"x"}\n{"a":2,"b":"y"}\n',
    b'{"columns":{"a":[1,2],"b":["x","y"]},"decimal":"."}',
    b'{"rows":[{"a":1,"b":true}]}',
    b'{"X":[[1,2],[3,4]],"y":[1,2]}',
]
TOKENS = [
    b"",
    b"",
    b"null",
    b"[]",
    b"{}",
    b"[1],",
    b'"a":1,',
    b"1e308",
    b"9" * 20,
    b"\n",
    b",",
    b'"',
    b"Total",
    b"\\ud800",
]


def check(data):
    if not data:
        return
    body = bytearray(SAMPLES[data[0] % len(SAMPLES)])
    edits = zip(data[1::2], data[2::2], strict=False) if body else ()
    for place, byte in edits:
        at = place % (len(body) + 1)
        body[at : at + (place > 127)] = TOKENS[byte % len(TOKENS)] if 127 < byte < 240 else [byte]
    body = bytes(body) or data[1:]
    for limits in LIMITS:
        with suppress(RidgebeamError):
            learn_columns(open_table(body, {}, limits))
        with suppress(RidgebeamError):
            for batch in open_table(body, {}, limits).batches():
                READER.read(batch, allow_missing=True, skip_bad=True)


warnings.simplefilter("error")
atheris.Setup(sys.argv, check)
atheris.Fuzz()
