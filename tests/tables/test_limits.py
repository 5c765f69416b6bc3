import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from ridgebeam.errors import RidgebeamError
from ridgebeam.settings import MIB, Limits
from ridgebeam.tables.learning import learn_columns
from tests.tables.helpers import (
    as_arrow,
    as_csv,
    as_json,
    as_json_lines,
    as_parquet,
    as_workbook,
    grid,
    opened,
    records,
    refusal,
    shown,
    values_of,
)

TABLE = {"a": list(range(20)), "b": ["ten chars!"] * 20, "c": [1] * 20}
BODIES = {
    "csv": as_csv(TABLE).encode(),
    "records": as_json(records(TABLE)),
    "columns": as_json({"columns": TABLE}),
    "json lines": as_json_lines(TABLE),
    "parquet": as_parquet(TABLE),
    "arrow": as_arrow(TABLE),
    "xlsx": as_workbook(Sheet=grid(TABLE)),
}


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize(
    ("setting", "needed"), [("max_rows", 20), ("max_columns", 3), ("max_cell_length", 10)]
)
def test_a_limit_holds_exactly_in_every_format(name, setting, needed):
    assert shown(BODIES[name], Limits(**{setting: needed}))["a"] == TABLE["a"]
    columns = learn_columns(opened(TABLE)).columns
    with pytest.raises(RidgebeamError, match=setting):
        values_of(opened(BODIES[name], Limits(**{setting: needed - 1})), columns)


@pytest.mark.parametrize("name", BODIES)
def test_the_unzipped_size_is_limited(name):
    assert "max_unzipped_bytes" in refusal(gzip.compress(BODIES[name]), Limits(max_unzipped_bytes=100)).detail


@pytest.mark.parametrize("name", ["records", "columns", "xlsx"])
def test_formats_that_are_read_whole_have_their_own_limit(name):
    error = refusal(BODIES[name], Limits(max_document_bytes=100))
    assert (error.status, "max_document_bytes" in error.detail) == (413, True)


def test_json_depth_is_limited_even_in_a_column_that_is_not_needed():
    columns = learn_columns(opened({"a": [1, 2]})).columns
    body = '[{"a": 1, "extra": %s}]'
    assert values_of(opened(body % ("[" * 30 + "]" * 30)), columns).tolist() == [[1]]
    with pytest.raises(RidgebeamError, match="max_json_depth"):
        values_of(opened(body % ("[" * 31 + "]" * 31)), columns)


def rezipped(book, change):
    sink = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as old, zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "worksheets" in name else old.read(name))
    return sink.getvalue()


def bombs():
    """Small files that would fill the memory, each with the error that it must get."""
    zeros, long_cell = pa.array(np.zeros(1 << 20)), pa.array(["x" * 99_000])
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), long_cell)
    yield "row_too_long", gzip.compress(b"a,b\n1,") + gzip.compress(b"x" * MIB) * 4000
    yield "too_large", gzip.compress(b'[{"a": 1}') + gzip.compress(b" " * MIB) * 4000
    yield "cell_too_long", b"a,b\n1," + b"x" * 20 * MIB
    yield "too_many_columns", b"a," * 3_000_000 + b"\n1,2"
    yield "too_many_cells", ",".join(map("c{}".format, range(10_000))).encode() + b"\n1" * 200_000
    yield "too_many_cells", as_json([{f"c{row % 10_000}": 1} for row in range(50_000)])
    yield "json_too_deep", b"[" * 1_000_000
    yield "json_too_deep", b'{"a":' * 1_000_000
    yield "too_many_cells", rezipped(BODIES["xlsx"], lambda xml: xml.replace(b'r="C21"', b'r="CA1048576"'))
    yield "too_large", rezipped(BODIES["xlsx"], lambda xml: xml + b" " * 65 * MIB)
    yield "too_large", as_arrow({f"c{n}": zeros for n in range(150)}, compression="zstd")
    yield "too_large", as_parquet({"a": repeated})


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from ridgebeam.errors import RidgebeamError
from ridgebeam.settings import MIB, Limits
from ridgebeam.tables.learning import learn_columns
from ridgebeam.tables.opening import open_table

resource.setrlimit(resource.RLIMIT_DATA, (2048 * MIB, 2048 * MIB))
for path in sys.argv[1:]:
    try:
        learn_columns(open_table(Path(path), {}, Limits(max_document_bytes=64 * MIB)))
    except RidgebeamError as error:
        print(error.code)
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_bombs_are_refused_in_little_memory(tmp_path):
    codes, paths = [], []
    for number, (code, body) in enumerate(bombs()):
        codes.append(code)
        paths.append(tmp_path / str(number))
        paths[-1].write_bytes(body)
    run = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True, check=True
    )
    *found, peak_kib = run.stdout.split()
    assert found == codes
    assert int(peak_kib) < 600 * 1024
