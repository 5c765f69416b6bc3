import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ridgebeam.errors import InvalidInput
from ridgebeam.tables.column import UNSEEN, Column
from ridgebeam.tables.formats.json import JsonTable
from ridgebeam.tables.learning import learn_columns
from ridgebeam.tables.reader import Reader
from tests.tables.helpers import as_csv, as_json, as_json_lines, days, opened, records, refusal

TRAINING = """sqft;zip;pool;sold;lift
1.250,5;02360;ja;13/04/2021;0
900;10312;nein;01/02/2021;1
unknown;10312;nein;01/02/2021;1
"""
COLUMNS = learn_columns(opened(TRAINING, missing="unknown")).columns
AREA = Column("area", "category", levels=("North", "South"))
HOUSE = {"sqft": 1000, "zip": 2360, "pool": True, "sold": "2021-03-04", "lift": 1}
VALUES = [1000, 0, 1, days("2021-03-04"), 1]


def read(source, defaults=None, options=None, **how):
    return Reader(COLUMNS, defaults or {}).read(opened(source, **options or {}), **how)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"zip": "02360"},
        {"zip": 2360.0},
        {"pool": "Y"},
        {"pool": 1},
        {"lift": True},
        {"lift": "yes"},
        {"sqft": "1.000"},
        {"sqft": "$1,000.00"},
        {"sold": "04/03/2021"},
        {"sold": "Mar 4, 2021"},
        {"sold": 20210304},
        {"sold": 44259},
        {"sold": 1614816000000},
        {"extra": {"nested": [1]}},
    ],
)
def test_one_row_is_settled_by_what_training_settled(change):
    assert read(as_json(HOUSE | change)).values.tolist() == [VALUES]


def test_a_request_in_another_convention_is_read_as_written():
    request = [
        HOUSE | {"sqft": "1,250", "sold": "03/04/2021"},
        HOUSE | {"sqft": "2,100.5", "sold": "12/25/2021"},
    ]
    assert read(request).values[0, [0, 3]].tolist() == [1250, days("2021-03-04")]
    assert read(request[:1]).values[0, [0, 3]].tolist() == [1.25, days("2021-04-03")]
    options = {"decimal": ".", "date_order": "mdy"}
    assert read(request[:1], options=options).values[0, [0, 3]].tolist() == [1250, days("2021-03-04")]


def test_missing_marks_of_the_model_and_of_the_request_both_count():
    body = as_json(HOUSE | {"sqft": "unknown", "zip": -1, "lift": -1})
    assert np.isnan(read(body, options={"missing": ["-1"]}).values[0, [0, 1, 4]]).all()


def test_names_match_in_any_case_and_order():
    reader = Reader(COLUMNS)
    body = as_json({f" {name.upper()}": cell for name, cell in reversed(HOUSE.items())})
    assert [reader.read(opened(body)).values.tolist() for _ in range(2)] == [[VALUES]] * 2


def test_a_lacking_column_is_refused_every_time_unless_allowed_or_defaulted():
    body = as_json({"sqtf": 1000} | {name: HOUSE[name] for name in list(HOUSE)[1:]})
    reader = Reader(COLUMNS)
    for _ in range(2):
        assert np.isnan(reader.read(opened(body), allow_missing=True).values[0, 0])
        with pytest.raises(InvalidInput, match="Did you mean 'sqtf'"):
            reader.read(opened(body))
    defaulted = pickle.loads(pickle.dumps(Reader(COLUMNS, {"SQFT": "1.000", "sold": "2021-03-04"})))
    assert defaulted.read(opened(body)).values.tolist() == [VALUES]
    assert defaulted.read(opened(as_json(HOUSE | {"sold": None}))).values.tolist() == [VALUES]


@pytest.mark.parametrize("defaults", [{"sqft": "big"}, {"zip": "99999"}, {"sold": 3}, {"size": 1}])
def test_a_bad_default_is_refused_at_once(defaults):
    with pytest.raises(InvalidInput):
        Reader(COLUMNS, defaults)


@pytest.mark.parametrize("cell", ["big", True, [1], "1e999"])
def test_a_bad_cell_is_an_error_or_a_skipped_row(cell):
    body = as_json([HOUSE, HOUSE | {"sold": "soon"}, HOUSE | {"sqft": cell, "sold": "never"}, HOUSE])
    with pytest.raises(InvalidInput, match="Row 1, column 'sold'"):
        read(body)
    rows = read(body, {"sqft": 5}, skip_bad=True)
    assert [(problem.row, problem.column) for problem in rows.problems] == [(1, "sold"), (2, "sqft")]
    assert_array_equal(rows.values, [VALUES, [np.nan] * 5, [np.nan] * 5, VALUES])


def test_no_columns_still_give_the_rows():
    assert Reader([]).read(opened(as_json([{}, {}]))).values.shape == (2, 0)
    assert Reader([]).read(opened(np.ones((3, 2)))).values.shape == (3, 0)


def test_plain_json_is_never_decoded_untyped(monkeypatch):
    reader, house = Reader([*COLUMNS, AREA]), {"area": "South", "note": "at 10:30"} | HOUSE
    monkeypatch.delattr(JsonTable, "decoded")
    columns = {name: [cell] * 2 for name, cell in house.items()}
    for body in as_json(house), as_json([house]), as_json({"columns": columns}), as_json_lines(columns):
        assert reader.read(opened(body)).values[-1].tolist() == [*VALUES, 1]


@pytest.mark.parametrize("gap", [None, 0, 499])
def test_levels_in_json_get_their_codes_in_any_spelling(gap):
    cells = ["North", "South", " SOUTH", "Nowhere", "NA"] * 100
    codes = [0, 1, 1, UNSEEN, np.nan] * 100
    if gap is not None:
        cells[gap], codes[gap] = None, np.nan
    for body in as_json(records({"area": cells})), as_json({"columns": {"area": cells}}):
        assert_array_equal(Reader([AREA]).read(opened(body)).values[:, 0], codes)
    assert Reader([AREA]).read(opened(b'[{"area": 1}, {"area": true}]')).values.tolist() == [[UNSEEN]] * 2


@pytest.mark.parametrize(
    ("body", "row", "line"),
    [
        ('{"a": 1, "a": 2}', 0, None),
        ('[{"a": 1}, {"a" : 1, "\\u0061" : 2}]', 1, None),
        ("[" + '{"a": 1}, ' * 9000 + '{"a": 1, "a": 2}]', 9000, None),
        ('{"rows": [{"a": "$1"}, {"a": 1, "a": 2}]}', 1, None),
        ('{"columns": {"a": [1], "a": [2]}}', None, None),
        ('{"rows": [{"a": 1}], "a": 1, "a": 2}', None, None),
        ('{"rows": [{"a": 1}], "defaults": {"a": 1, "a": 2}}', None, None),
        ('{"a": "$1"}\n\n{"a": 1, "a": 2}', None, 3),
    ],
    ids=range(8),
)
def test_a_key_written_twice_is_refused(body, row, line):
    with pytest.raises(InvalidInput) as caught:
        Reader([Column("a", "number")]).read(opened(body))
    for error in caught.value, refusal(body):
        assert (error.code, error.column, error.row, error.line) == ("duplicate_column", "a", row, line)


def test_text_that_looks_like_a_key_is_no_second_key():
    body = as_json([{"a": 1, "note": '"a": 2, "a" : 3'}] * 200)
    assert Reader([Column("a", "number")]).read(opened(body)).values.tolist() == [[1]] * 200


def test_every_lacking_column_is_named():
    with pytest.raises(
        InvalidInput, match=r"'sqft', 'pool', 'sold', 'lift'.*Did you mean 'living sqft in all'"
    ):
        read(b'{"zip": 2360, "living sqft in all": 1}')


def test_each_lacking_column_is_paired_with_the_name_that_was_sent():
    body = as_json({"zip code": 2360, "pool": 1, "lifts": 1, "colour": "red"})
    with pytest.raises(InvalidInput, match=r"Did you mean 'zip code' for 'zip', 'lifts' for 'lift'\?"):
        read(body)


def test_a_request_is_told_of_all_its_stray_words():
    with pytest.raises(InvalidInput, match=r"'big' is not a number, nor is 'small'\. "):
        read([HOUSE | {"lift": cell} for cell in ("big", "yes", 1, "small", "big")])


@pytest.mark.parametrize("note", ["plain", "}, {" * 20])
def test_a_long_array_of_records_keeps_every_row(note):
    reader, rows = Reader(COLUMNS), [HOUSE | {"sqft": n, "note": note} for n in range(6000)]
    for body in as_json(rows), as_json(rows), as_json({"rows": rows}):
        assert reader.read(opened(body)).values[:, 0].tolist() == list(range(6000))


@pytest.mark.parametrize("seed", range(10))
def test_one_row_a_batch_and_every_format_agree(seed):
    rng = np.random.default_rng(seed)
    choices = {
        "sqft": [None, 7, -0.5, 1e300, 12345.678],
        "zip": [None, "", "NA", 2360, "02360", 10312.0, "new"],
        "pool": [None, True, False, "no", 0, "perhaps"],
        "sold": [None, "2021-03-04", "1950-01-01T10:00:07+05:30"],
        "lift": [None, 0, 1],
    }
    table = {name: [cells[n] for n in rng.integers(len(cells), size=12)] for name, cells in choices.items()}
    expected = read(as_csv(table | {"n": range(12)})).values
    assert UNSEEN in expected or np.isnan(expected).any()
    reader = Reader(COLUMNS)
    for source in table, as_json(records(table)), as_json({"columns": table}), as_json_lines(table):
        assert reader.read(opened(source)).values.tobytes() == expected.tobytes()
    assert_array_equal([reader.read(opened(as_json(row))).values[0] for row in records(table)], expected)


@pytest.mark.parametrize("width", [1, 15, 16])
@pytest.mark.parametrize("rows", [7, 15, 16, 65_535, 65_536])
def test_json_of_any_size_keeps_each_value_in_its_place(rows, width):
    x = np.arange(rows * width).reshape(rows, width) % 997 / 4
    columns = {f"c{n}": cells.tolist() for n, cells in enumerate(x.T)}
    reader = Reader([Column(name, "number") for name in columns])
    for body in as_json(columns), as_json_lines(columns), as_json(records(columns)):
        values = reader.read(opened(body)).values
        assert_array_equal(values, x, strict=True)


@pytest.mark.parametrize(
    "body",
    [
        '{"rows": [{"a": 1}], "missing": ["x"]}',
        '{"rows": [{"a": 1, "b": "]}"}], "missing": ["x"]}',
        '{"columns": {"a": [1], "b": ["}}"]}, "missing": ["x"], "defaults": {}}',
    ],
)
def test_options_after_the_rows_are_found(body):
    assert opened(body).options["missing"] == ["x"]
    assert opened(body).rows == 1


def test_a_cell_is_given_as_it_was_written():
    table = {"Area": ["North", "Nowhere"], "zip": [None, 1.5]}
    for source in table, as_csv(table), as_json(table), as_json(records(table)), as_json_lines(table):
        cells = [opened(source).cell(row, name) for name in ("area", "zip") for row in (0, 1)]
        assert cells == ["North", "Nowhere", "", "1.5"]
