"""Fuzz the parser of `terms`: python fuzz/terms.py -max_total_time=60 -max_len=80 -len_control=0

Any text is parsed or refused with our own error.
"""

import sys
import warnings
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["ridgebeam.features"]):
    from ridgebeam.errors import RidgebeamError
    from ridgebeam.features.expression import parse

TOKENS = ["x1", "`a b`", "ln(", "exp(", "sqrt(", "1e999", "2.5", *"()()+-*/^,` "]


def check(data):
    text = "".join(TOKENS[byte % len(TOKENS)] if byte > 127 else chr(byte) for byte in data)
    for term in text, data.decode(errors="replace"):
        with suppress(RidgebeamError):
            assert parse(term).names


warnings.simplefilter("error")
atheris.Setup(sys.argv, check)
atheris.Fuzz()
