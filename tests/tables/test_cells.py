import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from ridgebeam.tables.cells.dates import iso_days, read_dates
from ridgebeam.tables.learning import learn_columns
from tests.tables.helpers import (
    LIMITS,
    SMALL_BATCHES,
    as_csv,
    as_parquet,
    learned,
    one_column,
    opened,
    refusal,
    shown,
    values_of,
)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("$1,510,000", 1_510_000),
        ("1.510.000,50 €", 1_510_000.5),
        ("1 510 000", 1_510_000),
        ("1\u202f510\u00a0000,5", 1_510_000.5),
        ("CHF 1’510’000.25", 1_510_000.25),
        ("15,10,000", 1_510_000),
        ("(2,500)", -2500),
        ("($2,500.10)", -2500.1),
        ("-$3", -3),
        ("$-3", -3),
        ("−4.5", -4.5),
        ("12-", -12),
        ("6.25%", 0.0625),
        ("6,25 %", 0.0625),
        ("1.225e+006", 1_225_000),
        ("1,225E-02", 0.01225),
        ("  7  ", 7),
        ("+.5", 0.5),
        ("0,125", 0.125),
        ("250,-", 250),
        ("$741K", 741_000),
        ("741k", 741_000),
        ("1.2M", 1_200_000),
        ("$1.2MM", 1_200_000),
        ("1,5 Mio €", 1_500_000),
        ("($1.25M)", -1_250_000),
        ("1,2 M€", 1_200_000),
        ("£2.5 million", 2_500_000),
        ("１２．５", 12.5),
        ("0,30000000000000004", 0.1 + 0.2),
    ],
)
def test_a_number_is_read_as_written(cell, number):
    assert shown(one_column([cell, "0"]))["a"] == [number, 0]


@pytest.mark.parametrize(
    "cell", ["big", "1,23,4", "1.2.3", "12 34", "(5", "--5", "about 1.5", "0x10", "1_000", "3+"]
)
def test_a_stray_word_among_quantities_is_refused_with_its_row(cell):
    error = refusal(one_column(["1200", "950.5", cell, "1810"]))
    assert (error.code, error.row, error.line, error.column) == ("not_a_number", 2, 4, "a")
    assert f"missing={cell}" in error.detail
    assert shown(one_column(["1200", "950.5", cell, "1810"]), missing=cell)["a"] == [1200, 950.5, None, 1810]


@pytest.mark.parametrize(
    "mark", ["", " ", "NA", "n/a", "null", "?", " -  ", "#N/A", "#DIV/0!", "NaN", "None", " $ -   "]
)
def test_marks_for_a_missing_number(mark):
    assert shown(one_column(["1", mark, "2"]))["a"] == [1, None, 2]


@pytest.mark.parametrize(
    ("cell", "number", "unit"),
    [
        ("2972 sq ft", 2972, "sq ft"),
        ("2,972 Sq. Ft.", 2972, "sq ft"),
        ("90,5 m2", 90.5, "m²"),
        ("90m²", 90, "m²"),
        ("5 km", 5, "km"),
        ("5m", 5, "metres"),
        ("500 M", 500, "metres"),
        ("1.2M sq ft", 1_200_000, "sq ft"),
        ("$1.2K/mo", 1200, "$/months"),
    ],
)
def test_a_number_with_a_measure_is_a_number(cell, number, unit):
    columns, values = learned(one_column([cell, "0"]))
    assert (values["a"], columns["a"].unit) == ([number, 0], unit)


@pytest.mark.parametrize("limits", [LIMITS, SMALL_BATCHES])
def test_one_refusal_lists_every_stray_word(limits):
    text = one_column([1.5, "TBD", *range(3000), "ask", "TBD", *range(3000), "see notes"])
    marks = re.findall(r"missing=(.+?)(?= and | or,)", refusal(text, limits).detail)
    assert marks == ["TBD", "ask", "see notes"]
    assert shown(text, limits, missing=marks)["a"].count(None) == 4


def test_a_float32_names_the_same_level_as_its_text():
    columns = learn_columns(opened("x1\n0.1\n2.7\n"), categorical=["x1"]).columns
    x = np.array([2.7, 0.1], np.float32)
    for source in x, pa.table({"x1": x}), [{"x1": cell} for cell in x.tolist()]:
        assert values_of(opened(source), columns).tolist() == [[1], [0]]


def test_none_among_levels_is_a_level_and_na_is_not():
    assert shown(one_column(["Gas", "None", "NA"]))["a"] == ["Gas", "None", None]


@pytest.mark.parametrize("source", [one_column(["5", "-999.0", "7"]), {"a": [5, -999, 7]}])
def test_a_number_can_be_the_mark_for_missing(source):
    assert shown(source, missing="-999")["a"] == [5, None, 7]


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999"])
def test_infinity_is_refused(cell):
    error = refusal(one_column(["1", cell]))
    assert (error.code, error.row, error.column) == ("not_finite", 1, "a")


def test_the_last_cell_settles_the_decimal_mark():
    cells = ["1.250"] * 500
    assert shown(one_column([*cells, "1.250.000"], separator=";"))["a"][0] == 1250
    assert shown(one_column([*cells, "1.25"], separator=";"))["a"][0] == 1.25


def test_other_columns_settle_the_decimal_mark():
    assert shown("area;baths\n1.250;1,5\n2.100;2\n")["area"] == [1250, 2100]


@pytest.mark.parametrize(
    ("cell", "separator"), [("1.250", ";"), ("1,250", ";"), ("1,250", "\t"), ("1.250 €", ",")]
)
def test_a_number_that_nothing_settles_asks_for_the_decimal_mark(cell, separator):
    text = one_column(["900", cell], separator=separator)
    error = refusal(text)
    assert (error.code, error.row) == ("ambiguous_number", 1)
    assert "decimal=," in error.detail
    assert {shown(text, decimal=mark)["a"][1] for mark in ".,"} == {1.25, 1250}


def test_a_column_in_two_conventions_is_refused():
    assert refusal(one_column(["1.5", "2.5", "3,5", "1,250"])).row == 2
    assert refusal(one_column(["3", "2.5"]), decimal=",").row == 1


def test_a_json_number_is_never_taken_for_thousands():
    assert shown([{"a": 1.234}, {"a": "1.510.000,5"}])["a"] == [1.234, 1_510_000.5]


def test_a_decimal_equals_its_text():
    assert shown({"a": pa.array([Decimal("0.10"), Decimal("1234.56")])}) == {"a": [0.1, 1234.56]}


def test_float32_is_the_same_number_in_an_array_a_frame_and_a_file():
    x = np.array([0.1, 1234.56, -999.9], np.float32)
    for source in x, pa.table({"x1": x}), as_parquet({"x1": x}):
        assert shown(source) == {"x1": x.tolist()}
        assert shown(source, missing="-999.9") == {"x1": [*x[:2].tolist(), None]}


@pytest.mark.parametrize(
    "cell",
    [
        "2013-07-26",
        "2013/7/26",
        "20130726T000000",
        "Jul 26, 2013",
        "Friday, July 26th, 2013",
        "26 July 2013",
        "26-Jul-13",
        "26JUL2013",
        "26.07.2013",
        "26/07/2013",
        "7/26/13",
        "7/26/2013 12:00:00 AM",
        "2013-07-26T02:00:00+02:00",
        "2013-07-25 19:00 EST",
        "2013-07-26T00:00:00.000Z",
        "Fri, 26 Jul 2013 00:00:00 GMT",
    ],
)
def test_a_date_is_read_as_written(cell):
    assert shown(one_column([cell, "2001-02-03 16:30"]))["a"] == ["2013-07-26", "2001-02-03T16:30:00"]


@pytest.mark.parametrize("cell", ["2021-02-29", "2021-13-01", "31/31/2021", "2021-01-01 25:00", "soon"])
def test_an_impossible_date_is_refused(cell):
    error = refusal(one_column(["2021-01-01", "2021-01-02", cell]))
    assert (error.code, error.row) == ("not_a_date", 2)


def test_day_and_month_are_told_apart_by_the_whole_column_or_asked_for():
    cells = ["03/04/2021"] * 300
    assert shown(one_column([*cells, "13/04/2021"]))["a"][0] == "2021-04-03"
    assert shown(one_column([*cells, "04/13/2021"]))["a"][0] == "2021-03-04"
    assert shown(one_column(cells), date_order="mdy")["a"][0] == "2021-03-04"
    assert "date_order=dmy" in refusal(one_column(cells)).detail
    assert refusal(one_column([*cells, "13/04/2021", "04/13/2021"])).row == 301
    assert refusal(one_column(["04/13/2021"]), date_order="dmy").code == "not_a_date"


def test_numbers_are_dates_only_under_such_a_name():
    numbers = {"sale date": [20130726, 20140101], "SaleDate2": [41481, 41640], "sold price": [41481, 41640]}
    dates = ["2013-07-26", "2014-01-01"]
    assert shown(numbers) == {"sale date": dates, "SaleDate2": dates, "sold price": [41481, 41640]}


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_the_unit_and_zone_of_a_timestamp_do_not_matter(unit):
    moment = datetime(2013, 7, 26, 18, 30, 7, tzinfo=UTC)
    cells = pa.array([moment, None], pa.timestamp(unit, "Asia/Tokyo"))
    np.testing.assert_array_equal(read_dates(cells, ()).first, [moment.timestamp() / 86_400, np.nan])


@pytest.mark.parametrize(("timespec", "fractions"), [("seconds", 1), ("milliseconds", 1000)])
def test_every_way_to_read_an_iso_time_agrees_with_python(timespec, fractions):
    rng = np.random.default_rng(0)
    moments = [
        datetime.fromtimestamp(seconds, timezone(timedelta(minutes=30 * halves)))
        + timedelta(milliseconds=fraction)
        for seconds, halves, fraction in rng.integers([-2e9, -20, 0], [4e9, 20, fractions], (500, 3)).tolist()
    ]
    cells = [m.isoformat(timespec=timespec) for m in moments]
    expected = [m.timestamp() / 86_400 for m in moments]
    assert read_dates(pa.array(cells), ()).first.tolist() == expected == list(map(iso_days, cells))


def test_spellings_of_a_level_are_one_and_the_commonest_is_shown():
    cells = [
        "Zürich Nord",
        "Zürich Nord",
        " ZÜRICH  NORD ",
        unicodedata.normalize("NFD", "zürich nord.\0"),
        "Bern",
    ]
    assert shown({"a": cells})["a"] == ["Zürich Nord"] * 4 + ["Bern"]


def test_yes_and_no_in_any_spelling_are_two_levels():
    columns, values = learned({"a": ["Yes", "y", "TRUE", "1", "No", "No", "0", "false", "Yes"]})
    assert columns["a"].levels == ("No", "Yes")
    assert values["a"] == ["Yes"] * 4 + ["No"] * 4 + ["Yes"]
    assert learned({"a": ["N", "F", "N"]})[0]["a"].levels == ("F", "N")


def write_number(number, style):
    text = {"plain": f"{number:.2f}", "grouped": f"{number:,.2f}", "money": f"${abs(number):,.2f}"}[style]
    return f"({text})" if style == "money" and number < 0 else text


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_in_random_conventions_reads_back_equal(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(12, 60))
    numbers = (rng.normal(size=rows) * 10.0 ** rng.integers(0, 8, rows)).round(2).tolist()
    dates = [date(1999, 12, 25)] + [
        date(1990, 1, 1) + timedelta(int(n)) for n in rng.integers(0, 12_000, rows - 1)
    ]
    levels = rng.choice(["São João", 'The "Mill"; 5|6, east', "Œuvre €", "West"], rows).tolist()
    gaps = rng.random(rows) < 0.2

    marks = str.maketrans(*[("", ""), (".,", ",."), (".,", ",\u00a0"), (",", "'")][rng.integers(4)])
    style, gap = rng.choice(["plain", "grouped", "money"]), rng.choice(["", "NA", "-", "#N/A"])
    form = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y", "%Y%m%dT000000"])
    pad, end = rng.choice(["", " "]), rng.choice(["\n", "\r\n", "\r"])
    written = {
        "amount": [
            pad + (gap if g else write_number(n, style).translate(marks))
            for n, g in zip(numbers, gaps, strict=True)
        ],
        "when": [day.strftime(form) + pad for day in dates],
        "place": [level + pad for level in levels],
    }
    title = rng.choice(["", f"Sales, by place{end}{end}"])
    text = title + as_csv(written, rng.choice(list(",;\t|")), end)

    assert shown(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))) == {
        "amount": [None if missing else number for number, missing in zip(numbers, gaps, strict=True)],
        "when": list(map(str, dates)),
        "place": levels,
    }
