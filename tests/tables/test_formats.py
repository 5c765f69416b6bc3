import gzip
import io
import subprocess
import sys
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ridgebeam.tables.learning import learn_columns
from ridgebeam.tables.opening import envelope_options
from tests.tables.helpers import (
    LIMITS,
    as_arrow,
    as_csv,
    as_json,
    as_json_lines,
    as_parquet,
    as_workbook,
    grid,
    learned,
    opened,
    records,
    refusal,
    shown,
    values_of,
)

SALES = {
    "área": ["Café", "West", None, "Café", "West"],
    "sqft": [900, 1500, 1200, None, 2100],
    "baths": [1.0, 2.5, 1.125, 2.0, 3.0],
    "sold": [date(2021, 3, 4), None, date(2020, 2, 29), date(2021, 1, 1), date(1969, 7, 20)],
    "pool": [True, False, False, None, True],
    "zip": [2360, 10312, 2360, 2139, 10312],
}
SOURCES = {
    "csv": as_csv(SALES).encode(),
    "tsv": as_csv(SALES, "\t").encode(),
    "records": as_json(records(SALES)),
    "records with a mark": b"\xef\xbb\xbf" + as_json(records(SALES)),
    "records in UTF-16": as_json(records(SALES)).decode().encode("utf-16"),
    "rows": as_json({"rows": records(SALES)}),
    "columns": as_json({"columns": SALES}),
    "bare columns": as_json(SALES),
    "json lines": as_json_lines(SALES),
    "parquet": as_parquet(SALES),
    "arrow stream": as_arrow(SALES),
    "arrow file": as_arrow(SALES, pa.ipc.new_file, "zstd"),
    "xlsx": as_workbook(Sales=grid(SALES)),
}
SOURCES |= {f"gzipped {name}": gzip.compress(body) for name, body in SOURCES.items()}
SOURCES |= {
    "python records": records(SALES),
    "python columns": SALES,
    "pandas": pd.DataFrame(SALES),
    "pandas, typed": pd.DataFrame(SALES).convert_dtypes().astype({"área": "category", "sold": "M8[ns]"}),
    "pandas with an index": pd.DataFrame(SALES).set_index("área"),
    "polars": pl.DataFrame(SALES).with_columns(pl.col("área").cast(pl.Categorical)),
    "polars ipc": pl.DataFrame(SALES).write_ipc(None).getvalue(),
    "arrow table": pa.table(SALES),
}
CLEAN = "area,sqft,price\nNorth,900,200\nSouth,1500,310\nNorth,1200,250\n"


@pytest.mark.parametrize("name", SOURCES)
def test_every_format_gives_the_same_columns_and_values(name):
    columns, values = learned(SOURCES[name])
    assert [column.type for column in columns.values()] == [
        "category",
        "number",
        "number",
        "date",
        "category",
        "category",
    ]
    assert values["sqft"] == SALES["sqft"]
    assert values["sold"] == [day and str(day) for day in SALES["sold"]]
    trained = learn_columns(opened(SOURCES["csv"]))
    np.testing.assert_array_equal(values_of(opened(SOURCES[name]), trained.columns), trained.values(range(6)))


@pytest.mark.parametrize("name", ["pandas", "pandas, typed", "polars", "python records"])
def test_a_frame_survives_being_sent_as_arrow(name):
    assert learned(as_arrow(opened(SOURCES[name]).to_arrow())) == learned(SOURCES[name])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("0\n", "0,,\n"),
        CLEAN.replace("200\n", "200,\n"),
        CLEAN.replace("\n", "\n\n,,\n , ,\n"),
        CLEAN.replace(",", ",,"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("North", '"North"').replace("area", '" area\n"'),
        CLEAN.replace("900", ' "900"'),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("price\n", "price\n,(sq ft),$\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Sales of 2021,,\nAll in dollars,,\n,,\n" + CLEAN,
        "Exported,2021-03-04\n" + CLEAN,
        "Sales, by area, in dollars\n\n" + CLEAN,
        "# sales, by area, in dollars, unaudited\n" + CLEAN,
    ],
)
def test_a_layout_reads_like_the_clean_table(text):
    assert learned(text) == learned(CLEAN)
    assert not opened(text).warnings


@pytest.mark.parametrize(
    "foot",
    [
        "Total,3600,760",
        "Grand total:,,760",
        "Total of 3 sales,,999",
        ",3600,760",
        ",,760",
        "All areas,3600,760",
        "Average,1200,253.3\nTotal,3600,760",
        "Total,3600,760\nAverage,1200,253.3\n\nSource: the county",
        "-----",
    ],
)
def test_totals_and_notes_at_the_foot_are_left_out_with_a_warning(foot):
    assert learned(CLEAN + foot) == learned(CLEAN)
    assert "totals_row" in [warning["code"] for warning in opened(CLEAN + foot).warnings]


@pytest.mark.parametrize(
    "foot", ["Average,1000,215", "South,3600,760", ",3600,500", "Total Rebuild,800,100", "West,,"]
)
def test_a_last_row_that_only_resembles_totals_is_kept(foot):
    assert opened(CLEAN + foot).rows == 4


def test_small_numbers_that_add_up_by_chance_are_kept():
    assert opened("area,beds\nN,1\nS,2\nN,3\n,6\n").rows == 4


def test_a_header_may_leave_columns_unnamed():
    columns, _ = learned(",sqft,price\n0,900,200\n1,1500,310\n")
    assert columns["Unnamed: 0"].identifier
    assert shown("sqft,,price\n900,1,200\n1500,2,310\n")["sqft"] == [900, 1500]
    assert shown("Title\n0,1,price\n9,1,200\n15,2,310\n")["0"] == [9, 15]


def test_commas_in_cells_do_not_fool_the_separator():
    assert shown("area, m2;price, EUR\n1,5;2,5\n3,5;4,5\n") == {
        "area, m2": [1.5, 3.5],
        "price, EUR": [2.5, 4.5],
    }
    assert shown("tags,n\na|b|c,1\na;b;c,2\n")["n"] == [1, 2]


def test_short_rows_are_padded_with_a_warning():
    text = CLEAN.replace(",310", "")
    assert shown(text)["price"] == [200, None, 250]
    assert [warning["code"] for warning in opened(text).warnings] == ["short_rows"]


@pytest.mark.parametrize(
    ("source", "code", "line"),
    [
        (b"", "empty_body", None),
        ("a,b\n", "no_rows", None),
        ("a,b\n,\n", "no_rows", None),
        ("Title\n\na,b, A \n1,2,3\n", "duplicate_column", 3),
        ('a,b\n"x\ny",2\n\n3,4,5\n6,7\n', "too_many_cells", 5),
        ("a\n1,5\n2,5\n", "too_many_cells", 2),
        ('a,b\n1,2\n"3,4\n5,6\n', "unclosed_quote", 3),
        ('Title\r\na,b\r\n"x\r\ny",2\r\n,\r\nz,3\r\nz,4\r\nz,big\r\n', "not_a_number", 8),
        (b'{"a": 1}\n\n{"a": 2}\n{"a": "big"}', "not_a_number", 4),
        (b'{"a": 1}\n{"a": 2,}', "invalid_json", 2),
        (b'```json\n[{"a": 1}]\n```', "invalid_json", 1),
        (b"[]", "no_rows", None),
        (b'{"columns": {"a": []}}', "no_rows", None),
        (b'{"columns": {"a": [1], "b": [1, 2]}}', "ragged_columns", None),
        (b'{"columns": ["a"]}', "not_a_table", None),
        (b'{"X": [[1, 2], [3]], "y": [1, 2]}', "ragged_array", None),
        (b'{"X": [[1], [3]], "y": [1]}', "ragged_columns", None),
        (b'{"X": [[1]], "rows": [{"a": 1}]}', "not_a_table", None),
        (b'[{"a": 1}, 2]', "not_a_record", None),
        (b'[{"a": 1, "A": 2}]', "duplicate_column", None),
        (bytes(range(256)), "unknown_format", None),
        (SOURCES["parquet"][:-20], "invalid_file", None),
        (SOURCES["arrow stream"][:-50], "invalid_file", None),
        (SOURCES["xlsx"][:-50], "invalid_file", None),
        (SOURCES["gzipped csv"][:-9], "invalid_file", None),
        (7, "not_a_table", None),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_a_broken_table_is_refused_with_its_cause(source, code, line):
    error = refusal(source)
    assert (error.code, error.line, error.status) == (code, line, 422)


@pytest.mark.parametrize("token", ["NaN", "Infinity", "-1e999"])
@pytest.mark.parametrize(
    ("body", "column"),
    [
        ('[{"a": 1}, {"a": %s}]', "a"),
        ('{"columns": {"a": [1, %s]}}', "a"),
        ('{"X": [[1, 2], [3, %s]]}', "x2"),
    ],
)
def test_json_that_is_not_finite_is_refused_with_row_and_column(body, column, token):
    error = refusal(body % token)
    assert (error.code, error.row, error.column) == ("not_finite", 1, column)


def test_options_stand_beside_the_rows():
    body = as_json({"rows": [{"a": "1,250"}], "decimal": ",", "target": "a"})
    assert (
        opened(body).options
        == envelope_options(gzip.compress(body), LIMITS)
        == {"decimal": ",", "target": "a"}
    )
    assert shown(body) == {"a": [1.25]}
    assert envelope_options(CLEAN.encode(), LIMITS) == {}
    assert shown(b'{"rows": 3, "X": 4}') == {"rows": [3], "X": [4]}


def test_arrays_are_not_copied():
    x, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50.0)
    table = opened((x, y))
    found = learn_columns(table, target=table.default_target)
    assert table.names == ["x1", "x2", "x3", "y"]
    assert np.shares_memory(found.values([0, 1, 2]), x)
    assert np.shares_memory(found.values([3]), y)
    np.testing.assert_array_equal(found.values([3, 0]), np.column_stack([y, x[:, 0]]))


def test_in_an_array_nan_is_missing_and_infinity_is_refused():
    x = np.arange(8.0).reshape(4, 2)
    x[1, 0] = np.nan
    assert shown(x)["x1"] == [0, None, 4, 6]
    x[2, 1] = -np.inf
    error = refusal((x, ["a", "b", "a", "b"]))
    assert (error.code, error.row, error.column) == ("not_finite", 2, "x2")


def test_a_frame_may_mix_types_in_a_column():
    frame = pd.DataFrame({"a": [1, "2,500", pd.NA, 1.125], "b": [[1], {"c": 2}, None, [1]]})
    assert shown(frame) == {"a": [1, 2500, None, 1.125], "b": ["[1]", '{"c":2}', None, "[1]"]}


def test_a_workbook_has_titles_totals_and_sheets():
    rows = [
        ["Sales"],
        [],
        [None, "area", "price"],
        [None, "N", 200],
        [],
        [None, "S", "$310"],
        [None, "Total", 510],
    ]
    assert shown(as_workbook(Notes=[["Read me"], ["first"]], Sales=rows)) == {
        "area": ["N", "S"],
        "price": [200, 310],
    }
    book = as_workbook(Old=grid({"a": [1], "b": [2]}), New=grid({"a": [3, 4, "big"], "b": [2, 2, 2]}))
    assert "sheet=New" in refusal(book).detail
    assert shown(book, sheet="old")["a"] == [1]
    assert refusal(book, sheet="New").line == 4
    assert "Did you mean 'New'" in refusal(book, sheet="Newe").detail


def test_a_cell_merged_down_holds_for_each_of_its_rows():
    book, sink = (
        openpyxl.load_workbook(io.BytesIO(as_workbook(S=grid({"a": ["N", None], "b": [1, 2]})))),
        io.BytesIO(),
    )
    book.active.merge_cells("A2:A3")
    book.save(sink)
    assert shown(sink.getvalue())["a"] == ["N", "N"]


@pytest.mark.parametrize("name", ["csv", "rows", "parquet", "pandas"])
def test_sheet_is_not_ignored_where_it_cannot_apply(name):
    assert refusal(SOURCES[name], sheet="Sales").code == "conflicting_options"


@pytest.mark.parametrize("text", ["é", "€ ½ ™", "Müller’s Straße", "東京", "Ωμέγα"])
def test_short_text_is_decoded_rightly(text):
    for encoding in ["utf-8", "utf-16"] + ["cp1252"] * bool(text.encode("cp1252", "ignore")):
        assert shown(f"a,b\n{text},1\n".encode(encoding))["a"] == [text]


def test_cells_are_kept_as_written_for_an_id():
    assert repr(opened(SOURCES["xlsx"]).cells("zip")[0].as_py()) == "2360"
    assert opened("Key,n\n007,1\nNA,2\n").cells("key").to_pylist() == ["007", "NA"]


def test_serving_json_and_csv_needs_no_heavy_library():
    script = "import sys, ridgebeam.tables.opening, ridgebeam.tables.reader; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "scipy", "python_calamine", "pyarrow.parquet"} & set(loaded.split())


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_text_in_a_delta_encoding_is_read(encoding):
    file = as_parquet(SALES, use_dictionary=False, column_encoding={"área": encoding})
    assert shown(file) == shown(as_parquet(SALES))


def test_a_parquet_page_that_fails_its_checksum_is_refused():
    file = as_parquet({"a": [1.0, 2.5, 4.0]}, compression="none", write_page_checksum=True)
    assert "checksum" in refusal(file.replace(np.float64(2.5).tobytes(), np.float64(3.5).tobytes())).detail


def test_sparks_timestamps_keep_a_far_date():
    columns = {"sold": pa.array([date(2021, 3, 4), date(9999, 12, 31)]).cast(pa.timestamp("us"))}
    file = as_parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    assert shown(file) == shown(as_parquet(columns))
