import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from ridgebeam.tables.writing import ARROW, ARROW_FILE, CSV, write_batches, write_table


def rows_of(body):
    return list(csv.reader(io.StringIO(body.decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1"])
def test_a_formula_stays_text_in_csv(text):
    assert rows_of(write_table({text: [text], "n": np.array([-1.5])}, CSV)) == [
        [f"'{text}", "n"],
        [f"'{text}", "-1.5"],
    ]


def test_other_cells_are_written_as_they_are():
    columns = {"id": pa.array(["007", "-5", 'a,"b"\n', None]), "y": np.array([0.1 + 0.2, np.nan, 1, 2])}
    assert rows_of(write_table(columns, CSV))[1:] == [
        ["007", "0.30000000000000004"],
        ["-5", ""],
        ['a,"b"\n', "1"],
        ["", "2"],
    ]


BATCHES = [{"y": np.array([1.5]), "error": [None]}, {"y": np.array([np.nan]), "error": ["=bad"]}]


def test_csv_batches_share_one_header():
    assert rows_of(b"".join(write_batches(BATCHES, CSV))) == [["y", "error"], ["1.5", ""], ["", "'=bad"]]


@pytest.mark.parametrize(
    ("media_type", "reader"), [(ARROW, pa.ipc.open_stream), (ARROW_FILE, pa.ipc.open_file)]
)
def test_arrow_batches_make_one_table(media_type, reader):
    table = reader(b"".join(write_batches(BATCHES, media_type))).read_all()
    assert table.to_pydict() == {"y": [1.5, None], "error": [None, "=bad"]}
