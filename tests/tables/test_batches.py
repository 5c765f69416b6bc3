import gzip
import pickle

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from ridgebeam.errors import InvalidInput
from ridgebeam.tables.learning import learn_columns
from tests.tables.helpers import (
    SMALL_BATCHES,
    as_arrow,
    as_csv,
    as_json_lines,
    as_parquet,
    days,
    learned,
    one_column,
    opened,
    refusal,
    shown,
    values_of,
)

ROWS = 700
# What decides each column comes last.
LATE = {
    "id": list(range(ROWS)),
    "baths": [2] * (ROWS - 1) + [1.5],
    "area": ['North "5\nend', "South"] * (ROWS // 2 - 1) + ["South", "Café"],
    "class": ["1", "2"] * (ROWS // 2 - 1) + ["1", "1A"],
    "price": ["1.250"] * (ROWS - 1) + ["1.250.000"],
    "sold": ["03/04/2021"] * (ROWS - 1) + ["04/13/2021"],
    "lot": [None] * (ROWS - 2) + [3, 4],
}
FILES = {
    "csv": as_csv(LATE).encode(),
    "csv with titles": ("Sales\r\n\r\n" + as_csv(LATE, ";", "\r\n") + "Total;;;;;;7").encode("cp1252"),
    "csv with returns": as_csv(LATE, ",", "\r").replace("5\nend", "5 end").encode(),
    "gzip": gzip.compress(as_csv(LATE).encode()),
    "json lines": as_json_lines(LATE).replace(b', "lot": null', b""),
    "parquet": as_parquet(LATE, row_group_size=100),
    "arrow": as_arrow(LATE, pa.ipc.new_file),
}


def far_away(work, parts):
    """Like a cluster: only what can be pickled goes there and back."""
    return [
        pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(pickle.loads(pickle.dumps(p)))))
        for p in parts
    ]


@pytest.mark.parametrize("name", FILES)
def test_batches_and_partitions_change_nothing(name, tmp_path):
    (path := tmp_path / "table").write_bytes(FILES[name])
    held, streamed = opened(path), opened(path, SMALL_BATCHES)
    expected, found = learn_columns(held), learn_columns(streamed, mapper=far_away)
    assert held.held
    assert not streamed.held
    assert len(list(streamed.batches())) > 3
    assert (found.columns, found.rows, streamed.warnings) == (expected.columns, ROWS, held.warnings)

    parts = [values_of(part, found.columns) for part in streamed.partitions()]
    assert list(map(len, parts)) == found.partition_rows
    assert len(parts) > 1 or name in ("gzip", "arrow")
    assert_array_equal(np.vstack(parts), expected.values(range(len(LATE))))
    assert parts[0][0, 4:6].tolist() == [1250, days("2021-03-04")]
    assert parts[-1][-1, 1:4].tolist() == [1.5, 0, 2]


def test_an_error_names_the_row_and_line_in_the_whole_file(tmp_path):
    (path := tmp_path / "table").write_text("Title\n" + one_column([*range(9000), "big"]))
    error = refusal(path, SMALL_BATCHES)
    assert (error.row, error.line) == (9000, 9003)
    columns = learn_columns(opened(one_column([1, 2]))).columns
    with pytest.raises(InvalidInput, match=r"Row 9000 \(line 9003\)"):
        values_of(opened(path, SMALL_BATCHES).partitions()[-1], columns)


def test_a_late_row_settles_the_early_batches_of_a_request():
    columns = learn_columns(opened(one_column(["25/12/2020"]))).columns
    request = opened(one_column(["03/04/2021"] * 2000 + ["12/25/2021"]), SMALL_BATCHES)
    assert values_of(request, columns)[0, 0] == days("2021-03-04")


def test_a_quote_inside_a_cell_does_not_move_the_cuts():
    text = "a,b\n" + '5" pipe,1\n"two\nlines",2\nplain,3\n' * 1000
    assert learned(text, SMALL_BATCHES) == learned(text)


@pytest.mark.parametrize("limits", [SMALL_BATCHES, SMALL_BATCHES.model_copy(update={"max_held_cells": 3})])
def test_files_in_any_format_make_one_table(tmp_path, limits):
    bodies = [b"a,b\n1.5,x\n", as_parquet({"B": ["y"], "a": [2]}), b'[{"a": 1.125, "b": "x"}]', b"a,c\n1,2\n"]
    paths = [tmp_path / str(number) for number in range(4)]
    for path, body in zip(paths, bodies, strict=True):
        path.write_bytes(body)
    assert shown(paths[:3], limits) == {"a": [1.5, 2, 1.125], "b": ["x", "y", "x"]}
    assert refusal(paths, limits).code == "different_columns"
